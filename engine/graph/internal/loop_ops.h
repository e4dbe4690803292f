// The two nodes of a loop. The graph stays flat: the nodes of the body name the loop by its
// iteration, and only a file nests them.
#pragma once

#include <cstdint>

#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::internal {

// From a count, a condition, the initial state and what is sliced, it gives the iteration, the
// state and the slices. The attribute `states` counts the state, and `varying` lists pairs of a
// state and an axis.
const OpDef& LoopBeginOp();

// From the iteration, a condition, the next state and the pieces that are stacked or joined, it
// gives the last state and the wholes. The attribute `joined` counts the joined pieces, which come
// last.
const OpDef& LoopEndOp();

// Both have two inputs before their values.
inline constexpr int kLoopCondition = 1, kLoopValues = 2;

inline int CountAttr(const Node& node, std::string_view name) {
  const auto* count = FindAttr<int64_t>(node.attrs, name);
  return count != nullptr ? static_cast<int>(*count) : 0;
}

}  // namespace stillgraph::internal
