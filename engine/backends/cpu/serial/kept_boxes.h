// The boxes that non-maximum suppression has kept so far in one row.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/backends/cpu/kernels/sampling_kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

class KeptBoxes {
 public:
  static int64_t BytesFor(int64_t boxes) {
    return CappedProduct(DivideUp(boxes, BoxGroup::kSize) + CellsFor(boxes), sizeof(BoxGroup));
  }

  KeptBoxes(OverlapKernel overlaps, std::byte* memory, float threshold, int64_t most,
            Interruption& interruption)
      : overlaps_(overlaps), threshold_(threshold), most_(most), interruption_(interruption) {
    cells_[0] = {reinterpret_cast<BoxGroup*>(memory), 0};
  }

  // Given all that will be offered, it files the kept ones by where they begin on the first axis,
  // so that a box meets only those near it. Detectors shift each class to a range of its own.
  void Expect(int64_t count, absl::FunctionRef<Box(int64_t)> box_at) {
    const int64_t cells = CellsFor(std::min(count, most_));
    if (cells == 1) return;
    float lowest = INFINITY, highest = -INFINITY;
    for (int64_t i = 0; i < count; ++i) {
      const float low = box_at(i).low[0];
      if (!std::isfinite(low)) continue;
      lowest = std::min(lowest, low);
      highest = std::max(highest, low);
    }
    if (!(lowest < highest)) return;
    origin_ = lowest;
    scale_ = static_cast<double>(cells) / (highest - origin_);
    last_cell_ = cells - 1;
    std::array<int64_t, kMaxCells> sizes = {};
    for (int64_t i = 0; i < count; ++i) ++sizes[CellAt(box_at(i).low[0])];
    for (int64_t i = 1; i < cells; ++i)
      cells_[i] = {cells_[i - 1].groups + DivideUp(sizes[i - 1], BoxGroup::kSize), 0};
  }

  bool wants_more() const { return count_ < most_ && !interruption_.happened(); }

  // Returns whether it keeps the box.
  bool Offer(const Box& box) {
    if (compared_ >= kElementsBetweenPolls && !interruption_.Poll()) compared_ = 0;
    const int64_t first = CellAt(box.low[0]), last = CellAt(box.high[0]);
    for (int64_t i = std::max<int64_t>(first - reach_, 0); i <= last; ++i) {
      const auto [groups, count] = cells_[i];
      compared_ += count + BoxGroup::kSize;
      if (overlaps_(groups, DivideUp(count, BoxGroup::kSize), box, threshold_)) return false;
    }
    reach_ = std::max(reach_, last - first);
    ++count_;
    Cell& cell = cells_[first];
    BoxGroup& group = cell.groups[cell.count / BoxGroup::kSize];
    const int64_t lane = cell.count++ % BoxGroup::kSize;
    if (lane == 0) group = {};
    for (const int axis : {0, 1}) {
      group.low[axis][lane] = box.low[axis];
      group.high[axis][lane] = box.high[axis];
    }
    return true;
  }

 private:
  static constexpr int64_t kMaxCells = 256;

  struct Cell {
    BoxGroup* groups;
    int64_t count;
  };

  // Enough boxes in each to fill a few vectors.
  static int64_t CellsFor(int64_t boxes) { return std::clamp<int64_t>(boxes / 128, 1, kMaxCells); }

  int64_t CellAt(float position) const {
    const double cell = (position - origin_) * scale_;
    return cell > 0 ? static_cast<int64_t>(std::min(cell, static_cast<double>(last_cell_))) : 0;
  }

  const OverlapKernel overlaps_;
  const float threshold_;
  const int64_t most_;
  Interruption& interruption_;
  std::array<Cell, kMaxCells> cells_;  // NOLINT(*-member-init): a short row uses only the first.
  double origin_ = 0, scale_ = 0;
  int64_t last_cell_ = 0;
  int64_t reach_ = 0;  // The most cells by which a kept box runs beyond its own.
  int64_t count_ = 0, compared_ = 0;
};

}  // namespace stillgraph::internal
