#include "stillgraph/engine/backends/cpu/fused/tile_access.h"

#include <algorithm>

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
  last_cut_axis_ = tiling.last_cut_axis();
  tile_sizes_ = tiling.TileSizes();
  slot_strides_ = ContiguousStrides(tile_sizes_);
  const auto strides = absl::MakeConstSpan(strides_).subspan(split_axis_);
  // The last box of a row may be narrower than the others, and then has gaps even if they have
  // none.
  dense_ = IsContiguous(tile_sizes_, strides) && (tiling.has_one_width() || tile_sizes_[0] == 1);
  contiguous_end_ = IsContiguous(tiling.sizes(), strides_) ? offset_ + CountOf(tiling.sizes())
                                                           : -kMaxBytes / width_;
  uniform_ = true;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    uniform_ &= strides[axis] == 0 || tile_sizes_[axis] == 1;
  }
  if (dense_) return;

  // The axis, other than `taken`, along which the tile is longest.
  const auto longest = [&](int taken) {
    int best = -1;
    for (int axis = 0; axis < tile_rank(); ++axis) {
      if (axis != taken && (best < 0 || tile_sizes_[axis] >= tile_sizes_[best])) best = axis;
    }
    return best;
  };
  // A loop shorter than this, such as one over the channels of a pixel, is mostly overhead.
  constexpr int64_t kShortestLoop = 8;
  const int last = tile_rank() - 1;
  const auto contiguous = static_cast<int>(std::ranges::find(strides, 1) - strides.begin());
  const bool has_lines = strides[last] == 1 || tile_sizes_[last] >= kShortestLoop;
  const bool fills = strides[last] == 0 && has_lines;
  column_axis_ = last;
  constexpr int64_t kSmallestTranspose = 64;
  if (strides[last] != 1 && contiguous < last && !fills &&
      tile_sizes_[contiguous] * tile_sizes_[last] >= kSmallestTranspose) {
    row_axis_ = contiguous;  // The planes are transposed.
  } else if (has_lines) {
    // Rows that follow one another in the tile are best, unless they make only a small plane.
    constexpr int64_t kSmallestPlaneBytes = 512;
    const bool is_large = last > 0 && tile_sizes_[last - 1] >= kShortestLoop &&
                          tile_sizes_[last - 1] * tile_sizes_[last] * width_ >= kSmallestPlaneBytes;
    row_axis_ = is_large ? last - 1 : longest(last);
  } else {
    column_axis_ = longest(-1);
    row_axis_ = longest(column_axis_);
  }
}

template <class Visitor>
void TileAccess::ForEachPlane(const Tile& tile, const int64_t* slot_strides,
                              const Visitor& visit) const {
  const int64_t* const strides = tile_strides();
  const auto slot_stride = [&](int axis) {
    if (slot_strides != nullptr) return slot_strides[axis];
    // A box may be narrower than a full one.
    return axis == 0 && tile_rank() > 1 ? tile.width * slot_strides_[1] : slot_strides_[axis];
  };
  Plane plane{
      1, ExtentOf(tile, column_axis_), {0, strides[column_axis_]}, {0, slot_stride(column_axis_)}};
  if (row_axis_ >= 0) {
    plane.rows = ExtentOf(tile, row_axis_);
    plane.from.row = strides[row_axis_];
    plane.to.row = slot_stride(row_axis_);
  }
  const auto walk = [&](const auto& self, int axis, int64_t memory, int64_t slot) -> void {
    while (axis == row_axis_ || axis == column_axis_) ++axis;
    if (axis == tile_rank()) return visit(memory * width_, slot * width_, plane);
    for (int64_t i = 0; i < ExtentOf(tile, axis); ++i)
      self(self, axis + 1, memory + i * strides[axis], slot + i * slot_stride(axis));
  };
  walk(walk, 0, 0, 0);
}

void TileAccess::Gather(const Tile& tile, const std::byte* memory, std::byte* slot) const {
  if (dense_) return kernels_.copy_bytes(memory, slot, tile.elements * width_);
  ForEachPlane(tile, nullptr, [&](int64_t in_memory, int64_t in_slot, const Plane& plane) {
    kernels_.copy_plane(memory + in_memory, slot + in_slot, plane);
  });
}

void TileAccess::CopyTo(const Tile& tile, const std::byte* memory, const TileAccess& target,
                        std::byte* to) const {
  ForEachPlane(tile, target.tile_strides(),
               [&](int64_t in_memory, int64_t in_target, const Plane& plane) {
                 kernels_.copy_plane(memory + in_memory, to + in_target, plane);
               });
}

void TileAccess::Scatter(const Tile& tile, const std::byte* slot, std::byte* memory,
                         bool stream) const {
  if (dense_ && stream) return kernels_.stream(slot, memory, tile.elements * width_);
  if (dense_) return kernels_.copy_bytes(slot, memory, tile.elements * width_);
  ForEachPlane(tile, nullptr, [&](int64_t in_memory, int64_t in_slot, const Plane& plane) {
    kernels_.copy_plane(slot + in_slot, memory + in_memory,
                        {plane.rows, plane.columns, plane.to, plane.from, stream});
  });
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
