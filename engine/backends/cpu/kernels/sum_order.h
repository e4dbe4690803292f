// The order in which the CPU's reductions and row-wise composites add floats. It depends only on
// the sizes of the reduced axes, so the vector width, the threads, the strides and the other axes
// cannot change a bit of a sum.
//
// The terms, in row-major order, are cut into chunks. Term i of a chunk is added to lane i % 16.
// The lanes are then folded in halves: lane j takes lane j + 8, then j + 4, j + 2 and j + 1. Last,
// the chunks are added from first to last. M2 goes the same way; a product has chunks but one lane.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal {

inline constexpr int64_t kSumLanes = 16;
inline constexpr int64_t kMinChunkLength = 4096, kMaxChunks = 64;

// The length of every chunk but the last. Chunks let threads share one sum.
inline int64_t ChunkLength(absl::Span<const int64_t> reduced_sizes) {
  constexpr int64_t kWholeVectors = 64;
  int64_t terms = 1;
  for (const int64_t size : reduced_sizes) terms *= size;
  if (terms < 2 * kMinChunkLength) return terms;
  const int64_t least = DivideUp(terms, std::min(terms / kMinChunkLength, kMaxChunks));
  // A chunk has all of the last few axes, so that it can be cut into large tiles at any strides.
  int64_t slab = 1;
  for (size_t axis = reduced_sizes.size(); reduced_sizes[--axis] <= least / slab;)
    slab *= reduced_sizes[axis];
  const int64_t aligned = std::lcm(slab, kWholeVectors);
  return RoundUp(least, aligned <= least / 8 ? aligned : slab);
}

}  // namespace stillgraph::internal
