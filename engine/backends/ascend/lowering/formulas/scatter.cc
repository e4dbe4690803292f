// CANN's scatters promise no order among equal indices. So the updates are sorted by their index,
// and each element of the result reads its own run of them.
#include <algorithm>

#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"

namespace stillgraph::internal::ascend {
namespace {

using enum DType;

// All are i64 [1, length, 1].
struct Runs {
  // For the updates in sorted order: the target of each, and its original position.
  Array targets, order;
  Array begin, end;  // For each target, the range of its updates in that order.
};

Runs FindRuns(const Array& indices, int64_t size) {
  const Sorted sorted = SortRows(Where(indices < 0, indices + size, indices).Arranged({-1, 0}));
  const Array all = Iota(*indices.writer, size).Arranged({-1, 0});
  const auto column = [](const Array& row) { return row.Arranged({0, 1, -1}); };
  return {column(sorted.values), column(sorted.positions),
          column(SearchRows(sorted.values, all, /*right=*/false, kI64)),
          column(SearchRows(sorted.values, all, /*right=*/true, kI64))};
}

// Leaves each run's extreme in its last place. Each round doubles how far back a term reaches.
Array RunningExtremes(MapFn fn, Array terms, const Array& targets) {
  for (int64_t reach = 1, count = terms.sizes[1]; reach < count; reach *= 2) {
    const auto earlier = [&](const Array& x) { return x.Slice(1, 0, count - reach); };
    const auto later = [&](const Array& x) { return x.Slice(1, reach, count - reach); };
    const Array merged = Where(earlier(targets) == later(targets),
                               MapArrays(fn, {earlier(terms), later(terms)}), later(terms));
    terms = Concat({terms.Slice(1, 0, reach), merged}, 1);
  }
  return terms;
}

Array AddIntegers(const Array& base, const Array& terms, const Runs& runs) {
  const Array sums = ScanAlong(Op::kCumsum, Widened(terms), kI64);
  const Array totals = Concat({sums.Like(0).BroadcastTo(sums.Slice(1, 0, 1).sizes), sums}, 1);
  const Array added = TakeAlong(totals, runs.end) - TakeAlong(totals, runs.begin);
  return CastArray(StockCast(Widened(base), kI64) + added, base.dtype);
}

// Floats must be added in order. Each round takes the next few of every run, so the longest run
// decides how many there are. Only in f64 does a running sum keep that order for more than one.
Array AddFloats(const Array& base, const Array& terms, const Runs& runs) {
  const int64_t outer = base.sizes[0], size = base.sizes[1], inner = base.sizes[2];
  // One round of operator calls costs about as much as processing this many elements.
  constexpr int64_t kWorthARound = 1 << 16;
  const int64_t count = terms.sizes[1];
  const int64_t width =
      base.dtype == kF64
          ? std::clamp<int64_t>(std::max(count / size, kWorthARound / base.count()), 1, count)
          : 1;
  const Array steps = Iota(*base.writer, width).Arranged({-1, -1, 0});
  const Array longest = ExtremeAlong(Op::kAmax, runs.end - runs.begin);
  const Array totals = Copied(base), next = Copied(runs.begin + steps);
  base.writer->Repeat(FloorQuotient(longest + (width - 1), width), [&] {
    const Array is_due = next < runs.end;
    const Array taken =
        Reshape(TakeAlong(terms, Where(is_due, next, 0)), {outer, size, width, inner});
    // Adding -0 changes nothing.
    const Array due =
        Reshape(Where(is_due.Arranged({0, 1, 2, -1}), taken, -0.0), {outer * size, width, inner});
    const Array so_far = *totals.ViewAs({outer * size, 1, inner});
    CopyInto(
        so_far,
        width == 1
            ? so_far + due
            : CumulativeArray({.multiplies = false}, Concat({so_far, due}, 1)).Slice(1, width, 1));
    CopyInto(next, next + width);
  });
  return totals;
}

// Floats must be multiplied in order, so this takes one round for each update of the most repeated
// index.
Array MultiplyInOrder(const Array& base, const Array& terms, const Runs& runs) {
  const Array products = Copied(base), next = Copied(runs.begin);
  base.writer->Repeat(ExtremeAlong(Op::kAmax, runs.end - runs.begin), [&] {
    const Array is_due = next < runs.end;
    const Array taken = TakeAlong(terms, Where(is_due, next, 0));
    CopyInto(products, Where(is_due, MapArrays(MapFn::kMultiply, {products, taken}), products));
    CopyInto(next, next + 1);
  });
  return products;
}

}  // namespace

Array ScatterArray(ScatterFn fn, const Array& base, const Array& indices, const Array& updates) {
  if (updates.count() == 0) return base;
  const Runs runs = FindRuns(indices, base.sizes[1]);
  const Array is_hit = runs.end > runs.begin, last = Where(is_hit, runs.end - 1, 0);
  if (fn == ScatterFn::kReplace) {
    return Where(is_hit, TakeAlong(updates, TakeAlong(runs.order, last)), base);
  }
  const Array terms = StockCast(TakeAlong(updates, runs.order), base.dtype);
  if (fn == ScatterFn::kAdd) {
    return IsFloat(base.dtype) ? AddFloats(base, terms, runs) : AddIntegers(base, terms, runs);
  }
  if (fn == ScatterFn::kMultiply) return MultiplyInOrder(base, terms, runs);
  const MapFn extreme = fn == ScatterFn::kMin ? MapFn::kMinimum : MapFn::kMaximum;
  const Array best = TakeAlong(RunningExtremes(extreme, terms, runs.targets), last);
  return Where(is_hit, MapArrays(extreme, {base, best}), base);
}

}  // namespace stillgraph::internal::ascend
