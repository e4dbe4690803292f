// Computes, once, the values of a program that no feed affects.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Gives the outputs of a program that has no inputs and no symbols.
using ConstantEvaluator = absl::FunctionRef<absl::StatusOr<std::vector<Tensor>>(const Program&)>;

// The device that will run the program does the work, so folding changes no bits. A value that is
// much larger than the constants behind it, such as a mask made from a range, is left to each run.
absl::Status FoldConstants(Program& program, ConstantEvaluator run);

}  // namespace stillgraph::internal
