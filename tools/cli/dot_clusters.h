// Which nodes of a graph the CPU runs together, as nested boxes.
#pragma once

#include <string>
#include <vector>

#include "stillgraph/engine/runtime/compilation.h"

namespace stillgraph::cli {

struct Clusters {
  static constexpr int kOutside = -1;

  // A pass, or a row loop of passes.
  struct Cluster {
    std::string title;
    int parent;
    int number;  // Passes count from 1, in the order in which they run. A loop has 0.
  };
  struct Place {
    int cluster = kOutside;  // Where most of the node's work is done.
    std::vector<int> steps;  // The numbers of all the passes that do any.
  };

  static Clusters Of(const internal::Compilation& compilation, const internal::GraphData& drawn);

  std::vector<Cluster> list;  // A loop comes just before its passes.
  std::vector<Place> places;  // For each node.
};

}  // namespace stillgraph::cli
