// A load or a store of a region, once its strides are numbers: how a tile gets to and from memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"
#include "stillgraph/engine/backends/cpu/tiling.h"

namespace stillgraph::internal {

class TileAccess {
 public:
  explicit TileAccess(const Access& access);

  // Binding takes two calls, between which the region merges the axes of strides().
  void BindStrides(Sizer& size_of);
  Sizes& strides() { return strides_; }
  void BindTiling(const Tiling& tiling);

  int buffer() const { return access_->buffer; }
  int width() const { return width_; }
  // Whether the elements of a tile lie side by side, and whether they are all the same element.
  bool is_dense() const { return dense_; }
  bool is_uniform() const { return uniform_; }

  // The tile's first element.
  std::byte* Locate(const RunState& state, const Tile& tile) const {
    int64_t offset = offset_;
    for (int axis = 0; axis <= split_axis_; ++axis) offset += tile.start[axis] * strides_[axis];
    return state.buffers[access_->buffer] + offset * width_;
  }

  // `slot` holds the tile densely; `memory` is what Locate gave.
  void Gather(const Tile& tile, const std::byte* memory, std::byte* slot) const;
  void Scatter(const Tile& tile, const std::byte* slot, std::byte* memory) const;
  // Fills one longest vector with the first element.
  void Splat(const std::byte* memory, std::byte* slot) const {
    kernels_.copy_line(memory, 0, slot, 1, kMaxVectorBytes / width_);
  }
  void Stream(const Tile& tile, const std::byte* slot, std::byte* memory) const {
    kernels_.stream(slot, memory, tile.elements * width_);
  }

 private:
  void Copy(const Tile& tile, int axis, const std::byte* from, const int64_t* from_strides,
            std::byte* to, const int64_t* to_strides) const;

  const Access* access_;
  int width_;
  MoveKernels kernels_;
  int64_t offset_ = 0;
  Sizes strides_;
  int split_axis_ = 0;
  Sizes tile_sizes_, slot_strides_;
  int line_axis_ = 0;  // The axis of the tile that the innermost loop of a copy runs along.
  bool dense_ = false, uniform_ = false;
};

}  // namespace stillgraph::internal
