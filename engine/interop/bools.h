// Bools from other libraries. The kernels count on 0 and 1, but Pillow's true, for one, is 255.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

// The tensor itself, unless it is bools on the host with other bytes; then a copy that has none.
absl::StatusOr<Tensor> WithPlainBools(Tensor tensor);

}  // namespace stillgraph::internal
