// From a Program to a Script. This needs no CANN.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/ascend/lowering/script_writer.h"
#include "stillgraph/engine/runtime/backend/backend.h"

namespace stillgraph::internal::ascend {

struct RefusedNode {
  absl::Status error;
  std::string reason;  // The part of the message that is the same for any such node.
};

// The cube unit multiplies 16-bit floats in one call, and on a 310P it multiplies nothing else. No
// composite is taken, because CANN states no accuracy for its Softmax, LayerNorm and Gelu.
inline TargetDescription DescribeTarget() {
  return {.half_matmul = TargetDescription::HalfMatMul::kAll};
}

// One Unimplemented for each node that the target cannot run, whatever its sizes.
std::vector<RefusedNode> Refusals(const Program& program, const Target& target, const Blame& blame);

// A constant that is one number needs no memory of its own.
bool IsOneNumber(const Tensor& constant);

// No constant may have gaps or run backwards.
absl::StatusOr<Script> Lower(const Program& program, const Target& target, const Bindings& bindings,
                             TensorList inputs, const Blame& blame);

}  // namespace stillgraph::internal::ascend
