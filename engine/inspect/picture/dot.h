// `show --dot`: a graph and its fused steps, in Graphviz's language.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::inspect {

// With `fetches`, it draws only what they need.
absl::Status WriteDot(const Graph& graph, const std::vector<std::string>& fetches,
                      std::ostream& out);

}  // namespace stillgraph::inspect
