#include "stillgraph/engine/serialize/proto_nesting.h"

#include <algorithm>

namespace stillgraph::internal {
namespace {

// This many nested branches stay well within the limit on nesting, even with the deepest Dim. A
// deeper If is written flat.
constexpr int kMaxDepth = 8;

}  // namespace

Nesting::Nesting(const GraphData& graph)
    : graph_(graph), homes_(graph.nodes.size(), kNowhere), branches_(graph.nodes.size(), kTop) {
  for (const std::string& name : graph.fetches)
    NoteUse(graph.values[graph.by_name.at(name)].node, kTop);
  absl::flat_hash_map<ValueId, int> bodies = {{kOmitted, kTop}};
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    const bool begins = node.op->loop_part == OpDef::kLoopBegin;
    const auto body = bodies.find(begins ? node.outputs[0] : node.loop);
    if (body == bodies.end()) continue;
    const int home = homes_[index] =
        begins ? parents_[body->second] : std::max(homes_[index], body->second);
    const bool ends = node.op->loop_part == OpDef::kLoopEnd;
    if (ends) branches_[index] = bodies[node.inputs[0]] = AddSubgraph(home, node.inputs[0]);
    if (node.op->chooses && depths_[home] < kMaxDepth) {
      branches_[index] = AddSubgraph(home, node.loop);
      AddSubgraph(home, node.loop);
    }
    for (int i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kOmitted) continue;
      NoteUse(graph.values[node.inputs[i]].node,
              i > 0 && branches_[index] != kTop ? branches_[index] + (ends ? 0 : i - 1) : home);
    }
    for (const std::string& symbol : node.symbols) NoteUse(graph.symbols.at(symbol).node, home);
  }
}

int Nesting::AddSubgraph(int parent, ValueId loop) {
  loops_.push_back(loop);
  parents_.push_back(parent);
  depths_.push_back(depths_[parent] + 1);
  return count() - 1;
}

// Moves the node to the smallest subgraph that holds all its uses, but into no loop.
void Nesting::NoteUse(int node, int subgraph) {
  if (node < 0) return;
  while (loops_[subgraph] != graph_.nodes[node].loop) subgraph = parents_[subgraph];
  int& home = homes_[node];
  if (home == kNowhere) home = subgraph;
  while (home != subgraph) {
    int& inner = home > subgraph ? home : subgraph;
    inner = parents_[inner];
  }
}

}  // namespace stillgraph::internal
