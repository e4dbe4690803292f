#include "stillgraph/engine/runtime/internal/seeds.h"

#include <sys/random.h>

#include <cerrno>

namespace stillgraph::internal {
namespace {

// One step of a hash that is the same in every process. It need only keep seeds apart, since the
// generator does the mixing. The factor is 2^64 over the golden ratio.
uint64_t Mixed(uint64_t hash, uint64_t more) {
  hash = (hash ^ more) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32);
}

}  // namespace

std::vector<NodeSeed> SeedsOf(const GraphData& graph, const std::vector<bool>& needed_nodes) {
  std::vector<NodeSeed> seeds;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (!needed_nodes[index] || node.seeds.empty()) continue;
    uint64_t salt = 0;
    for (const uint8_t byte : graph.values[node.outputs[0]].name) salt = Mixed(salt, byte);
    // A custom op may have several. No name has the character 1.
    for (const std::string& symbol : node.seeds) seeds.push_back({symbol, salt = Mixed(salt, 1)});
  }
  return seeds;
}

absl::Status RunSeed::Bind(absl::Span<const NodeSeed> seeds, Bindings& bindings) {
  // A generator of our own would repeat its seeds in a forked child.
  if (!seed_ && getentropy(&seed_.emplace(), sizeof(uint64_t)) != 0) {
    seed_.reset();
    return absl::ErrnoToStatus(errno, "the system gave no seed for the random ops");
  }
  // Like every symbol, a seed is not negative.
  for (const auto& [symbol, salt] : seeds)
    bindings[symbol] = static_cast<int64_t>(Mixed(salt, *seed_) >> 1);
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
