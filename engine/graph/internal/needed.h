// Finds the part of a graph that some of its values need.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::internal {

// By index.
struct Needed {
  std::vector<bool> nodes;
  std::vector<bool> placeholders;
};

// Which sides of each If count.
enum class Sides : uint8_t {
  kCertain,   // Only one that a known condition chooses.
  kPossible,  // Those that some run may take.
  kAll,       // Both, as a copy of the If needs.
};

Needed FindNeeded(const GraphData& graph, absl::Span<const ValueId> values,
                  Sides sides = Sides::kPossible);

}  // namespace stillgraph::internal
