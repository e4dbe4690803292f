// Finds the weighted sums, extremes and medians of many operands in a region's body, such as those
// of a stencil, so that each can be one kernel.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "stillgraph/engine/backends/cpu/kernels/fold_kernels.h"
#include "stillgraph/engine/compiler/plan/plan.h"

namespace stillgraph::internal {

struct Fold {
  FoldKernel kernel;
  uint32_t start;
  int shift;
  std::vector<FoldTerm> terms;
};

// Gives the folds by the registers of their results. `holder` is as in RegionCode. `uses` counts
// the readers of each register, and is brought up to date, so it falls to 0 for what a fold
// absorbs.
absl::flat_hash_map<int, Fold> FindFolds(const Region& region, absl::Span<const int> holder,
                                         absl::Span<int> uses);

}  // namespace stillgraph::internal
