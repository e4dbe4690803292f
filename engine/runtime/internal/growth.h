// Outputs that grow where their feeds lie, as CompileOptions::in_place asks.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/internal/compilation.h"

namespace stillgraph::internal {

// Checks what is asked, and gives Program::grown_from.
absl::StatusOr<std::vector<int>> FindGrowth(const Compilation& compilation,
                                            absl::Span<const Growth> asked);

absl::Status CheckGrown(const Tensor& feed, const Tensor& output);

}  // namespace stillgraph::internal
