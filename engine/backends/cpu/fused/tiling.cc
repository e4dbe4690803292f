#include "stillgraph/engine/backends/cpu/fused/tiling.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"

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
    const bool is_chunked = is_reduced && limits.chunk > 0;
    if (is_chunked) length_ = std::min(length_, limits.chunk / inner_reduced_);
    if (length_ < size || split_axis_ == 0) break;
    // Only one position of the axis before would fit.
    if (reduced_ == 0 && limits.elements / (inner_kept_ * size) < 2) break;
    if (is_chunked && limits.chunk % (inner_reduced_ * size) != 0) break;
    const bool turns = Contains(reduced_, split_axis_ - 1) != is_reduced;
    if (turns && has_turned) break;
    has_turned |= turns;
    (is_reduced ? inner_reduced_ : inner_kept_) *= size;
  }
  int64_t unit = limits.multiple / std::gcd(limits.multiple, inner_kept_ * inner_reduced_);
  // A part of that multiple still makes whole vectors of the wider dtypes.
  while (reduced_ == 0 && unit > length_ && unit % 2 == 0) unit /= 2;
  const bool is_chunk = length_ * inner_reduced_ == limits.chunk;
  if (length_ < sizes_[split_axis_] && length_ >= unit && !is_chunk) length_ -= length_ % unit;
  last_cut_axis_ = split_axis_;
  if (split_axis_ + 1 < sizes_.size()) width_ = sizes_[split_axis_ + 1];
  CountTiles();
}

Tiling::Tiling(Sizes sizes, AxisSet reduced, const Box& box)
    : sizes_(std::move(sizes)),
      reduced_(reduced),
      split_axis_(box.axis),
      last_cut_axis_(box.axis + 1),
      length_(box.length),
      width_(box.width),
      inner_kept_(CountOf(absl::MakeConstSpan(sizes_).subspan(box.axis + 2))) {
  CountTiles();
}

void Tiling::CountTiles() {
  for (int axis = 0; axis <= last_cut_axis_; ++axis) {
    counts_.push_back(DivideUp(sizes_[axis], StepAlong(axis)));
    if (!Contains(reduced_, axis)) groups_ *= counts_.back();
  }
}

void Tiling::Locate(int64_t group, Tile& tile, int64_t first, int64_t end) const {
  tile.first_element = tile.first_kept = 0;
  tile.first_reduced = first;
  int64_t position = first == 0 ? 0 : first / inner_reduced_;
  int64_t kept_stride = inner_kept_, stride = inner_kept_ * inner_reduced_;
  for (int axis = last_cut_axis_; axis >= 0; --axis) {
    const bool is_reduced = Contains(reduced_, axis);
    int64_t& index = is_reduced ? position : group;
    const int64_t count = is_reduced ? sizes_[axis] : counts_[axis];
    int64_t start = std::exchange(index, 0);
    if (start >= count) {  // This spares the common case, a single axis, any division.
      index = start / count;
      start %= count;
    }
    if (!is_reduced) {
      start *= StepAlong(axis);
      tile.first_kept += start * kept_stride;
      kept_stride *= sizes_[axis];
    }
    tile.start[axis] = start;
    tile.first_element += start * stride;
    stride *= sizes_[axis];
  }
  tile.length = std::min(length_, sizes_[split_axis_] - tile.start[split_axis_]);
  tile.width = width_;
  tile.kept = inner_kept_;
  tile.reduced = inner_reduced_;
  if (last_cut_axis_ > split_axis_) {
    tile.width = std::min(width_, sizes_[last_cut_axis_] - tile.start[last_cut_axis_]);
    tile.kept *= tile.width;
  }
  if (Contains(reduced_, split_axis_)) {
    if (tile.length * inner_reduced_ > end - first) tile.length = (end - first) / inner_reduced_;
    tile.reduced *= tile.length;
  } else {
    tile.kept *= tile.length;
  }
  tile.elements = tile.kept * tile.reduced;
}

int64_t Tiling::RoundPart(int64_t length) const {
  constexpr int64_t kWholeVectors = 64;
  return RoundUp(
      length,
      inner_reduced_ * (Contains(reduced_, split_axis_) ? std::min(length_, kWholeVectors) : 1));
}

Sizes Tiling::TileSizes() const {
  Sizes sizes(sizes_.begin() + split_axis_, sizes_.end());
  sizes[0] = length_;
  if (sizes.size() > 1) sizes[1] = width_;
  return sizes;
}

}  // namespace stillgraph::internal
