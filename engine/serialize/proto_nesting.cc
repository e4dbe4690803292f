#include "stillgraph/engine/serialize/proto_nesting.h"

#include <algorithm>

namespace stillgraph::internal {
namespace {

constexpr int kUnused = -1;
// This many nested branches stay well within the limit on nesting, even with the deepest Dim. A
// deeper If is written flat.
constexpr int kMaxDepth = 8;

}  // namespace

Nesting::Nesting(const GraphData& graph)
    : homes_(graph.nodes.size(), kUnused), branches_(graph.nodes.size(), kTop) {
  for (const std::string& name : graph.fetches)
    NoteUse(graph.values[graph.by_name.at(name)].node, kTop);
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    const int home = homes_[index] = std::max(homes_[index], kTop);
    if (node.op->chooses && depths_[home] < kMaxDepth) {
      branches_[index] = count();
      parents_.resize(count() + 2, home);
      depths_.resize(count(), depths_[home] + 1);
    }
    for (int i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kOmitted) continue;
      NoteUse(graph.values[node.inputs[i]].node,
              i > 0 && branches_[index] != kTop ? branches_[index] + i - 1 : home);
    }
    for (const std::string& symbol : node.symbols) NoteUse(graph.symbols.at(symbol).node, home);
  }
}

// Moves the node to the smallest subgraph that holds all its uses.
void Nesting::NoteUse(int node, int subgraph) {
  if (node < 0) return;
  int& home = homes_[node];
  if (home == kUnused) home = subgraph;
  while (home != subgraph) {
    int& inner = home > subgraph ? home : subgraph;
    inner = parents_[inner];
  }
}

}  // namespace stillgraph::internal
