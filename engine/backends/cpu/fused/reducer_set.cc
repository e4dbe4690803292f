#include "stillgraph/engine/backends/cpu/fused/reducer_set.h"

#include <algorithm>
#include <utility>

#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal {
namespace {

// The extra line keeps the arrays from falling into the same sets of the cache.
int64_t WorkingSpacing(int64_t accumulators) {
  return RoundUp(accumulators * 8, kCacheLine) + kCacheLine;
}

}  // namespace

ReducerSet::ReducerSet(std::vector<Reducer> reducers) : list(std::move(reducers)) {
  for (const Reducer& reducer : list) arrays += reducer.arrays();
}

void ReducerSet::Bind(int64_t kept, int64_t reduced, int64_t terms, bool ends_reduced,
                      Offsets& frame) {
  int64_t accumulators = 0;
  for (Reducer& reducer : list)
    accumulators = std::max(accumulators, reducer.Bind(kept, reduced, terms, ends_reduced));
  working_spacing = WorkingSpacing(accumulators);
  settled_spacing = RoundUp(kept * 8, kCacheLine);
  working = frame.Take(arrays * working_spacing);
  settled = frame.Take(arrays * settled_spacing);
}

int64_t ReducerSet::MaxFrameBytes(int64_t kept) const {
  int64_t accumulators = 0;
  for (const Reducer& reducer : list)
    accumulators = std::max(accumulators, reducer.MaxAccumulators(kept));
  return arrays * WorkingSpacing(accumulators) + MaxSettledBytes(kept);
}

int64_t ReducerSet::MaxSettledBytes(int64_t kept) const {
  return list.empty() ? 0 : arrays * RoundUp(std::min(kept, list[0].MaxKept(1)) * 8, kCacheLine);
}

}  // namespace stillgraph::internal
