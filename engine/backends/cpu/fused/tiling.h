// Cuts a region's iteration space into tiles.
//
// A tile is a run of positions on one axis, the split axis, with all of every later axis. It is
// therefore a range of the elements in row-major order. In a reduction it is also a matrix of kept
// by reduced positions or the reverse, each a range of its kind.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "stillgraph/engine/ir/primitive.h"

namespace stillgraph::internal {

// Drops axes of size 1, and joins neighbours that are both kept or both reduced and that every
// list of strides walks as one. Leaves at least one axis.
void MergeAxes(Sizes& sizes, AxisSet& reduced, absl::Span<Sizes* const> strides);

struct Tile {
  int64_t start[kMaxRank];
  int64_t length;  // The tile's extent along the split axis.
  int64_t elements, kept, reduced;
  int64_t first_element, first_kept, first_reduced;
};

class Tiling {
 public:
  struct Limits {
    int64_t elements;
    int64_t kept;
    int64_t multiple;  // The elements of a tile are a multiple of this where they can be.
  };

  Tiling() = default;
  // No size may be 0.
  Tiling(Sizes sizes, AxisSet reduced, const Limits& limits);

  // The tiles of one group cover the same kept positions. Its steps go through the reduced
  // positions.
  int64_t groups() const { return groups_; }
  int64_t steps() const { return steps_; }
  void Locate(int64_t group, int64_t step, Tile& tile) const;

  int split_axis() const { return split_axis_; }
  const Sizes& sizes() const { return sizes_; }
  bool ends_reduced() const { return Contains(reduced_, sizes_.size() - 1); }

  // The sizes of a full tile, from the split axis on.
  Sizes TileSizes() const;

 private:
  Sizes sizes_;
  AxisSet reduced_ = 0;
  int split_axis_ = 0;
  int64_t length_ = 1;                          // A full tile's extent along the split axis.
  int64_t inner_kept_ = 1, inner_reduced_ = 1;  // The positions on the axes after the split.
  int64_t groups_ = 1, steps_ = 1;
  Sizes counts_;  // The number of tiles along each axis, up to the split axis.
};

}  // namespace stillgraph::internal
