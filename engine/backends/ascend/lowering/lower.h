// From a Program to a Script. This needs no CANN.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/ascend/lowering/script_writer.h"
#include "stillgraph/engine/runtime/backend.h"

namespace stillgraph::internal::ascend {

// One Unimplemented for each node that the target cannot run, whatever its sizes.
std::vector<absl::Status> Refusals(const Program& program, const Target& target,
                                   const Blame& blame);

// A constant that is one number needs no memory of its own.
bool IsOneNumber(const Tensor& constant);

// No constant may have gaps or run backwards.
absl::StatusOr<Script> Lower(const Program& program, const Target& target, const Bindings& bindings,
                             TensorList inputs, const Blame& blame);

}  // namespace stillgraph::internal::ascend
