// Runs the phase of a user's kernel as a back end runs any other, so that binding, memory, streams
// and control flow need not tell the two apart.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/internal/compilation.h"

namespace stillgraph::internal {

// Both arguments outlive the module.
absl::StatusOr<std::unique_ptr<Module>> CompileKernel(Compilation& compilation, const Phase& phase);

}  // namespace stillgraph::internal
