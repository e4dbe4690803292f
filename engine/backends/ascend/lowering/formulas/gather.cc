// Any Gather as one IndexSelect, which moves whole slices and takes no index out of range.
#include <vector>

#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"

namespace stillgraph::internal::ascend {
namespace {

using Axes = std::vector<int>;

Axes Joined(std::initializer_list<Axes> lists) {
  Axes all;
  for (const Axes& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Array Clamped(const Array& indices, int64_t size) {
  const Array wide = StockCast(indices, size > INT32_MAX ? DType::kI64 : indices.dtype);
  const Array position = Where(wide < 0, wide + size, wide);
  return Apply(Op::kMinimum, {Apply(Op::kMaximum, {position, wide.Like(0)}), wide.Like(size - 1)});
}

}  // namespace

Array GatherArray(const prim::Gather& gather, const Array& given, const Array& indices) {
  const int64_t size = given.sizes[gather.axis];
  if (size == 0) return given.Like(0);
  // This view of the table has the result's axes first, and the gathered axis last.
  const int rank = indices.rank();
  Array table =
      given.Arranged(Joined({{gather.source.begin(), gather.source.end()}, {gather.axis}}));
  // The result's axes fall into four groups: those along which only the table varies (before or
  // after the gathered axis), those along which both it and the index vary, and those along which
  // only the index does.
  Axes before, after, both, picked;
  for (int axis = 0; axis < rank; ++axis) {
    if (table.Repeats(axis)) {
      picked.push_back(axis);
      continue;
    }
    table.sizes[axis] = indices.sizes[axis];
    (!indices.Repeats(axis)              ? both
     : gather.source[axis] < gather.axis ? before
                                         : after)
        .push_back(axis);
  }
  const auto count = [&](const Axes& axes) { return indices.Arranged(axes).count(); };

  Array positions = Reshape(Clamped(indices.Arranged(Joined({both, picked})), size),
                            {count(both), count(picked)});
  if (!both.empty()) {
    const Array starts = Iota(*table.writer, count(both)).Arranged({0, -1}) * size;
    positions = StockCast(positions, DType::kI64) + starts;
  }
  const Array slices = Reshape(table.Arranged(Joined({before, both, {rank}, after})),
                               {count(before), count(both) * size, count(after)});

  const Axes order = Joined({before, both, picked, after});
  Axes back(rank);
  for (int i = 0; i < rank; ++i) back[order[i]] = i;
  return Reshape(TakeAlong(slices, positions), indices.Arranged(order).sizes).Arranged(back);
}

}  // namespace stillgraph::internal::ascend
