// The one composite that this back end claims.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/compiler/program.h"

namespace stillgraph::internal::ascend {

// A MatMul of 16-bit floats is lowered as one in f32 between casts. The cube unit does just that in
// one call, and on a 310P nothing else, so this gives such a MatMul its 16-bit operands back.
// `narrow` gives the result of NarrowExactly, which the caller may already have.
using Narrow = absl::FunctionRef<Tensor(const Tensor& constant, DType half)>;
Program WithHalfProducts(const Program& program, Narrow narrow);

// An f32 constant as a 16-bit float, or the null tensor unless every element is exact in that.
absl::StatusOr<Tensor> NarrowExactly(const Tensor& constant, DType half);

}  // namespace stillgraph::internal::ascend
