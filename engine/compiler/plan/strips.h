// Finds the chains of stencils that can run a strip of rows at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "stillgraph/engine/compiler/plan/plan.h"

namespace stillgraph::internal {

// No strip needs rows that are further than this from its own. An image of no more rows is not
// worth cutting.
inline constexpr int64_t kMaxHalo = 128;

// Rows from `begin` up to `end`.
struct RowRange {
  bool empty() const { return begin >= end; }
  int64_t size() const { return empty() ? 0 : end - begin; }
  RowRange Within(const RowRange& other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  // Grows to the smallest range that has the other too.
  void Cover(const RowRange& other) {
    if (other.empty()) return;
    *this = empty() ? other : RowRange{std::min(begin, other.begin), std::max(end, other.end)};
  }

  int64_t begin = 0, end = 0;
};

// The rows of its buffer that an access touches at position 0 of `axis`, or in all if that is -1.
template <class SizeOf>
RowRange RowsTouched(const Shape& shape, const Access& access, int axis, int64_t pitch,
                     SizeOf& size_of) {
  int64_t low = size_of(access.offset), high = low;
  for (int other = 0; other < shape.size(); ++other) {
    const int64_t size = size_of(shape[other]);
    if (size == 0 || pitch == 0) return {};
    const int64_t reach =
        other == axis || size == 1 ? 0 : (size - 1) * size_of(access.strides[other]);
    (reach < 0 ? low : high) += reach;
  }
  return {low / pitch, high / pitch + 1};
}

// Gives the groups as steps, with each such chain made a RowLoop that has `strips`. The buffers
// between its regions become local.
std::vector<PlanStep> GatherStrips(const Program& program, std::vector<FusionGroup> groups,
                                   std::vector<Buffer>& buffers);

}  // namespace stillgraph::internal
