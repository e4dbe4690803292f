// Resolves a graph's branches and fed shapes, for the tools that look at each node.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/executor.h"

namespace stillgraph::inspect {

// What `executor` would run for these feeds: with the branches that they take, and the shapes that
// they give. It serves no other feeds, and lists no fetches. A graph with nothing to decide stays.
absl::StatusOr<Graph> Settled(const Graph& graph, const std::vector<std::string>& fetches,
                              const NamedTensors& feeds, Executor& executor);

}  // namespace stillgraph::inspect
