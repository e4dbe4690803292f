// A region as CUDA source. Sizes, strides and addresses are all arguments, and the text is made
// only of our own words and numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stillgraph/engine/compiler/plan/plan.h"

namespace stillgraph::internal::cuda {

// Keeps a kernel's arguments within CUDA's limit, and NVRTC's time within seconds.
RegionLimits LimitsFor(const Region& region);

// "Sum<f32>", as in kernels/reduce.cuh; and the size of its State.
std::string ReducerOf(const Region& region, const Region::Reduction& reduction);
int StateBytes(const Region& region, const Region::Reduction& reduction);

struct RegionCode {
  explicit RegionCode(const Region& region);

  bool IsWhole(const Region::Reduction& reduction) const {
    return reduction.axes == AllAxes(region->shape.size());
  }

  const Region* region;
  bool tiled = false;         // Whether it has a reduction over only some axes.
  bool ends_reduced = false;  // Whether its last axis is among the reduced ones.
  int lanes = 1;              // Elements that a thread takes at a time.
  int rank = 0;               // The rank of its walks.
  // The axes in the order in which elements are counted. If it is tiled: kept, reduced, and the
  // kept ones that follow the last reduced one.
  std::vector<int> order;
  // For each walk. Null stands for one whose offsets are the elements' row-major positions.
  std::vector<const Access*> accesses;

  std::vector<std::string_view> files;
  std::string arguments_type, body;
};

}  // namespace stillgraph::internal::cuda
