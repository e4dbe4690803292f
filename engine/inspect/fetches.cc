#include "stillgraph/engine/inspect/fetches.h"

#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/compiler/extract.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::inspect {

absl::StatusOr<std::vector<std::string>> ChooseFetches(const Graph& graph,
                                                       std::vector<std::string> asked) {
  if (asked.empty()) asked = graph.fetches();
  if (asked.empty())
    return internal::Invalid("nothing to fetch: the graph lists no fetches; name one with -f");
  absl::flat_hash_set<std::string> seen;
  std::erase_if(asked, [&](const std::string& name) { return !seen.insert(name).second; });
  for (const std::string& name : asked)
    SG_RETURN_IF_ERROR(internal::GraphAccess::Data(graph)->FindFetch(name).status());
  return asked;
}

internal::Needed NeededFor(const Graph& graph, const std::vector<std::string>& fetches) {
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  std::vector<internal::ValueId> values;
  values.reserve(fetches.size());
  for (const std::string& name : fetches) values.push_back(data.by_name.at(name));
  internal::Needed needed = FindNeeded(data, values);
  for (size_t node = 0; node < data.nodes.size(); ++node) {
    for (const std::string& symbol : data.nodes[node].symbols) {
      const int source = data.symbols.at(symbol).placeholder;
      if (needed.nodes[node] && source >= 0) needed.placeholders[source] = true;
    }
  }
  return needed;
}

}  // namespace stillgraph::inspect
