// Finds the part of a graph that one set of fetches needs.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Which nodes and placeholders some values depend on, by index.
struct Needed {
  std::vector<bool> nodes;
  std::vector<bool> placeholders;
};

// Without `sides`, it leaves out what only a side of an If needs whose condition is not known.
Needed FindNeeded(const GraphData& graph, absl::Span<const ValueId> values, bool sides = true);

// Copies the primitives that the outputs and the effects need. The ids given are the graph's.
Program ExtractProgram(const GraphData& graph, absl::Span<const PrimitiveId> inputs,
                       absl::Span<const PrimitiveId> outputs,
                       absl::Span<const PrimitiveId> effects);

}  // namespace stillgraph::internal
