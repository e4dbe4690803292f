// Seeded values for the placeholders that were not fed, at the sizes that --dim gives.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::inspect {

// Each is SYMBOL=N, for a symbol of the graph's placeholders.
absl::StatusOr<internal::Bindings> ParseDims(const std::vector<std::string>& dims);
// The same, for symbols that the graph must have.
absl::StatusOr<internal::Bindings> ParseDims(const Graph& graph,
                                             const std::vector<std::string>& dims);

// Adds each feed that `fetches` (if empty, the graph's own) need and that has no default. A symbol
// that nothing gives a size gets one, with a line in `notes`. Several kinds of integers are
// tried, until `run` no longer refuses them with InvalidArgument.
absl::StatusOr<NamedTensors> CompleteFeeds(
    const Graph& graph, const std::vector<std::string>& fetches, const NamedTensors& given,
    const std::vector<std::string>& dims, std::ostream& notes,
    absl::FunctionRef<absl::Status(const NamedTensors&)> run);

// The same, with a run on the CPU if any feed is made up.
absl::StatusOr<NamedTensors> CompleteFeeds(const Graph& graph,
                                           const std::vector<std::string>& fetches,
                                           const NamedTensors& given,
                                           const std::vector<std::string>& dims,
                                           std::ostream& notes);

}  // namespace stillgraph::inspect
