// Which values a command computes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/compiler/extract.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::inspect {

// Those asked for, each once, or else the graph's own. There is at least one, and all exist.
absl::StatusOr<std::vector<std::string>> ChooseFetches(const Graph& graph,
                                                       std::vector<std::string> asked);

// The nodes that they need, and the placeholders whose values or sizes they do.
internal::Needed NeededFor(const Graph& graph, const std::vector<std::string>& fetches);

}  // namespace stillgraph::inspect
