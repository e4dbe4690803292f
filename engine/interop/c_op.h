// Ops that are defined in C.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/c/op.h"
#include "stillgraph/engine/graph/custom_op.h"

namespace stillgraph::internal {

// The list ends with null, and may itself be null.
absl::StatusOr<std::vector<CustomOp>> OpsFromC(const stillgraph_op* const* ops);

}  // namespace stillgraph::internal
