// All that differs between the double's libraries, besides their lists of exports.
#include "stillgraph/tests/fakes/ascend/operators/launch.h"

// clang-tidy runs without the definitions of a target.
#ifndef SG_OPERATOR_LIBRARY
#define SG_OPERATOR_LIBRARY kUnsplit
#endif

namespace stillgraph::test::ascend {

OperatorLibrary ThisOperatorLibrary() { return SG_OPERATOR_LIBRARY; }

}  // namespace stillgraph::test::ascend
