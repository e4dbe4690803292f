// Reduce and Cumulative. Extremes and their positions are those of integer keys, since CANN does
// not say how it treats NaN and ties.
#include <algorithm>
#include <bit>
#include <cmath>

#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal::ascend {
namespace {

using enum DType;
using enum ReduceFn;

// As [outer, reduced, inner]. Kept axes between reduced ones move to the front.
Array AroundReduced(const Array& x, AxisSet reduced) {
  absl::InlinedVector<int, 6> groups[3], order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    groups[Contains(reduced, axis) ? 1 : axis < std::bit_width(reduced) ? 0 : 2].push_back(axis);
  }
  Sizes sizes;
  for (const auto& group : groups) {
    order.insert(order.end(), group.begin(), group.end());
    sizes.push_back(x.Arranged(group).count());
  }
  return Reshape(x.Arranged(order), sizes);
}

Array OfNothing(ReduceFn fn, const Array& x) {
  if (fn == kMin) return x.Like(INFINITY);
  if (fn == kMax) return x.Like(x.dtype == kBool ? 0 : -INFINITY);
  if (fn == kArgMin || fn == kArgMax) return x.writer->Number(0, kI64);
  return x.writer->Number(fn == kProduct ? 1 : 0, TotalDType(x.dtype));
}

Array Sum(const Array& x) {
  // Adding +0 makes a sum of nothing but -0 come out as +0, as the reference's does.
  if (IsFloat(x.dtype)) return SumAlong(x, kF64) + 0.0;
  const bool is_taken = OperatorOf(Op::kReduceSum).Takes(x.dtype);
  return SumAlong(is_taken ? x : Widened(x), kI64).Reinterpreted(TotalDType(x.dtype));
}

// Each round multiplies one half by the other.
Array Product(Array x) {
  while (x.sizes[1] > 1) {
    const int64_t half = x.sizes[1] / 2;
    const Array pairs = MapArrays(MapFn::kMultiply, {x.Slice(1, 0, half), x.Slice(1, half, half)});
    x = x.sizes[1] % 2 == 0 ? pairs : Concat({pairs, x.Slice(1, 2 * half, 1)}, 1);
  }
  return x;
}

Array M2(const Array& x) {
  const Array wide = StockCast(x, kF64), distance = wide - SumAlong(wide, kF64) / x.sizes[1];
  return SumAlong(distance * distance, kF64);
}

// Wrapping products may be taken in any order. Each round doubles how far back a term reaches.
Array RunningIntegerProducts(Array x) {
  for (int64_t reach = 1, n = x.sizes[1]; reach < n; reach *= 2) {
    x = Concat({x.Slice(1, 0, reach), x.Slice(1, reach, n - reach) * x.Slice(1, 0, n - reach)}, 1);
  }
  return x;
}

// The operator may start from +0, which would spoil a run of -0 at the start.
Array RunningFloatSums(const Array& x) {
  const Array is_other = Bits(x) != Bits(x.Like(-0.0));
  const Array others = ScanAlong(Op::kCumsum, Bits(is_other), kI64);
  return Where(others > 0, ScanAlong(Op::kCumsum, x, kF64), -0.0);
}

}  // namespace

Array FirstTrueAlong(const Array& mask) {
  const auto positions = [&](int64_t count) {
    return Iota(*mask.writer, count).Arranged({-1, 0, -1});
  };
  const int64_t outer = mask.sizes[0], length = mask.sizes[1], inner = mask.sizes[2];
  // Within a block a position is one byte, which spares a long mask an i64 for each element.
  constexpr int64_t kBlock = 128;
  if (length < kBlock * kBlock)
    return ExtremeAlong(Op::kAmin, Where(mask, positions(length), INT64_MAX));
  const int64_t blocks = DivideUp(length, kBlock);
  const Array padding = mask.Like(false).BroadcastTo({outer, blocks * kBlock - length, inner});
  const Array whole = padding.count() == 0 ? mask : Concat({mask, padding}, 1);
  const Array places = Where(Reshape(whole, {outer * blocks, kBlock, inner}),
                             positions(kBlock).Reinterpreted(kU8), kBlock);
  const Array first = Reshape(ExtremeAlong(Op::kAmin, places), {outer, blocks, inner});
  return ExtremeAlong(
      Op::kAmin,
      Where(first < kBlock, positions(blocks) * kBlock + StockCast(first, kI64), INT64_MAX));
}

Array ReduceArray(const prim::Reduce& reduce, const Array& input) {
  const Array x = AroundReduced(input, reduce.axes);
  const ReduceFn fn = reduce.fn;
  if (x.count() == 0) return OfNothing(fn, x).BroadcastTo({x.sizes[0], 1, x.sizes[2]});
  if (fn == kSum) return Sum(x);
  if (fn == kProduct) return Product(x);
  if (fn == kM2) return M2(x);
  const bool is_least = fn == kMin || fn == kArgMin, is_position = fn == kArgMin || fn == kArgMax;
  const Array keys = Keys(x, {.zeros_tie = is_position, .nan_is_least = is_least});
  const Array best = ExtremeAlong(is_least ? Op::kAmin : Op::kAmax, keys);
  if (!is_position) return FromKeys(best, x.dtype);
  return FirstTrueAlong(is_least ? keys <= best : keys >= best);
}

Array CumulativeArray(const prim::Cumulative& scan, const Array& x) {
  if (!IsFloat(x.dtype)) {
    return (scan.multiplies ? RunningIntegerProducts(Bits(x))
                            : ScanAlong(Op::kCumsum, Bits(x), kI64))
        .Reinterpreted(x.dtype);
  }
  return StockCast(
      scan.multiplies ? ScanAlong(Op::kCumprod, StockCast(x, kF64), kF64) : RunningFloatSums(x),
      x.dtype);
}

}  // namespace stillgraph::internal::ascend
