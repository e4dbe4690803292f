// Which nodes a file writes inside another: the body of a loop, and in the branches of an If those
// that nothing else needs.
#pragma once

#include <vector>

#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::internal {

// Subgraphs are numbered, and the graph itself is kTop.
class Nesting {
 public:
  static constexpr int kTop = 0, kNowhere = -1;

  explicit Nesting(const GraphData& graph);

  int count() const { return static_cast<int>(parents_.size()); }
  // It is kNowhere for the nodes of a loop that was never ended, which are not written.
  int HomeOf(int node) const { return homes_[node]; }
  // The number of the body of a loop's end, or of an If's first subgraph; the second has the next
  // number. It is kTop for a node that has none.
  int FirstBranchOf(int node) const { return branches_[node]; }

 private:
  void NoteUse(int node, int subgraph);

  int AddSubgraph(int parent, ValueId loop);

  const GraphData& graph_;
  std::vector<ValueId> loops_ = {kOmitted};  // The innermost loop that each subgraph lies in.
  std::vector<int> parents_ = {kTop};        // A parent's number is below its child's.
  std::vector<int> depths_ = {0};
  std::vector<int> homes_, branches_;
};

}  // namespace stillgraph::internal
