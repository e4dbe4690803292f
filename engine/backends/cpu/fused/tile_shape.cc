#include "stillgraph/engine/backends/cpu/fused/tile_shape.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

class TileShaper {
 public:
  TileShaper(Sizes sizes, AxisSet reduced, absl::Span<TileAccess* const> accesses,
             const TileNeeds& needs)
      : sizes_(std::move(sizes)),
        last_(static_cast<int>(sizes_.size()) - 1),
        reduced_(reduced),
        accesses_(accesses),
        needs_(needs),
        limits_(needs.limits) {}

  Tiling Choose() && {
    if (needs_.in_order || last_ == 0) return Ranges();
    if (reduced_ == 0) return ForElements();
    if (Contains(reduced_, last_) != Contains(reduced_, last_ - 1) && IsTransposedInMemory()) {
      const bool by_rows = Contains(reduced_, last_);
      MoveAxis(last_ - !by_rows, last_ - by_rows);
    }
    return Contains(reduced_, last_) ? ForRows() : ForColumns();
  }

 private:
  Tiling Ranges() const { return {sizes_, reduced_, limits_}; }

  // Whether memory runs along the second last axis, wherever it runs along either of the last two.
  bool IsTransposedInMemory() const {
    bool any = false;
    for (const TileAccess* access : accesses_) {
      const int64_t outer = access->strides()[last_ - 1], inner = access->strides()[last_];
      if (outer == 0 || inner == 0) continue;
      if (std::abs(inner) <= std::abs(outer)) return false;
      any = true;
    }
    return any;
  }

  // The axes that it passes must be kept ones.
  void MoveAxis(int from, int to) {
    const auto move = [&](Sizes& list) {
      const int64_t entry = list[from];
      list.erase(list.begin() + from);
      list.insert(list.begin() + to, entry);
    };
    move(sizes_);
    for (TileAccess* access : accesses_) move(access->strides());
    if (Contains(reduced_, from)) reduced_ ^= (AxisSet{1} << from) ^ (AxisSet{1} << to);
  }

  // The first of the run of kept axes that `axis` follows.
  int RunBefore(int axis) const { return std::bit_width(reduced_ & AllAxes(axis)); }

  // Boxes that have `length` positions of the axis `lead`, and as much of the last other axes as
  // then fits.
  Tiling Boxes(int lead, int64_t length) {
    const int first = RunBefore(lead);
    MoveAxis(lead, first);
    const int64_t most = std::clamp<int64_t>(limits_.elements / length, 1, limits_.kept);
    int cut = last_;
    int64_t inner = 1;
    while (cut > first + 1 && sizes_[cut] <= most / inner / 2) inner *= sizes_[cut--];
    MoveAxis(first, cut - 1);
    const int64_t multiple = most >= 4 * kMaxVectorBytes ? kMaxVectorBytes : kMaxVectorBytes / 2;
    const int64_t unit = multiple / std::gcd(multiple, inner);
    int64_t width = std::min(sizes_[cut], most / inner);
    if (width < sizes_[cut] && width >= unit) width -= width % unit;
    return {sizes_, reduced_, Tiling::Box{cut - 1, length, width}};
  }

  // If ranges would use only a part of each cache line of an access, gives an axis that leads
  // through the rest of the line. Otherwise -1.
  int AxisThroughLine(const TileAccess& access, const Tiling& ranges) const {
    const Sizes tile = ranges.TileSizes();
    const int split = ranges.split_axis();
    int64_t run = 1;  // How many neighbouring elements a tile uses.
    for (int axis = last_; axis >= 0 && run * access.width() < kCacheLine; --axis) {
      const int64_t stride = std::abs(access.strides()[axis]);
      if (stride == 0 || stride > run) continue;
      const int64_t extent = axis < split ? 1 : tile[axis - split];
      run = std::max(run, stride * extent);
      if (extent < sizes_[axis] && run * access.width() < kCacheLine) return axis;
    }
    return -1;
  }

  // Whether copying the rows of a tile side by side would cost more than a tile for each row.
  bool RowsAreBestAlone() const {
    constexpr int64_t kTileCostInBytes = 4096;
    int64_t widths = 0;
    for (const TileAccess* access : accesses_) {
      const int64_t outer = access->strides()[last_ - 1], inner = access->strides()[last_];
      // A broadcast row is copied only once.
      if (outer != 0 && outer != inner * sizes_[last_]) widths += access->width();
    }
    return sizes_[last_] >= limits_.elements || sizes_[last_] * widths >= kTileCostInBytes;
  }

  Tiling ForElements() {
    if (needs_.unbuffered_elements > 0 && RowsAreBestAlone())
      limits_.elements = std::min(sizes_[last_], needs_.unbuffered_elements);
    Tiling ranges = Ranges();
    for (const TileAccess* access : accesses_) {
      // Memory that is read again for each row, as a column's factor is, stays in the cache.
      if (access->strides()[last_] == 0) continue;
      if (const int lead = AxisThroughLine(*access, ranges); lead >= 0 && lead < last_) {
        const auto side = static_cast<uint64_t>(std::sqrt(limits_.elements));
        return Boxes(lead, std::min<int64_t>(sizes_[lead], std::bit_floor(side)));
      }
    }
    return ranges;
  }

  Tiling ForRows() {
    constexpr int64_t kMinRows = 16;
    const int first = RunBefore(last_);
    const int64_t rows = CountOf(absl::MakeConstSpan(sizes_).subspan(first, last_ - first));
    const int64_t length = sizes_[last_];
    if (length >= needs_.short_row || std::min(rows, limits_.elements / length) < kMinRows)
      return Ranges();
    return Boxes(last_, length);
  }

  Tiling ForColumns() {
    const int lead = std::bit_width(reduced_) - 1;
    const int64_t rows = sizes_[lead];
    const int64_t columns = CountOf(absl::MakeConstSpan(sizes_).subspan(lead + 1));
    // Many small matrices go in one tile.
    constexpr int64_t kMinTogether = 4;
    const bool is_small =
        rows * columns <= limits_.elements / kMinTogether && columns <= limits_.kept / kMinTogether;
    if (is_small && RunBefore(lead) < lead && rows * kMaxVectorBytes <= limits_.elements)
      return Boxes(lead, rows);
    if (needs_.unbuffered_elements > 0 && lead + 1 == last_ && accesses_[0]->strides()[last_] == 1)
      limits_.elements = std::max(limits_.elements, needs_.unbuffered_elements);
    // A range would be a part of one row, and so would visit each accumulator for a single term.
    if (const int64_t length = std::min(rows, limits_.elements / limits_.kept);
        columns > limits_.kept && length > 1) {
      return Boxes(lead, length);
    }
    return Ranges();
  }

  Sizes sizes_;
  const int last_;
  AxisSet reduced_;
  absl::Span<TileAccess* const> accesses_;
  const TileNeeds& needs_;
  Tiling::Limits limits_;
};

}  // namespace

Tiling ChooseTiling(Sizes sizes, AxisSet reduced, absl::Span<TileAccess* const> accesses,
                    const TileNeeds& needs) {
  return TileShaper(std::move(sizes), reduced, accesses, needs).Choose();
}

}  // namespace stillgraph::internal
