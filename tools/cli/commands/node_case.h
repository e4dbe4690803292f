// One node of a graph as a graph of its own, with the values that it was given in a run.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/runtime/executor.h"

namespace stillgraph::cli {

struct NodeCase {
  // `executor` computes the node's inputs, and its expected results.
  static absl::StatusOr<NodeCase> Of(const Graph& graph, int node, const internal::Bindings& sizes,
                                     const NamedTensors& feeds, Executor& executor);

  // A case's files have the names that people give their own, so it replaces none.
  static absl::Status CheckFolder(const std::string& folder);
  // Gives the arguments of `stillgraph test` for it, quoted for a shell.
  absl::StatusOr<std::string> Save(const std::string& folder) const;

  Graph graph;
  NamedTensors feeds, expected;
};

}  // namespace stillgraph::cli
