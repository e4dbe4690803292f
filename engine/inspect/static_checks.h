// Errors that can be found without running a graph.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::inspect {

size_t CountNodes(const Graph& graph);

// Whether the device can compile every node, fetched or not. A node that waits for a feed's values
// is left out.
// `device` stands in for those of `vendor`, whose kernels the custom ops must have.
absl::Status CheckCompiles(const Graph& graph, const Device& device, internal::Vendor vendor);

// Checks the feeds that are known early against their placeholders, and that each other one that
// `fetches` need has a default or `comes_later`.
absl::Status CheckEarlyFeeds(const Graph& graph, const std::vector<std::string>& fetches,
                             const NamedTensors& early,
                             absl::FunctionRef<bool(std::string_view name)> comes_later);

}  // namespace stillgraph::inspect
