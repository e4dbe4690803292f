// Sums. Narrow integers stay narrow for as long as they cannot overflow; floats add in f64.
#include <algorithm>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/sum.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/sum_lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

// Twice as wide as T, where there is such a type.
template <class T>
using Partial = hwy::MakeWide<std::conditional_t<sizeof(T) == 8, hwy::MakeNarrow<Total<T>>, T>>;

// How many terms a Partial can take without overflow.
template <class T>
constexpr int64_t kMaxTerms = sizeof(T) <= 2 ? int64_t{1} << (8 * sizeof(T)) : INT64_MAX / 64;

// Six vectors keep the adders busy, and a multiple of three suits images.
constexpr int kBlockVectors = 6;

// Adds `rows` rows of `kVectors` vectors of Partial<T> each to as many totals as they have lanes.
template <int kVectors, bool kSquares, Float T>
HWY_INLINE void SumBlock(const T* column, int64_t rows, int64_t stride, double* totals) {
  const hn::ScalableTag<double> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  hn::Vec<decltype(d)> sums[kVectors];
  for (int v = 0; v < kVectors; ++v) sums[v] = hn::LoadU(d, totals + v * kLanes);
  for (int64_t row = 0; row < rows; ++row) {
    PrefetchAhead(column + row * stride, kVectors * kLanes * sizeof(T));
    for (int v = 0; v < kVectors; ++v) {
      const auto x = LoadWidened(d, column + row * stride + v * kLanes);
      sums[v] = kSquares ? hn::MulAdd(x, x, sums[v]) : hn::Add(sums[v], x);
    }
  }
  for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, totals + v * kLanes);
}

template <int kVectors, bool kSquares = false, Integer T>
HWY_INLINE void SumBlock(const T* column, int64_t rows, int64_t stride, Total<T>* totals) {
  static_assert(!kSquares);
  const hn::ScalableTag<Partial<T>> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  // Unsigned elements are added in pairs, as they lie in a wide lane, which needs no shuffle.
  // The upper ones are also summed alone, so that lower = pairs - (upper << kBits).
  constexpr bool kInPairs = std::is_unsigned_v<T> && sizeof(T) < 8 && kVectors % 2 == 0;
  constexpr int kBits = 8 * sizeof(T);
  for (int64_t row = 0; row < rows;) {
    hn::Vec<decltype(d)> sums[kVectors];
    for (auto& sum : sums) sum = hn::Zero(d);
#pragma GCC unroll 2
    for (const int64_t end = row + std::min(rows - row, kMaxTerms<T>); row < end; ++row) {
      PrefetchAhead(column + row * stride, kVectors * kLanes * sizeof(T));
      for (int v = 0; v < kVectors; v += kInPairs ? 2 : 1) {
        const T* const elements = column + row * stride + v * kLanes;
        if constexpr (kInPairs) {
          const auto pairs = hn::BitCast(d, hn::LoadU(hn::ScalableTag<T>(), elements));
          sums[v] = hn::Add(sums[v], pairs);
          sums[v + 1] = hn::Add(sums[v + 1], hn::ShiftRight<kBits>(pairs));
        } else {
          sums[v] = hn::Add(sums[v], LoadWidened(d, elements));
        }
      }
    }
    Partial<T> lanes[kVectors * kLanes];
    for (int v = 0; v < kVectors; v += kInPairs ? 2 : 1) {
      if constexpr (kInPairs) {
        const auto lower = hn::Sub(sums[v], hn::ShiftLeft<kBits>(sums[v + 1]));
        hn::StoreInterleaved2(lower, sums[v + 1], d, lanes + v * kLanes);
      } else {
        hn::StoreU(sums[v], d, lanes + v * kLanes);
      }
    }
    for (int64_t i = 0; i < kVectors * kLanes; ++i) totals[i] += lanes[i];
  }
}

template <class T>
constexpr int64_t kLanesOf = hn::MaxLanes(hn::ScalableTag<Partial<T>>());

template <class T, bool kSquares = false>
void SumEachColumn(const ReduceCall& call, const Accumulators& into) {
  const auto* in = static_cast<const T*>(call.matrix);
  auto* totals = static_cast<Total<T>*>(into.low);
  const int64_t rows = call.rows, columns = call.columns, stride = call.stride;
  int64_t j = 0;
  const auto blocks = [&]<int kVectors>() HWY_ATTR {
    for (; j + kVectors * kLanesOf<T> <= columns; j += kVectors * kLanesOf<T>)
      SumBlock<kVectors, kSquares>(in + j, rows, stride, totals + j);
  };
  blocks.template operator()<kBlockVectors>();
  if constexpr (Float<T>) {
    blocks.template operator()<4>();
    blocks.template operator()<2>();
  }
  blocks.template operator()<1>();
  for (; j < columns; ++j) {
    Total<T> total = totals[j];
    for (int64_t row = 0; row < rows; ++row) {
      const Total<T> x = in[row * stride + j];
      total += kSquares ? x * x : x;
    }
    totals[j] = total;
  }
}

// For kVectors vectors of columns, the folded sum of the lanes `lane`, `lane` + kStep and so on.
// The recursion adds them as sum_order.h folds them. `ahead` is the next offset in bytes to
// prefetch, and moves on.
template <int kVectors, bool kSquares, int64_t kStep = 1, class T>
HWY_INLINE Vectors<LaneSums::V, kVectors> SumLanes(const ReduceCall& call, const T* columns,
                                                   int64_t count, uintptr_t& ahead,
                                                   int64_t lane = 0) {
  const LaneSums::D d;
  Vectors<LaneSums::V, kVectors> sums;
  sums.fill(hn::Zero(d));
  if constexpr (kStep < kSumLanes) {
#pragma clang loop unroll(disable)
    for (int64_t half = 0; half < 2 && lane + half * kStep < call.rows; ++half) {
      const auto more =
          SumLanes<kVectors, kSquares, 2 * kStep>(call, columns, count, ahead, lane + half * kStep);
      for (int v = 0; v < kVectors; ++v) sums[v] = hn::Add(sums[v], more[v]);
    }
  } else {
    for (int64_t row = lane; row < call.rows; row += kSumLanes) {
      const T* const in = columns + row * call.stride;
      constexpr int64_t kBytes = kVectors * LaneSums::kLanes * sizeof(T);
      // The hardware cannot follow this order, so the row's next columns are prefetched, and the
      // next matrix from its start to its end.
      PrefetchAhead(in, kBytes, kBytes);
      PrefetchAhead(call.matrix, kBytes, ahead);
      ahead += kBytes;
      for (int v = 0; v < kVectors; ++v) {
        const auto x = LoadWidened(d, in + v * LaneSums::kLanes, count);
        sums[v] = kSquares ? hn::MulAdd(x, x, sums[v]) : hn::Add(sums[v], x);
      }
    }
  }
  return sums;
}

template <Float T, bool kSquares = false>
void SumEachWholeColumn(const ReduceCall& given, const Accumulators& into) {
  const ReduceCall call = given;
  const LaneSums::D d;
  constexpr int64_t kLanes = LaneSums::kLanes;
  const T* const matrix = static_cast<const T*>(call.matrix);
  auto* const totals = static_cast<double*>(into.low);
  uintptr_t ahead = call.rows * call.stride * sizeof(T);
  int64_t j = 0;
  for (; j + 4 * kLanes <= call.columns; j += 4 * kLanes) {
    const auto sums = SumLanes<4, kSquares>(call, matrix + j, kLanes, ahead);
    for (int v = 0; v < 4; ++v) hn::StoreU(sums[v], d, totals + j + v * kLanes);
  }
  for (; j < call.columns; j += kLanes) {
    const int64_t count = std::min(kLanes, call.columns - j);
    hn::StoreN(SumLanes<1, kSquares>(call, matrix + j, count, ahead)[0], d, totals + j, count);
  }
}

template <Float T, bool kSquares = false>
void SumEachRow(const ReduceCall& call, const Accumulators& into) {
  const LaneSums::D d;
  constexpr int64_t kLanes = LaneSums::kLanes;
  const T* const matrix = static_cast<const T*>(call.matrix);
  auto* const totals = static_cast<double*>(into.low);
  const int64_t rows = call.rows, columns = call.columns, whole = columns & -kSumLanes;
  const auto sums_of = [&](int64_t row) HWY_ATTR __attribute__((always_inline)) {
    const T* const in = matrix + row * columns;
    LaneSums sums;
    const auto add = [&](int k, LaneSums::V x)
                         HWY_ATTR { kSquares ? sums.AddSquares(k, x) : sums.Add(k, x); };
    for (int64_t j = 0; j < whole; j += kSumLanes) {
      PrefetchAhead(in + j, kSumLanes * sizeof(T));
#pragma GCC unroll 8
      for (int k = 0; k < LaneSums::kVectors; ++k) add(k, LoadWidened(d, in + j + k * kLanes));
    }
    if (whole == columns) return sums;
    // Every row has the same masks here, and no branch, which matters for short ones.
#pragma GCC unroll 8
    for (int k = 0; k < LaneSums::kVectors; ++k) {
      const int64_t at = std::min(whole + k * kLanes, columns);
      add(k, LoadFirst(d, in + at, std::min(columns - at, kLanes)));
    }
    return sums;
  };
  int64_t row = 0;
  for (; row + kLanes <= rows; row += kLanes) {
    Vectors<LaneSums::V, kLanes> several;
#pragma clang loop unroll(disable)
    for (int64_t i = 0; i < kLanes; ++i) several[i] = sums_of(row + i).FoldToVector();
    hn::StoreU(hn::Add(hn::LoadU(d, totals + row), LaneSums::FoldEach(several)), d, totals + row);
  }
  for (; row < rows; ++row) totals[row] += sums_of(row).Fold();
}

template <Integer T>
void SumEachRow(const ReduceCall& call, const Accumulators& into) {
  constexpr int kVectors = 4;
  constexpr int64_t kBlock = kVectors * kLanesOf<T>;
  const int64_t rows = call.rows, columns = call.columns;
  // A long row is summed as a matrix of blocks, and the compiler vectorises the rest.
  const int64_t blocks = columns >= 8 * kBlock ? columns / kBlock : 0;
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = static_cast<const T*>(call.matrix) + row * columns;
    Total<T> total = 0;
    if (blocks > 0) {
      Total<T> totals[kBlock] = {};
      SumBlock<kVectors>(in, blocks, kBlock, totals);
      for (const Total<T> part : totals) total += part;
    }
    for (int64_t j = blocks * kBlock; j < columns; ++j) total += in[j];
    static_cast<Total<T>*>(into.low)[row] += total;
  }
}

// Bytes, and so bools, have an instruction that adds eight of them.
void SumEachRowOfBytes(const ReduceCall& call, const Accumulators& into) {
  const int64_t rows = call.rows, columns = call.columns;
  const hn::ScalableTag<uint8_t> d;
  const hn::ScalableTag<uint64_t> wide;
  const int64_t lanes = hn::Lanes(d);
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* in = static_cast<const uint8_t*>(call.matrix) + row * columns;
    auto sums = hn::Zero(wide);
    int64_t j = 0;
#pragma GCC unroll 4
    for (; j + lanes <= columns; j += lanes)
      sums = hn::Add(sums, hn::SumsOf8(hn::LoadU(d, in + j)));
    uint64_t total = j > 0 ? hn::ReduceSum(wide, sums) : 0;
#pragma clang loop vectorize(disable)
    for (; j < columns; ++j) total += in[j];
    static_cast<uint64_t*>(into.low)[row] += total;
  }
}

// The sum of this many squared bytes fits 31 bits.
constexpr int64_t kMaxSquares = 1 << 15;

// The squares of an even number of rows of three vectors. Two rows are woven together, so that one
// multiply-add of pairs takes both of a column's.
HWY_INLINE void SumSquaresOfBlock(const uint8_t* column, int64_t rows, int64_t stride,
                                  uint64_t* totals) {
  const hn::ScalableTag<uint8_t> bytes;
  const hn::ScalableTag<uint16_t> pairs;
  const hn::ScalableTag<int16_t> shorts;
  const hn::ScalableTag<int32_t> d;
  constexpr int64_t kLanes = hn::MaxLanes(bytes);
  hn::Vec<decltype(d)> sums[3][2][2];  // By vector, half of each 16 bytes, and even or odd column.
  for (int i = 0; i < 12; ++i) sums[i / 4][i / 2 % 2][i % 2] = hn::Zero(d);
  for (int64_t row = 0; row < rows; row += 2) {
#pragma GCC unroll 6
    for (int i = 0; i < 6; ++i) {
      const uint8_t* const at = column + row * stride + i / 2 * kLanes;
      const auto upper = hn::BitCast(pairs, hn::LoadU(bytes, at)),
                 lower = hn::BitCast(pairs, hn::LoadU(bytes, at + stride));
      const auto woven = i % 2 == 0 ? hn::InterleaveLower(pairs, upper, lower)
                                    : hn::InterleaveUpper(pairs, upper, lower);
      for (int odd = 0; odd < 2; ++odd) {
        const auto x = hn::BitCast(
            shorts, odd == 1 ? hn::ShiftRight<8>(woven) : hn::And(woven, hn::Set(pairs, 0xFF)));
        sums[i / 2][i % 2][odd] =
            hn::Add(sums[i / 2][i % 2][odd], hn::WidenMulPairwiseAdd(d, x, x));
      }
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < 6; ++i) {
    int32_t lanes[kLanes / 2];
    hn::StoreInterleaved2(sums[i / 2][i % 2][0], sums[i / 2][i % 2][1], d, lanes);
    for (int64_t j = 0; j < kLanes / 2; j += 8) {
      for (int k = 0; k < 8; ++k)
        totals[i / 2 * kLanes + 2 * j + i % 2 * 8 + k] += static_cast<uint32_t>(lanes[j + k]);
    }
  }
}

constexpr int64_t kSquaresBlock = kBlockVectors * kLanesOf<uint8_t>;

void SumSquaresOfEachColumn(const ReduceCall& call, const Accumulators& into) {
  const int64_t rows = call.rows, columns = call.columns, stride = call.stride;
  const auto* HWY_RESTRICT in = static_cast<const uint8_t*>(call.matrix);
  auto* HWY_RESTRICT totals = static_cast<uint64_t*>(into.low);
  const int64_t even_rows = rows / 2 * 2, in_blocks = columns / kSquaresBlock * kSquaresBlock;
  for (int64_t j = 0; j < in_blocks; j += kSquaresBlock) {
    for (int64_t row = 0; row < even_rows; row += kMaxSquares) {
      SumSquaresOfBlock(in + row * stride + j, std::min(kMaxSquares, even_rows - row), stride,
                        totals + j);
    }
  }
  for (int64_t row = in_blocks < columns ? 0 : even_rows; row < rows; ++row) {
    for (int64_t j = row < even_rows ? in_blocks : 0; j < columns; ++j)
      totals[j] += in[row * stride + j] * in[row * stride + j];
  }
}

void SumSquaresOfEachRow(const ReduceCall& call, const Accumulators& into) {
  const int64_t rows = call.rows, columns = call.columns;
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* in = static_cast<const uint8_t*>(call.matrix) + row * columns;
    for (int64_t begin = 0; begin < columns; begin += kMaxSquares) {
      int32_t sum = 0;
      for (int64_t j = begin, end = std::min(columns, begin + kMaxSquares); j < end; ++j)
        sum += in[j] * in[j];
      static_cast<uint64_t*>(into.low)[row] += sum;
    }
  }
}

ReduceKernels FindSquares(DType dtype) {
  if (dtype == DType::kU8) return {SumSquaresOfEachRow, SumSquaresOfEachColumn, kSquaresBlock};
  return {SumEachRow<float, true>, SumEachColumn<float, true>, kBlockVectors * kLanesOf<float>,
          SumEachWholeColumn<float, true>};
}

ReduceKernels Find(DType dtype) {
  // A bool is a byte, and an i64 wraps as a u64 does.
  if (dtype == DType::kBool) dtype = DType::kU8;
  if (dtype == DType::kI64) dtype = DType::kU64;
  return VisitDType(dtype, []<class T>() -> ReduceKernels {
    if constexpr (Half<T> || std::is_same_v<T, bool> || std::is_same_v<T, int64_t>) {
      return {};
    } else if constexpr (std::is_same_v<T, uint8_t>) {
      return {SumEachRowOfBytes, SumEachColumn<T>, kBlockVectors * kLanesOf<T>};
    } else if constexpr (Float<T>) {
      return {SumEachRow<T>, SumEachColumn<T>, kBlockVectors * kLanesOf<T>, SumEachWholeColumn<T>};
    } else {
      return {SumEachRow<T>, SumEachColumn<T>, kBlockVectors * kLanesOf<T>};
    }
  });
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);
HWY_EXPORT(FindSquares);

ReduceKernels FindSquareSumKernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindSquares)(dtype); }

ReduceKernels FindSumKernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(Find)(dtype); }

}  // namespace stillgraph::internal
#endif
