// The vector loops of the row-wise composites. Sums are kept in f64, as those of a Reduce are.
#include <algorithm>
#include <cmath>
#include <limits>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/rows.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/activations-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());

using Wide = hn::ScalableTag<double>;
constexpr int kGroup = 4;  // Working on this many vectors at a time hides the latency of each step.

// The sum of vectors of f32, or of a function of their widened halves.
class Total {
 public:
  HWY_INLINE Total() { sums_.fill(hn::Zero(Wide())); }

  HWY_INLINE void Add(int k, V x, const auto& term) {
    sums_[k % 2 * 2] = hn::Add(sums_[k % 2 * 2], term(hn::PromoteLowerTo(Wide(), x), 0));
    sums_[k % 2 * 2 + 1] =
        hn::Add(sums_[k % 2 * 2 + 1], term(hn::PromoteUpperTo(Wide(), x), kLanes / 2));
  }
  HWY_INLINE void Add(int k, V x) {
    Add(k, x, [](hn::Vec<Wide> half, int64_t) HWY_ATTR { return half; });
  }
  HWY_INLINE double value() const {
    return hn::ReduceSum(Wide(), hn::Add(hn::Add(sums_[0], sums_[1]), hn::Add(sums_[2], sums_[3])));
  }

 private:
  Vectors<hn::Vec<Wide>, 4> sums_;
};

// Calls `visit(k, position, vector, lanes)`, with k going round the group. Missing lanes are
// `fill`.
HWY_INLINE void ForEachVector(const float* x, int64_t count, float fill, const auto& visit) {
  int64_t i = 0;
  for (; i + kGroup * kLanes <= count; i += kGroup * kLanes) {
#pragma GCC unroll 4
    for (int k = 0; k < kGroup; ++k)
      visit(k, i + k * kLanes, hn::LoadU(D(), x + i + k * kLanes), kLanes);
  }
  for (; i + kLanes <= count; i += kLanes) visit(0, i, hn::LoadU(D(), x + i), kLanes);
  if (i < count) visit(1, i, hn::LoadNOr(hn::Set(D(), fill), D(), x + i, count - i), count - i);
}

HWY_INLINE void Store(V x, int64_t lanes, float* to) {
  lanes == kLanes ? hn::StoreU(x, D(), to) : hn::StoreN(x, D(), to, lanes);
}

constexpr float kLowest = -std::numeric_limits<float>::infinity();

float Largest(const float* x, int64_t count) {
  Vectors<V, kGroup> most;
  most.fill(hn::Set(D(), kLowest));
  ForEachVector(x, count, kLowest,
                [&](int k, int64_t, V v, int64_t) HWY_ATTR { most[k] = hn::Max(most[k], v); });
  return hn::ReduceMax(D(), hn::Max(hn::Max(most[0], most[1]), hn::Max(most[2], most[3])));
}

double Exponentials(const float* x, int64_t count, float shift, float* result) {
#if HWY_TARGET == HWY_EMU128
  double total = 0;  // ExpLanes needs a fused multiply-add.
  for (int64_t i = 0; i < count; ++i) total += result[i] = std::exp(x[i] - shift);
  return total;
#else
  Total total;
  int64_t i = 0;
  for (; i + kGroup * kLanes <= count; i += kGroup * kLanes) {
    Vectors<V, kGroup> group;
    for (int k = 0; k < kGroup; ++k)
      group[k] = hn::Sub(hn::LoadU(D(), x + i + k * kLanes), hn::Set(D(), shift));
    group = ExpLanes(group);
    for (int k = 0; k < kGroup; ++k) {
      hn::StoreU(group[k], D(), result + i + k * kLanes);
      total.Add(k, group[k]);
    }
  }
  for (; i < count; i += kLanes) {
    const int64_t lanes = std::min(kLanes, count - i);
    const V shifted = hn::Sub(hn::LoadN(D(), x + i, lanes), hn::Set(D(), shift));
    const V weights = ExpLanes(Vectors<V, 1>{shifted})[0];
    Store(weights, lanes, result + i);
    total.Add(0, hn::IfThenElseZero(hn::FirstN(D(), lanes), weights));
  }
  return total.value();
#endif
}

double Sum(const float* x, int64_t count) {
  Total total;
  ForEachVector(x, count, 0, [&](int k, int64_t, V v, int64_t) HWY_ATTR { total.Add(k, v); });
  return total.value();
}

double Squares(double centre, const float* x, int64_t count) {
  Total total;
  ForEachVector(x, count, 0, [&](int k, int64_t, V v, int64_t lanes) HWY_ATTR {
    total.Add(k, v, [&](hn::Vec<Wide> half, int64_t first) HWY_ATTR {
      auto distance = hn::Sub(half, hn::Set(Wide(), centre));
      if (lanes < kLanes)
        distance =
            hn::IfThenElseZero(hn::FirstN(Wide(), std::max<int64_t>(lanes - first, 0)), distance);
      return hn::Mul(distance, distance);
    });
  });
  return total.value();
}

double RoundedSquares(double centre, const float* x, int64_t count) {
  const auto rounded = static_cast<float>(centre);
  Total total;
  ForEachVector(x, count, rounded, [&](int k, int64_t, V v, int64_t) HWY_ATTR {
    const V distance = hn::Sub(v, hn::Set(D(), rounded));
    total.Add(k, hn::Mul(distance, distance));
  });
  return total.value();
}

template <bool kDivides>
void Scale(const float* x, int64_t count, float shift, float number, float* result) {
  ForEachVector(x, count, 0, [&](int, int64_t i, V v, int64_t lanes) HWY_ATTR {
    const V shifted = hn::Sub(v, hn::Set(D(), shift)), by = hn::Set(D(), number);
    Store(kDivides ? hn::Div(shifted, by) : hn::Mul(shifted, by), lanes, result + i);
  });
}

RowKernels Find() {
  return {Largest, Exponentials, Sum, Squares, RoundedSquares, Scale<false>, Scale<true>};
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
