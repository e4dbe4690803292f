// Cuts a region's iteration space into tiles.
//
// A tile is a run of positions on one axis, the split axis, with all of every later axis. It is
// therefore a range of the elements in row-major order. A tile may instead be a box, which has only
// a run of the axis after the split axis too. In a reduction a tile is also a matrix of kept by
// reduced positions or the reverse, each a range of its kind.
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
  int64_t length, width;  // The tile's extents along the split axis and the next one.
  int64_t elements, kept, reduced;
  int64_t first_kept, first_reduced;
  int64_t first_element;  // Of a range.
};

class Tiling {
 public:
  struct Limits {
    int64_t elements;
    int64_t kept;
    int64_t multiple;   // The elements of a range are a multiple of this where they can be.
    int64_t chunk = 0;  // If not 0, a tile must be able to end at each multiple of it among the
                        // reduced positions.
  };
  // No axis after `axis` may be reduced.
  struct Box {
    int axis;
    int64_t length, width;
  };

  Tiling() = default;
  // No size may be 0.
  Tiling(Sizes sizes, AxisSet reduced, const Limits& limits);
  Tiling(Sizes sizes, AxisSet reduced, const Box& box);

  // The tiles of one group cover the same kept positions, and go through the reduced ones.
  int64_t groups() const { return groups_; }
  // Finds a group's tile that begins at the reduced position `first`, and cuts it short at `end`.
  void Locate(int64_t group, Tile& tile, int64_t first = 0, int64_t end = INT64_MAX) const;

  // Rounds up the length of a part of the reduced positions, so that each begins where a tile can.
  int64_t RoundPart(int64_t length) const;

  int split_axis() const { return split_axis_; }
  // The last axis along which tiles have different starts.
  int last_cut_axis() const { return last_cut_axis_; }
  bool has_one_width() const {
    return last_cut_axis_ == split_axis_ || sizes_[last_cut_axis_] % width_ == 0;
  }
  // Whether each tile is a run of the last axis alone.
  bool makes_lines() const { return split_axis_ + 1 == sizes_.size(); }
  // For such a tile without reductions, the `length` elements that begin `offset` after its first.
  Tile PartOfLine(Tile tile, int64_t offset, int64_t length) const {
    tile.start[split_axis_] += offset;
    tile.first_element += offset;
    tile.elements = tile.length = length;
    return tile;
  }
  const Sizes& sizes() const { return sizes_; }
  bool ends_reduced() const { return Contains(reduced_, sizes_.size() - 1); }

  // The sizes of a full tile, from the split axis on.
  Sizes TileSizes() const;

 private:
  int64_t StepAlong(int axis) const {
    return axis < split_axis_ ? 1 : axis == split_axis_ ? length_ : width_;
  }
  void CountTiles();

  Sizes sizes_;
  AxisSet reduced_ = 0;
  int split_axis_ = 0, last_cut_axis_ = 0;
  int64_t length_ = 1, width_ = 1;              // As in Tile, for a full one.
  int64_t inner_kept_ = 1, inner_reduced_ = 1;  // The positions on the axes that are not cut.
  int64_t groups_ = 1;
  Sizes counts_;  // The number of tiles along each axis that is cut.
};

}  // namespace stillgraph::internal
