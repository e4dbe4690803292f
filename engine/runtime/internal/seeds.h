// The seeds of the random ops that have none of their own. Each is a symbol, which a run binds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::internal {

struct NodeSeed {
  std::string symbol;
  // Sets it apart from the graph's other seeds. It comes of the node's name, which unlike the
  // symbol is the same in every variant.
  uint64_t salt;
};

std::vector<NodeSeed> SeedsOf(const GraphData& graph, const std::vector<bool>& needed_nodes);

// For the tools that run a graph more than once, and must see the same values each time.
inline constexpr uint64_t kFixedSeed = 0;

// The seed of one run. Its variants share it, since a size that one has computed from random
// numbers must hold in the next.
class RunSeed {
 public:
  explicit RunSeed(std::optional<uint64_t> given = std::nullopt) : seed_(given) {}

  // If no seed was given, the first call draws one from the system. It allocates nothing once the
  // symbols are among the bindings.
  absl::Status Bind(absl::Span<const NodeSeed> seeds, Bindings& bindings);

 private:
  std::optional<uint64_t> seed_;
};

}  // namespace stillgraph::internal
