#include "stillgraph/engine/backends/cpu/fused/tile_access.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {

TileAccess::TileAccess(const Access& access)
    : access_(&access), width_(ByteSize(access.dtype)), kernels_(FindMoveKernels(width_)) {}

void TileAccess::BindStrides(Sizer& size_of) {
  offset_ = size_of(access_->offset);
  strides_.clear();
  for (const Dim& stride : access_->strides) strides_.push_back(size_of(stride));
}

void TileAccess::BindTiling(const Tiling& tiling) {
  split_axis_ = tiling.split_axis();
  tile_sizes_ = tiling.TileSizes();
  slot_strides_ = ContiguousStrides(tile_sizes_);
  const auto strides = absl::MakeConstSpan(strides_).subspan(split_axis_);
  dense_ = IsContiguous(tile_sizes_, strides);
  uniform_ = true;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    uniform_ &= strides[axis] == 0 || tile_sizes_[axis] == 1;
  }
  // Lines shorter than this, such as the channels of a pixel, would spend most of their time in
  // loop overhead.
  constexpr int64_t kShortestLine = 16;
  line_axis_ = tile_sizes_.back() >= kShortestLine
                   ? tile_sizes_.size() - 1
                   : std::ranges::max_element(tile_sizes_) - tile_sizes_.begin();
}

void TileAccess::Gather(const Tile& tile, const std::byte* memory, std::byte* slot) const {
  if (dense_) {
    std::memcpy(slot, memory, tile.elements * width_);
  } else {
    Copy(tile, 0, memory, &strides_[split_axis_], slot, slot_strides_.data());
  }
}

void TileAccess::Scatter(const Tile& tile, const std::byte* slot, std::byte* memory) const {
  if (dense_) {
    std::memcpy(memory, slot, tile.elements * width_);
  } else {
    Copy(tile, 0, slot, slot_strides_.data(), memory, &strides_[split_axis_]);
  }
}

void TileAccess::Copy(const Tile& tile, int axis, const std::byte* from,
                      const int64_t* from_strides, std::byte* to, const int64_t* to_strides) const {
  const auto size_of = [&](int a) { return a == 0 ? tile.length : tile_sizes_[a]; };
  if (axis == line_axis_) ++axis;
  if (axis == tile_sizes_.size()) {
    kernels_.copy_line(from, from_strides[line_axis_], to, to_strides[line_axis_],
                       size_of(line_axis_));
    return;
  }
  for (int64_t i = 0; i < size_of(axis); ++i) {
    Copy(tile, axis + 1, from + i * from_strides[axis] * width_, from_strides,
         to + i * to_strides[axis] * width_, to_strides);
  }
}

Bundles::Bundles(size_t accesses) {
  columns_.reserve(accesses);
  bundles_.reserve(accesses / 2);
}

void Bundles::Find(absl::Span<const TileAccess> accesses) {
  columns_.clear();
  for (int i = 0; i < accesses.size(); ++i) {
    if (accesses[i].pitch() >= 2 && accesses[i].pitch() <= kMaxBundle) columns_.push_back(i);
  }
  std::ranges::sort(columns_, {},
                    [&](int i) { return std::pair(accesses[i].buffer(), accesses[i].offset()); });
  bundles_.clear();
  Bundle bundle;
  for (const int column : columns_) {
    const TileAccess& next = accesses[column];
    const TileAccess& first = accesses[bundle.empty() ? column : bundle[0]];
    if (next.buffer() != first.buffer() || next.strides() != first.strides() ||
        next.offset() != first.offset() + std::ssize(bundle)) {
      bundle.clear();
    }
    bundle.push_back(column);
    if (bundle.size() == next.pitch()) bundles_.push_back(std::exchange(bundle, {}));
  }
}

}  // namespace stillgraph::internal
