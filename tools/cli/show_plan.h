// `show --plan`: the steps that a graph compiles to, and the memory that they need.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::cli {

// Each of `sizes` is SYMBOL=NUMBER.
absl::Status ShowPlan(const Graph& graph, const Device& device,
                      const std::vector<std::string>& fetches,
                      const std::vector<std::string>& sizes, bool json, std::ostream& out);

}  // namespace stillgraph::cli
