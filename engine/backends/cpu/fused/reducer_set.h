// The reducers of a region over one set of axes, and where their accumulators lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/frame.h"
#include "stillgraph/engine/backends/cpu/fused/reducer.h"

namespace stillgraph::internal {

struct ReducerSet {
  explicit ReducerSet(std::vector<Reducer> reducers);
  // Prepares for tiles of at most `kept` by `reduced` positions, and takes room in the frame.
  void Bind(int64_t kept, int64_t reduced, int64_t terms, bool ends_reduced, Offsets& frame);
  // Upper bounds for any tiling of a region with at most `kept` results.
  int64_t MaxFrameBytes(int64_t kept) const;
  int64_t MaxSettledBytes(int64_t kept) const;

  // The arrays that tiles are added to.
  AccumulatorArrays Working(const Frame& frame) const {
    return {frame.At(working), working_spacing};
  }
  // One of several sets of arrays from `memory` on, with room only for settled results.
  AccumulatorArrays Settled(std::byte* memory, int64_t index = 0) const {
    return {memory + index * arrays * settled_spacing, settled_spacing};
  }

  std::vector<Reducer> list;
  int64_t arrays = 0;
  int64_t working = 0, settled = 0;  // The offsets in the frame of one set of each kind.
  int64_t working_spacing = 0, settled_spacing = 0;
};

}  // namespace stillgraph::internal
