// Outputs that grow where their feeds lie, as CompileOptions::in_place asks.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/internal/compilation.h"

namespace stillgraph::internal {

// The axis along which the fetch can grow where the feed lies, or why it cannot.
absl::StatusOr<int> GrowthAxis(const GraphData& graph, const Device& device, const Growth& growth);

// Checks what is asked, and fills in `grown_from` for the compilation and for its programs.
absl::Status PlanGrowth(absl::Span<const Growth> asked, Compilation& compilation);

absl::Status CheckGrown(const Tensor& feed, const Tensor& output);

}  // namespace stillgraph::internal
