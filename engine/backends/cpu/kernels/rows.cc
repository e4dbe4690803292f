// The vector loops of the row-wise composites. They add as a Reduce does.
#include <algorithm>
#include <cmath>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/rows.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/activations-inl.h"
#include "stillgraph/engine/backends/cpu/kernels/sum_lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());

constexpr int kGroup = 4;  // Working on this many vectors at a time hides the latency of each step.

HWY_INLINE void Store(V x, int64_t lanes, float* to) {
  lanes == kLanes ? hn::StoreU(x, D(), to) : hn::StoreN(x, D(), to, lanes);
}

HWY_INLINE V FirstLanes(V x, int64_t lanes) {
  return lanes == kLanes ? x : hn::IfThenElseZero(hn::FirstN(D(), lanes), x);
}

void Largest(const Rows& given, float* maxima) {
  const Rows rows = given;
  const auto larger = [](V x, V y) HWY_ATTR { return hn::Max(x, y); };
  int64_t r = 0;
  // Only short rows come this many at a time. They share the work of reducing across a vector.
  for (; r + kLanes <= rows.rows && rows.length >= kLanes; r += kLanes) {
    const V most = ExtremeOfEach(rows.x + r * rows.length, rows.length, larger);
    hn::StoreU(larger(hn::LoadU(D(), maxima + r), most), D(), maxima + r);
  }
  for (; r < rows.rows; ++r) {
    const float* const x = rows.x + r * rows.length;
    Vectors<V, kGroup> most;
    most.fill(hn::Set(D(), maxima[r]));
    ForEachVector<kGroup, kLanes>(rows.length, [&](int k, int64_t i, int64_t lanes) HWY_ATTR {
      most[k] = hn::Max(most[k], lanes == kLanes ? hn::LoadU(D(), x + i)
                                                 : hn::LoadNOr(most[k], D(), x + i, lanes));
    });
    maxima[r] = hn::ReduceMax(D(), hn::Max(hn::Max(most[0], most[1]), hn::Max(most[2], most[3])));
  }
}

template <size_t kCount>
HWY_INLINE Vectors<V, kCount> Exp(Vectors<V, kCount> xs) {
#if HWY_TARGET == HWY_EMU128
  for (V& x : xs) {  // ExpLanes needs a fused multiply-add.
    for (size_t i = 0; i < kLanes; ++i)
      x = hn::InsertLane(x, i, static_cast<float>(std::exp(double{hn::ExtractLane(x, i)})));
  }
  return xs;
#else
  // The shift is the maximum, unless the row has a NaN, which then spreads to all of it.
  return ExpLanes<V, kCount, /*kMayOverflow=*/false>(xs);
#endif
}

template <bool kCountsTies>
void SumExponentials(const Rows& given, const float* shifts, double* totals, int64_t* ties) {
  const Rows rows = given;
  const int64_t grouped = rows.length / (kGroup * kLanes) * (kGroup * kLanes);
  // Memory would stand idle during this pass, so it fetches the next rows and their result.
  const auto prefetch = [&](int64_t at, int vectors) HWY_ATTR {
    const int64_t group_bytes = rows.rows * rows.length * sizeof(float);
    PrefetchAhead(rows.x + at, vectors * sizeof(V), group_bytes);
    PrefetchAhead(rows.result + at, vectors * sizeof(V), kCountsTies ? 0 : kPrefetchDistance);
  };
  for (int64_t r = 0; r < rows.rows; ++r) {
    const int64_t first = r * rows.length;
    const V shift = hn::Set(D(), shifts[r]);
    LaneSums sums;
    int64_t count = 0;
    const auto take = [&](int k, int64_t at, int64_t lanes, V shifted, V weights) HWY_ATTR {
      if constexpr (kCountsTies) {
        const auto is_tie = hn::Eq(shifted, hn::Zero(D()));
        count += hn::CountTrue(D(), is_tie) - (kLanes - lanes);
        sums.Add(k, hn::IfThenZeroElse(is_tie, weights));
      } else {
        Store(weights, lanes, rows.result + at);
        sums.Add(k, FirstLanes(weights, lanes));
      }
    };
    for (int64_t at = first; at < first + grouped; at += kGroup * kLanes) {
      prefetch(at, kGroup);
      Vectors<V, kGroup> group;
      for (int k = 0; k < kGroup; ++k)
        group[k] = hn::Sub(hn::LoadU(D(), rows.x + at + k * kLanes), shift);
      const Vectors<V, kGroup> weights = Exp(group);
#pragma GCC unroll 4
      for (int k = 0; k < kGroup; ++k) take(k, at + k * kLanes, kLanes, group[k], weights[k]);
    }
#pragma GCC unroll 4
    for (int k = 0; k < kGroup; ++k) {
      const int64_t done = grouped + k * kLanes, lanes = std::min(kLanes, rows.length - done);
      if (lanes <= 0) break;
      prefetch(first + done, 1);
      // A missing lane is zero. If it were shifted it could underflow, which is slow on some
      // processors.
      const V x = FirstLanes(hn::Sub(hn::LoadN(D(), rows.x + first + done, lanes), shift), lanes);
      take(k, first + done, lanes, x, Exp<1>({x})[0]);
    }
    totals[r] += sums.Fold();
    if constexpr (kCountsTies) ties[r] += count;
  }
}

void Exponentials(const Rows& rows, const float* shifts, double* totals) {
  SumExponentials<false>(rows, shifts, totals, nullptr);
}

void Squares(const Rows& rows, const float* shifts, double* totals) {
  for (int64_t r = 0; r < rows.rows; ++r) {
    const float* const x = rows.x + r * rows.length;
    const V shift = hn::Set(D(), shifts[r]);
    LaneSums sums;
    ForEachVector<kSumLanes / kLanes, kLanes>(
        rows.length, [&](int k, int64_t i, int64_t lanes) HWY_ATTR {
          const V distance = hn::Sub(LoadWidened(D(), x + i, lanes), shift);
          sums.Add(k, FirstLanes(hn::Mul(distance, distance), lanes));
        });
    totals[r] += sums.Fold();
  }
}

template <MapFn kFn>
void Finish(const Rows& given, const float* shifts, const float* numbers) {
  const Rows rows = given;
  for (int64_t r = 0; r < rows.rows; ++r) {
    const V shift = hn::Set(D(), shifts[r]), number = hn::Set(D(), numbers[r]);
    ForEachVector<2, kLanes>(rows.length, [&](int, int64_t i, int64_t lanes) HWY_ATTR {
      const int64_t at = r * rows.length + i;
      const V x = hn::Sub(LoadWidened(D(), rows.x + at, lanes), shift);
      Store(kFn == MapFn::kMultiply ? hn::Mul(x, number)
            : kFn == MapFn::kDivide ? DivideFloats(x, number)
                                    : hn::Sub(x, number),
            lanes, rows.result + at);
    });
  }
}

RowKernels Find() {
  using enum MapFn;
  return {Largest,           Exponentials,    SumExponentials<true>, Squares,
          Finish<kMultiply>, Finish<kDivide>, Finish<kSubtract>};
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

RowKernels FindRowKernels() { return HWY_DYNAMIC_DISPATCH(Find)(); }

}  // namespace stillgraph::internal
#endif
