// Makes a copy of a graph whose large weights are integers. docs/quantization.md says which.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph {

struct QuantizeGraphOptions {
  int64_t bits = 8;         // 8 or 4.
  int64_t block_size = 32;  // With 4 bits, how many weights share a scale. It is even.
  // The names of weights, or of the results of nodes, that are to stay as they are.
  std::vector<std::string> keep{};
};

struct QuantizedGraph {
  Graph graph;
  std::vector<std::string> quantized;  // The names of the results of the nodes that have changed.
  int64_t bytes_before, bytes_after;   // Of all the constants.
};

// Placeholders, fetches and names stay, but for constants that nothing reads any more.
absl::StatusOr<QuantizedGraph> QuantizeGraph(const Graph& graph,
                                             const QuantizeGraphOptions& options = {});

}  // namespace stillgraph
