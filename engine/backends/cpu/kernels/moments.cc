// M2 (the sum of squared distances from the mean) and products, which are both accumulated in 64
// bits.
#include <functional>
#include <numeric>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/moments.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/sum_lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

constexpr int64_t kLanes = LaneSums::kLanes;
// Each vector of a block takes three registers, and a multiple of three vectors suits RGB images.
constexpr int kBlockVectors = 3;

void M2OfEachRow(const ReduceCall& call, const Accumulators& arrays) {
  const LaneSums::D d;
  const Moments into(arrays);
  for (int64_t r = 0; r < call.rows; ++r) {
    const float* row = static_cast<const float*>(call.matrix) + r * call.columns;
    const auto origin = hn::Set(d, row[0]);
    LaneSums sums, squares;
    ForEachVector<LaneSums::kVectors, kLanes>(
        call.columns, [&](int k, int64_t j, int64_t lanes) HWY_ATTR {
          auto distance = hn::Sub(LoadWidened(d, row + j, lanes), origin);
          if (lanes < kLanes) distance = hn::IfThenElseZero(hn::FirstN(d, lanes), distance);
          sums.Add(k, distance);
          squares.AddSquares(k, distance);
        });
    into.origins[r] = row[0];
    into.counts[r] = call.columns;
    into.sums[r] = sums.Fold();
    into.squares[r] = squares.Fold();
  }
}

// Takes blocks of kVectors vectors from column `j` on, while they fit. Returns the next column.
template <int kVectors, class D>
HWY_INLINE int64_t M2OfBlocks(D d, const ReduceCall& call, int64_t j, const Moments& into) {
  constexpr int64_t kStep = hn::MaxLanes(d);
  for (; j + kVectors * kStep <= call.columns; j += kVectors * kStep) {
    hn::Vec<D> origins[kVectors], sums[kVectors], squares[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      origins[v] = hn::LoadU(d, into.origins + j + v * kStep);
      sums[v] = hn::LoadU(d, into.sums + j + v * kStep);
      squares[v] = hn::LoadU(d, into.squares + j + v * kStep);
    }
    for (int64_t row = 0; row < call.rows; ++row) {
      const float* const in = static_cast<const float*>(call.matrix) + row * call.stride + j;
      for (int v = 0; v < kVectors; ++v) {
        const auto distance = hn::Sub(LoadWidened(d, in + v * kStep), origins[v]);
        sums[v] = hn::Add(sums[v], distance);
        squares[v] = hn::MulAdd(distance, distance, squares[v]);
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[v], d, into.sums + j + v * kStep);
      hn::StoreU(squares[v], d, into.squares + j + v * kStep);
    }
  }
  return j;
}

void M2OfEachColumn(const ReduceCall& call, const Accumulators& arrays) {
  const Moments into(arrays);
  int64_t j = M2OfBlocks<kBlockVectors>(LaneSums::D(), call, 0, into);
  j = M2OfBlocks<2>(LaneSums::D(), call, j, into);
  j = M2OfBlocks<1>(LaneSums::D(), call, j, into);
  M2OfBlocks<1>(hn::CappedTag<double, 1>(), call, j, into);
}

template <class T>
void ProductOfEachRow(const ReduceCall& call, const Accumulators& into) {
  for (int64_t r = 0; r < call.rows; ++r) {
    const T* row = static_cast<const T*>(call.matrix) + r * call.columns;
    T& product = static_cast<T*>(into.low)[r];
    product = std::accumulate(row, row + call.columns, product, std::multiplies());
  }
}

template <class T>
void ProductOfEachColumn(const ReduceCall& call, const Accumulators& into) {
  T* HWY_RESTRICT products = static_cast<T*>(into.low);
  for (int64_t r = 0; r < call.rows; ++r) {
    const T* HWY_RESTRICT row = static_cast<const T*>(call.matrix) + r * call.stride;
    for (int64_t j = 0, columns = call.columns; j < columns; ++j) products[j] *= row[j];
  }
}

ReduceKernels FindM2() { return {M2OfEachRow, M2OfEachColumn, kBlockVectors * kLanes}; }

ReduceKernels FindProduct(DType dtype) {
  if (IsFloat(dtype)) return {ProductOfEachRow<double>, ProductOfEachColumn<double>, 1};
  return {ProductOfEachRow<uint64_t>, ProductOfEachColumn<uint64_t>, 1};
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(FindM2);
HWY_EXPORT(FindProduct);

ReduceKernels FindM2Kernels() { return HWY_DYNAMIC_DISPATCH(FindM2)(); }

ReduceKernels FindProductKernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindProduct)(dtype); }

}  // namespace stillgraph::internal
#endif
