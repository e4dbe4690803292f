// Adds the operators, aclnn, to the comparison in runtime_declarations.h.
#pragma once

#include "stillgraph/tests/fakes/ascend/runtime_declarations.h"

namespace stillgraph::internal {

SG_SAME_STRUCT(AclTensor, aclTensor)
SG_SAME_STRUCT(AclScalar, aclScalar)
SG_SAME_STRUCT(AclIntArray, aclIntArray)
SG_SAME_STRUCT(AclExecutor, aclOpExecutor)

namespace ascend {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define SG_CHECK_FACTORY(name, Made, ...) SG_CHECK_TYPE(name, Made*(__VA_ARGS__))
#define SG_CHECK_OPERATOR(name, form, dtypes)               \
  SG_CHECK_TYPE(aclnn##name##GetWorkspaceSize, form##Phase) \
  SG_CHECK_TYPE(aclnn##name, SecondPhase)
// NOLINTEND(bugprone-macro-parentheses)

SG_ACLNN_FUNCTIONS(SG_CHECK_FUNCTION)
SG_ACLNN_FACTORIES(SG_CHECK_FACTORY)
SG_ACLNN_OPERATORS(SG_CHECK_OPERATOR)

}  // namespace ascend
}  // namespace stillgraph::internal
