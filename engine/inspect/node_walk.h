// Looking at the results of every node of a run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/runtime/executor.h"

namespace stillgraph::inspect {

struct NodeResults {
  int node;
  std::string_view op, place;
  std::vector<absl::Span<const NamedTensors::Entry>> outputs;  // For each executor.
  const internal::Bindings& sizes;  // The sizes of the symbols that are known so far.
};

// Visits the nodes that `fetches` need, in order, until a visit or a run fails. It fetches as many
// at once as fit in a few hundred megabytes, so a large graph is run several times.
absl::Status WalkNodes(const Graph& graph, const NamedTensors& feeds,
                       const std::vector<std::string>& fetches,
                       absl::Span<Executor* const> executors,
                       absl::FunctionRef<absl::Status(const NodeResults&)> visit);

}  // namespace stillgraph::inspect
