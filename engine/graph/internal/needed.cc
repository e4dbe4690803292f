#include "stillgraph/engine/graph/internal/needed.h"

#include <algorithm>

namespace stillgraph::internal {

Needed FindNeeded(const GraphData& graph, absl::Span<const ValueId> values, Sides sides) {
  Needed needed{std::vector<bool>(graph.nodes.size()),
                std::vector<bool>(graph.placeholders.size())};
  const auto need = [&](ValueId id) {
    if (id == kOmitted) return;
    const ValueData& value = graph.values[id];
    if (value.node >= 0) needed.nodes[value.node] = true;
    if (value.placeholder >= 0) needed.placeholders[value.placeholder] = true;
  };
  for (const ValueId value : values) need(value);
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    if (!needed.nodes[index]) continue;
    const Node& node = graph.nodes[index];
    const size_t count =
        sides == Sides::kCertain && node.op->chooses && node.is_control() ? 1 : node.inputs.size();
    for (int i = 0; i < count; ++i) {
      if (i != node.unused || sides == Sides::kAll) need(node.inputs[i]);
    }
    std::ranges::for_each(node.relies_on, need);
    for (const std::string& symbol : node.symbols) {
      if (const int source = graph.symbols.at(symbol).node; source >= 0)
        needed.nodes[source] = true;
    }
  }
  return needed;
}

}  // namespace stillgraph::internal
