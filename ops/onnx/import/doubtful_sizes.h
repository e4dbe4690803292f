// Converters write the sizes of their inputs into attributes, so those sizes must be true in every
// run. The size of a broadcast of `n` with `m` is not: its type says `n`, though an Executor lets
// that be 1. So such a result gets symbols of its own, which specialisation later replaces. A
// formula of fed sizes gets them too, since it would otherwise grow with each node.
#pragma once

#include <cstddef>
#include <vector>

#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::importer {

class DoubtfulSizes {
 public:
  // Watches the nodes that are added from now on.
  explicit DoubtfulSizes(const Builder& builder);

  std::vector<Value> Renamed(std::vector<Value> results) const;

 private:
  const internal::GraphData& graph_;
  const size_t first_node_;
};

}  // namespace stillgraph::importer
