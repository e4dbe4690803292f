// How a reduction over some axes is shared among threads. It follows from the sizes alone, so the
// bits of a float sum are the same on every GPU.
#pragma once

#include <cstdint>

#include "stillgraph/engine/backends/cuda/kernels/arguments.h"

namespace stillgraph::internal::cuda {

// A region as [runs, reduced, columns].
struct ReducedSpace {
  int64_t runs, reduced, columns;
  // Whether the last axis is reduced. There is then one column, and a pack's lanes go to one
  // result.
  bool ends_reduced;
  int lanes;
};

struct TiledSpace {
  Tiling tiling;
  int64_t
      partials;  // States that the first stage leaves for each result. If 1, it is the only stage.
  // A bound on the states of all the results, which never falls as a size grows.
  int64_t max_states;
};

TiledSpace Tile(const ReducedSpace& space);

}  // namespace stillgraph::internal::cuda
