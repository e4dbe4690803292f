// Makes a program of the part of a graph that one set of fetches needs.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/graph/internal/needed.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Copies the primitives that the outputs and the effects need. The ids given are the graph's.
Program ExtractProgram(const GraphData& graph, absl::Span<const PrimitiveId> inputs,
                       absl::Span<const PrimitiveId> outputs,
                       absl::Span<const PrimitiveId> effects);

}  // namespace stillgraph::internal
