// The part of a graph that one set of fetches needs: what a back end is asked to compile.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/graph/graph_data.h"
#include "stillgraph/engine/graph/primitive.h"

namespace stillgraph::internal {

// Primitives in an order in which inputs come first. A Check has only its condition here.
struct Program {
  std::vector<Primitive> primitives;
  std::vector<PrimitiveId> inputs;   // A prim::Input for each feed, used or not.
  std::vector<PrimitiveId> outputs;  // May repeat, and may be inputs or constants.
  std::vector<PrimitiveId> origins;  // The id that each primitive has in the graph.
};

// Which nodes and placeholders some values depend on, by index.
struct Needed {
  std::vector<bool> nodes;
  std::vector<bool> placeholders;
};

Needed FindNeeded(const GraphData& graph, absl::Span<const ValueId> values);

// The ids are the graph's.
Program ExtractProgram(const GraphData& graph, absl::Span<const PrimitiveId> inputs,
                       absl::Span<const PrimitiveId> outputs, absl::Span<const PrimitiveId> checks);

}  // namespace stillgraph::internal
