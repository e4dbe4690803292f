// The lanes of sum_order.h, held in vectors of any length. Included once for each target.
#if defined(STILLGRAPH_SUM_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILLGRAPH_SUM_LANES_INL_H
#undef STILLGRAPH_SUM_LANES_INL_H
#else
#define STILLGRAPH_SUM_LANES_INL_H
#endif

#include <algorithm>
#include <cstdint>

#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/sum_order.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {

// Calls `visit(k, position, lanes)` for each vector of a row, with k cycling from 0 to
// kVectors - 1. Only the last vector may have fewer than kLanes lanes.
template <int kVectors, int64_t kLanes, class Visitor>
HWY_INLINE void ForEachVector(int64_t length, const Visitor& visit) {
  int64_t i = 0;
  for (; i + kVectors * kLanes <= length; i += kVectors * kLanes) {
#pragma GCC unroll 8
    for (int k = 0; k < kVectors; ++k) [[clang::always_inline]]
      visit(k, i + k * kLanes, kLanes);
  }
#pragma GCC unroll 8
  for (int k = 0; k < kVectors; ++k, i += kLanes) {
    if (i < length) [[clang::always_inline]]
      visit(k, i, std::min(kLanes, length - i));
  }
}

class LaneSums {
 public:
  using D = hn::ScalableTag<double>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());
  static constexpr int kVectors = kSumLanes / kLanes;

  HWY_INLINE LaneSums() { sums_.fill(hn::Zero(D())); }

  // These take the kth vector of a chunk. A lane past its end must be zero.
  HWY_INLINE void Add(int k, V terms) { sums_[k % kVectors] = hn::Add(sums_[k % kVectors], terms); }
  HWY_INLINE void Add(int k, hn::Vec<hn::ScalableTag<float>> terms) {
    Add(2 * k, hn::PromoteLowerTo(D(), terms));
    Add(2 * k + 1, hn::PromoteUpperTo(D(), terms));
  }
  HWY_INLINE void AddSquares(int k, V roots) { sums_[k] = hn::MulAdd(roots, roots, sums_[k]); }

  HWY_INLINE double Fold() { return Fold(FoldToVector()); }

  // The same in two stages, so that the second can take the sums of several rows at once.
  HWY_INLINE V FoldToVector() {
#pragma GCC unroll 4
    for (int half = kVectors / 2; half > 0; half /= 2) {
      for (int k = 0; k < half; ++k) sums_[k] = hn::Add(sums_[k], sums_[k + half]);
    }
    return sums_[0];
  }
  // Gives the total of each vector, in a lane.
  static HWY_INLINE V FoldEach(const Vectors<V, kLanes>& rows) {
    return HWY_NAMESPACE::FoldEach(rows, [](V x, V y) HWY_ATTR { return hn::Add(x, y); });
  }

 private:
  // Highway's own ReduceSum does not say in which order it adds.
  template <class Vector>
  static HWY_INLINE double Fold(Vector v) {
    if constexpr (hn::MaxLanes(hn::DFromV<Vector>()) == 1) {
      return hn::GetLane(v);
    } else {
      const hn::Half<hn::DFromV<Vector>> half;
      return Fold(hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
    }
  }

  Vectors<V, kVectors> sums_;
};

}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
