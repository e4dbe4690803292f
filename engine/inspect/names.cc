#include "stillgraph/engine/inspect/names.h"

#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::inspect {

using internal::GraphAccess;

bool HasValue(const Graph& graph, std::string_view name) {
  return GraphAccess::Data(graph)->by_name.contains(name);
}

bool IsComputed(const Graph& graph, std::string_view name) {
  const internal::GraphData& data = *GraphAccess::Data(graph);
  return data.values[data.by_name.at(name)].node >= 0;
}

absl::StatusOr<int> FindPlaceholder(const Graph& graph, std::string_view name) {
  return GraphAccess::Data(graph)->FindPlaceholder(name);
}

std::vector<std::string> ValueNames(const Graph& graph) {
  std::vector<std::string> names;
  for (const auto& [name, value] : GraphAccess::Data(graph)->by_name) names.push_back(name);
  return names;
}

std::vector<std::string> PlaceholderSymbols(const Graph& graph) {
  std::vector<std::string> symbols;
  for (const auto& [symbol, source] : GraphAccess::Data(graph)->symbols) {
    if (source.placeholder >= 0) symbols.push_back(symbol);
  }
  return symbols;
}

}  // namespace stillgraph::inspect
