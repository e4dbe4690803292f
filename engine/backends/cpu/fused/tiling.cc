#include "stillgraph/engine/backends/cpu/fused/tiling.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal {

void MergeAxes(Sizes& sizes, AxisSet& reduced, absl::Span<Sizes* const> strides) {
  int rank = 0;
  AxisSet merged_reduced = 0;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const int64_t size = sizes[axis];
    if (size == 1) continue;
    const auto continues = [&](const Sizes* list) {
      return (*list)[rank - 1] == static_cast<__int128>((*list)[axis]) * size;
    };
    if (rank > 0 && Contains(merged_reduced, rank - 1) == Contains(reduced, axis) &&
        std::ranges::all_of(strides, continues)) {
      sizes[rank - 1] *= size;
    } else {
      merged_reduced |= AxisSet{Contains(reduced, axis)} << rank;
      sizes[rank++] = size;
    }
    for (Sizes* list : strides) (*list)[rank - 1] = (*list)[axis];
  }
  sizes.resize(rank);
  if (rank == 0) sizes.push_back(1);
  for (Sizes* list : strides) {
    list->resize(rank);
    if (rank == 0) list->push_back(1);
  }
  reduced = merged_reduced;
}

Tiling::Tiling(Sizes sizes, AxisSet reduced, const Limits& limits)
    : sizes_(std::move(sizes)), reduced_(reduced) {
  // Take whole axes from the end while they fit, and while the tile stays a matrix.
  bool has_turned = false;
  for (split_axis_ = static_cast<int>(sizes_.size()) - 1;; --split_axis_) {
    const bool is_reduced = Contains(reduced_, split_axis_);
    const int64_t size = sizes_[split_axis_];
    length_ = std::min(size, limits.elements / (inner_kept_ * inner_reduced_));
    if (!is_reduced) length_ = std::min(length_, limits.kept / inner_kept_);
    if (length_ < size || split_axis_ == 0) break;
    const bool turns = Contains(reduced_, split_axis_ - 1) != is_reduced;
    if (turns && has_turned) break;
    has_turned |= turns;
    (is_reduced ? inner_reduced_ : inner_kept_) *= size;
  }
  const int64_t unit = limits.multiple / std::gcd(limits.multiple, inner_kept_ * inner_reduced_);
  if (length_ < sizes_[split_axis_] && length_ >= unit) length_ -= length_ % unit;

  counts_.assign(sizes_.begin(), sizes_.begin() + split_axis_);
  counts_.push_back(DivideUp(sizes_[split_axis_], length_));
  for (int axis = 0; axis <= split_axis_; ++axis) {
    (Contains(reduced_, axis) ? steps_ : groups_) *= counts_[axis];
  }
}

void Tiling::Locate(int64_t group, int64_t step, Tile& tile) const {
  tile.first_element = tile.first_kept = tile.first_reduced = 0;
  int64_t kept_stride = inner_kept_, reduced_stride = inner_reduced_;
  for (int axis = split_axis_; axis >= 0; --axis) {
    const bool is_reduced = Contains(reduced_, axis);
    int64_t& index = is_reduced ? step : group;
    int64_t start = index;
    if (axis > 0) {  // This spares the common case, a single axis, any division.
      start %= counts_[axis];
      index /= counts_[axis];
    }
    if (axis == split_axis_) start *= length_;
    tile.start[axis] = start;
    tile.first_element += start * kept_stride * reduced_stride;
    int64_t& stride = is_reduced ? reduced_stride : kept_stride;
    (is_reduced ? tile.first_reduced : tile.first_kept) += start * stride;
    stride *= sizes_[axis];
  }
  tile.length = std::min(length_, sizes_[split_axis_] - tile.start[split_axis_]);
  tile.kept = inner_kept_;
  tile.reduced = inner_reduced_;
  (Contains(reduced_, split_axis_) ? tile.reduced : tile.kept) *= tile.length;
  tile.elements = tile.kept * tile.reduced;
}

Sizes Tiling::TileSizes() const {
  Sizes sizes(sizes_.begin() + split_axis_, sizes_.end());
  sizes[0] = length_;
  return sizes;
}

}  // namespace stillgraph::internal
