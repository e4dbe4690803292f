// Which nodes of a graph the CPU runs together, as nested boxes.
#pragma once

#include <string>
#include <vector>

#include "stillgraph/engine/runtime/internal/compilation.h"

namespace stillgraph::inspect {

struct Clusters {
  static constexpr int kOutside = -1;

  // A fusion group, or a row loop of them.
  struct Cluster {
    std::string title;
    int parent;
    int number;  // Fusion groups count from 1, in the order in which they run. A loop has 0.
  };
  struct Place {
    int cluster = kOutside;  // Where most of the node's work is done.
    std::vector<int> steps;  // The numbers of all the fusion groups that do any of it.
  };

  static Clusters Of(const internal::Compilation& compilation, const internal::GraphData& drawn);

  std::vector<Cluster> list;  // A loop comes just before its fusion groups.
  std::vector<Place> places;  // For each node.
};

}  // namespace stillgraph::inspect
