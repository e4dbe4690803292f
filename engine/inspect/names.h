// Questions about the names in a graph, beyond those that Graph itself answers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::inspect {

// Unlike Graph::TypeOf, this spends no time on suggesting a spelling.
bool HasValue(const Graph& graph, std::string_view name);

// Whether a node computes this value, which must exist. If not, it is a placeholder or a constant.
bool IsComputed(const Graph& graph, std::string_view name);

// The index in Graph::placeholders(), by any of the placeholder's names.
absl::StatusOr<int> FindPlaceholder(const Graph& graph, std::string_view name);

// These two are in no particular order.
std::vector<std::string> ValueNames(const Graph& graph);
std::vector<std::string> PlaceholderSymbols(const Graph& graph);

}  // namespace stillgraph::inspect
