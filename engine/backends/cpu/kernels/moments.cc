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
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<double>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());
// Each vector of a block takes three registers, and a multiple of three vectors suits RGB images.
constexpr int kBlockVectors = 3;

// Adds the distances of `rows` rows of kVectors vectors each from `origins`, and their squares.
template <int kVectors>
HWY_INLINE void AddMoments(const float* column, int64_t rows, int64_t stride, const V* origins,
                           V* sums, V* squares) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int v = 0; v < kVectors; ++v) {
      const V distance = hn::Sub(LoadWidened(D(), column + row * stride + v * kLanes), origins[v]);
      sums[v] = hn::Add(sums[v], distance);
      squares[v] = hn::MulAdd(distance, distance, squares[v]);
    }
  }
}

HWY_INLINE void AddEach(const float* elements, int64_t count, int64_t stride, const Moments& into,
                        int64_t at) {
  double sum = 0, squares = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double distance = elements[i * stride] - into.origins[at];
    sum += distance;
    squares += distance * distance;
  }
  into.sums[at] += sum;
  into.squares[at] += squares;
}

void M2OfEachRow(const void* matrix, int64_t rows, int64_t columns, int64_t,
                 const Accumulators& arrays) {
  constexpr int kVectors = 4;
  const D d;
  const Moments into(arrays);
  const int64_t blocks = columns / (kVectors * kLanes), done = blocks * kVectors * kLanes;
  for (int64_t r = 0; r < rows; ++r) {
    const float* row = static_cast<const float*>(matrix) + r * columns;
    if (into.counts[r] == 0) into.origins[r] = row[0];
    into.counts[r] += columns;
    AddEach(row + done, columns - done, 1, into, r);
    if (blocks == 0) continue;
    const V origin = hn::Set(d, into.origins[r]), zero = hn::Zero(d);
    V origins[] = {origin, origin, origin, origin}, sums[] = {zero, zero, zero, zero},
      squares[] = {zero, zero, zero, zero};
    AddMoments<kVectors>(row, blocks, kVectors * kLanes, origins, sums, squares);
    const auto total = [&](const V* v) HWY_ATTR {
      return hn::ReduceSum(d, hn::Add(hn::Add(v[0], v[1]), hn::Add(v[2], v[3])));
    };
    into.sums[r] += total(sums);
    into.squares[r] += total(squares);
  }
}

void M2OfEachColumn(const void* matrix, int64_t rows, int64_t columns, int64_t,
                    const Accumulators& arrays) {
  if (rows == 0) return;
  const D d;
  const Moments into(arrays);
  const auto* in = static_cast<const float*>(matrix);
  for (int64_t j = 0; j < columns; ++j) {
    if (into.counts[j] == 0) into.origins[j] = in[j];
    into.counts[j] += rows;
  }
  int64_t j = 0;
  for (; j + kBlockVectors * kLanes <= columns; j += kBlockVectors * kLanes) {
    V origins[kBlockVectors], sums[kBlockVectors], squares[kBlockVectors];
    for (int v = 0; v < kBlockVectors; ++v) {
      origins[v] = hn::LoadU(d, into.origins + j + v * kLanes);
      sums[v] = hn::LoadU(d, into.sums + j + v * kLanes);
      squares[v] = hn::LoadU(d, into.squares + j + v * kLanes);
    }
    AddMoments<kBlockVectors>(in + j, rows, columns, origins, sums, squares);
    for (int v = 0; v < kBlockVectors; ++v) {
      hn::StoreU(sums[v], d, into.sums + j + v * kLanes);
      hn::StoreU(squares[v], d, into.squares + j + v * kLanes);
    }
  }
  for (; j < columns; ++j) AddEach(in + j, rows, columns, into, j);
}

template <class T>
void ProductOfEachRow(const void* matrix, int64_t rows, int64_t columns, int64_t,
                      const Accumulators& into) {
  for (int64_t r = 0; r < rows; ++r) {
    const T* row = static_cast<const T*>(matrix) + r * columns;
    T& product = static_cast<T*>(into.low)[r];
    product = std::accumulate(row, row + columns, product, std::multiplies());
  }
}

template <class T>
void ProductOfEachColumn(const void* matrix, int64_t rows, int64_t columns, int64_t,
                         const Accumulators& into) {
  T* HWY_RESTRICT products = static_cast<T*>(into.low);
  for (int64_t r = 0; r < rows; ++r) {
    const T* HWY_RESTRICT row = static_cast<const T*>(matrix) + r * columns;
    for (int64_t j = 0; j < columns; ++j) products[j] *= row[j];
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
