// The compiler's passes, in order. They turn the program that a graph lowered to into the one that
// a back end compiles.
#pragma once

#include <optional>

#include "absl/status/status.h"
#include "stillgraph/engine/compiler/passes/constant_folding.h"
#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// `evaluate` computes constant subprograms on the device. Without one, nothing is folded.
//
// If the environment variable STILLGRAPH_PASSES is "verify", as it is in the tests, the program is
// verified after each pass. If it is "print", the program is also written to standard error. The
// variable is read once in a process.
absl::Status RunPipeline(Program& program, const TargetDescription& target,
                         std::optional<ConstantEvaluator> evaluate);

}  // namespace stillgraph::internal
