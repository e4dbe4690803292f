// A load or a store of a region, once its strides are numbers: how a tile gets to and from memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/frame.h"
#include "stillgraph/engine/backends/cpu/fused/tiling.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

class TileAccess {
 public:
  explicit TileAccess(const Access& access);

  // Binding takes two calls, between which the region merges the axes of strides().
  void BindStrides(Sizer& size_of);
  Sizes& strides() { return strides_; }
  void BindTiling(const Tiling& tiling);

  int buffer() const { return access_->buffer; }
  int64_t offset() const { return offset_; }
  const Sizes& strides() const { return strides_; }
  const MoveKernels& kernels() const { return kernels_; }
  int width() const { return width_; }
  // Whether the elements of a tile lie side by side, and whether they are all the same element.
  bool is_dense() const { return dense_; }
  bool is_uniform() const { return uniform_; }
  // The distance between its elements if the tile has one axis, and otherwise 0.
  int64_t pitch() const { return tile_sizes_.size() == 1 ? strides_.back() : 0; }

  // A tile's axes are those from the split axis on.
  int tile_rank() const { return static_cast<int>(tile_sizes_.size()); }
  int64_t ExtentOf(const Tile& tile, int axis) const {
    return axis == 0 ? tile.length : axis == 1 ? tile.width : tile_sizes_[axis];
  }
  const int64_t* tile_strides() const { return &strides_[split_axis_]; }

  // The tile's first element.
  std::byte* Locate(const Tile& tile, const Frame& frame) const {
    int64_t offset = offset_;
    for (int axis = 0; axis <= last_cut_axis_; ++axis) offset += tile.start[axis] * strides_[axis];
    return frame.buffers[access_->buffer] + offset * width_;
  }

  // Whether `count` elements from `memory` on all belong to this access, so that a kernel may read
  // past the end of its tile.
  bool HasElements(const std::byte* memory, int64_t count, const Frame& frame) const {
    return memory - frame.buffers[access_->buffer] <= (contiguous_end_ - count) * width_;
  }

  // `slot` holds the tile contiguously; `memory` is what Locate gave.
  void Gather(const Tile& tile, const std::byte* memory, std::byte* slot) const;
  // Likewise, but into the memory of another access, whose last stride must be 1.
  void CopyTo(const Tile& tile, const std::byte* memory, const TileAccess& target,
              std::byte* to) const;
  // With `stream`, it may use non-temporal stores.
  void Scatter(const Tile& tile, const std::byte* slot, std::byte* memory, bool stream) const;
  // Fills one vector of the longest length with copies of the first element.
  void Splat(const std::byte* memory, std::byte* slot) const {
    kernels_.copy_line(memory, 0, slot, 1, kMaxVectorBytes / width_);
  }

 private:
  // Calls `visit(memory_offset, slot_offset, plane)` for each plane of a tile, as for a Gather.
  // The offsets count bytes. `slot_strides` is null for a slot, which has no gaps.
  template <class Visitor>
  void ForEachPlane(const Tile& tile, const int64_t* slot_strides, const Visitor& visit) const;

  const Access* access_;
  int width_;
  MoveKernels kernels_;
  int64_t offset_ = 0;
  // The offset past the last element, if the whole region is contiguous. Otherwise it is so low
  // that no tile lies before it.
  int64_t contiguous_end_ = 0;
  Sizes strides_;
  int split_axis_ = 0, last_cut_axis_ = 0;
  Sizes tile_sizes_, slot_strides_;
  // The axes of the tile that make the planes of a copy. A tile of one axis has no rows.
  int row_axis_ = -1, column_axis_ = 0;
  bool dense_ = false, uniform_ = false;
};

// Accesses that are all the columns of one narrow matrix, in order. They move in a single pass.
using Bundle = absl::InlinedVector<int, kMaxBundle>;

class Bundles {
 public:
  // Reserves all the memory that this many accesses could need, so that binding allocates nothing.
  explicit Bundles(size_t accesses);
  void Find(absl::Span<const TileAccess> accesses);

  auto begin() const { return bundles_.begin(); }
  auto end() const { return bundles_.end(); }

 private:
  std::vector<int> columns_;
  std::vector<Bundle> bundles_;
};

}  // namespace stillgraph::internal
