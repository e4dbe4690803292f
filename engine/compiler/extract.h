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

// `unused` gives the input that a node does without, or -1. By default that is Node::unused.
Needed FindNeeded(const GraphData& graph, absl::Span<const ValueId> values);
Needed FindNeeded(const GraphData& graph, absl::Span<const ValueId> values,
                  absl::FunctionRef<int(int node)> unused);

// Copies the primitives that the outputs and the effects need. The ids given are the graph's.
Program ExtractProgram(const GraphData& graph, absl::Span<const PrimitiveId> inputs,
                       absl::Span<const PrimitiveId> outputs,
                       absl::Span<const PrimitiveId> effects);

}  // namespace stillgraph::internal
