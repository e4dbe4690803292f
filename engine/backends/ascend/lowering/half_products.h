// The one composite that this back end claims.
#pragma once

#include "stillgraph/engine/compiler/program.h"

namespace stillgraph::internal::ascend {

// A MatMul of 16-bit floats is lowered as one in f32 between casts. The cube unit does just that in
// one call, and on a 310P nothing else, so this gives such a MatMul its 16-bit operands back.
Program WithHalfProducts(const Program& program);

}  // namespace stillgraph::internal::ascend
