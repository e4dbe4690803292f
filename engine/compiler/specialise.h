// For what symbols cannot express: a copy of a graph in which some of them are numbers.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/dim_algebra.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::internal {

// Keeps every placeholder, and the nodes that `fetches` need. Fails if a rule is broken at `sizes`.
absl::StatusOr<Graph> Specialise(const Graph& graph, absl::Span<const std::string> fetches,
                                 const Bindings& sizes);

}  // namespace stillgraph::internal
