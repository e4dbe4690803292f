// One node of a graph as a graph of its own, with the values that it was given in a run.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/runtime/executor.h"

namespace stillgraph::inspect {

struct NodeCase {
  // `executor` computes the node's inputs, and its expected results.
  static absl::StatusOr<NodeCase> Of(const Graph& graph, int node, const internal::Bindings& sizes,
                                     const NamedTensors& feeds, Executor& executor);

  Graph graph;
  NamedTensors feeds, expected;
};

}  // namespace stillgraph::inspect
