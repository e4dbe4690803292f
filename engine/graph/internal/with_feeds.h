// Gives a graph other feeds than its own placeholders.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::internal {

// Refuses a symbol that none of the graph's placeholders has.
absl::Status CheckFedSymbols(const GraphData& graph, const Bindings& sizes);

// The graph with a placeholder in place of each of these values that is none, and with numbers for
// some symbols of its feeds. `names` are all that will be fed. Unknown ones are left to whoever
// runs it.
absl::StatusOr<Graph> WithFeeds(const Graph& graph, absl::Span<const std::string> names,
                                const Bindings& sizes = {});

}  // namespace stillgraph::internal
