// The GEMM microkernels. A tile of the result stays in registers while a strip of rows is
// multiplied by a packed panel.
#include <algorithm>
#include <cstring>
#include <utility>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/matmul.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

// The microkernel's width, nr, in vectors. With six rows, the sums take 12 of AVX2's 16 registers,
// and 24 of the 32 that the other targets have.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_EMU128 ? 2 : 4;

// The lanes of the microkernel for the fewest columns, such as a point's coordinates.
constexpr size_t kNarrowLanes = 4;

// Below, W is the element type of the right operand. The left operand, the sums and the result have
// this type.
template <class W>
using Wide = std::conditional_t<Half<W>, float, W>;

template <class W>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<Wide<W>>());
template <class W>
constexpr int64_t kPanelColumns = kPanelVectors * kLanes<W>;

template <class W>
constexpr int64_t kPanelRowBytes = kPanelColumns<W> * sizeof(W);

// Only floats repay a kernel for each number of rows and of vectors.
template <class W>
constexpr bool kTuned = Float<W> && HWY_TARGET != HWY_EMU128;

template <class D, class W>
HWY_INLINE auto LoadWeights(D d, const W* from) {
  if constexpr (!Half<W>) {
    return hn::LoadU(d, from);
  } else if constexpr (HWY_TARGET == HWY_EMU128) {
    float lanes[kLanes<W>];  // Highway promises nothing about infinities and NaN here.
    std::transform(from, from + kLanes<W>, lanes, [](W x) { return Convert<float>(x); });
    return hn::LoadU(d, lanes);
  } else {
    using Lane = std::conditional_t<std::is_same_v<W, Float16>, hwy::float16_t, hwy::bfloat16_t>;
    return LoadWidened(d, reinterpret_cast<const Lane*>(from));
  }
}

// Packs a matrix whose columns are contiguous, by 4x4 transposes. Returns how many rows it packed.
template <class T>
int64_t PackTransposed(const T* from, int64_t column_stride, int64_t depth, int64_t width,
                       T* HWY_RESTRICT to, int64_t pitch) {
  const hn::FixedTag<T, 4> d;
  int64_t k = 0;
  for (; k + 4 <= depth; k += 4) {
    for (int64_t j = 0; j < width; j += 4) {
      const auto column = [&](int i)
                              HWY_ATTR { return hn::LoadU(d, from + (j + i) * column_stride + k); };
      const auto a = column(0), b = column(1), c = column(2), e = column(3);
      const auto even_low = hn::InterleaveLower(d, a, c), odd_low = hn::InterleaveLower(d, b, e);
      const auto even_high = hn::InterleaveUpper(d, a, c), odd_high = hn::InterleaveUpper(d, b, e);
      T* const at = to + k * pitch + j;
      hn::StoreU(hn::InterleaveLower(d, even_low, odd_low), d, at);
      hn::StoreU(hn::InterleaveUpper(d, even_low, odd_low), d, at + pitch);
      hn::StoreU(hn::InterleaveLower(d, even_high, odd_high), d, at + 2 * pitch);
      hn::StoreU(hn::InterleaveUpper(d, even_high, odd_high), d, at + 3 * pitch);
    }
  }
  return k;
}

template <class T>
void Pack(const void* matrix, int64_t row_stride, int64_t column_stride, int64_t depth,
          int64_t columns, void* panels, int64_t panel_stride, int64_t pitch) {
  constexpr int64_t kWidth = kPanelColumns<T>;
  // Contiguous rows are read along their length, a few at a time, for all the whole panels.
  constexpr int64_t kRows = 4, kRowsAhead = 8;
  const int64_t whole = column_stride == 1 ? columns / kWidth * kWidth : 0;
  for (int64_t top = 0; top < depth && whole > 0; top += kRows) {
    for (int64_t first = 0; first < whole; first += kWidth) {
      T* HWY_RESTRICT const panel = static_cast<T*>(panels) + first / kWidth * panel_stride;
      for (int64_t k = top; k < std::min(top + kRows, depth); ++k) {
        const T* HWY_RESTRICT const from = static_cast<const T*>(matrix) + k * row_stride + first;
        PrefetchAhead(from, kWidth * sizeof(T), kRowsAhead * row_stride * sizeof(T));
        std::memcpy(panel + k * pitch, from, kWidth * sizeof(T));
      }
    }
  }
  for (int64_t first = whole; first < columns; first += kWidth) {
    const T* HWY_RESTRICT from = static_cast<const T*>(matrix) + first * column_stride;
    T* HWY_RESTRICT panel = static_cast<T*>(panels) + first / kWidth * panel_stride;
    const int64_t width = std::min(kWidth, columns - first);
    if constexpr (kTuned<T> && !Half<T>) {
      // The kernels read only the vectors that have some column, so the others need no zeros.
      if (const hn::ScalableTag<T> d; column_stride == 1) {
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t j = 0; j < width; j += kLanes<T>)
            hn::StoreU(hn::LoadN(d, from + k * row_stride + j, width - j), d,
                       panel + k * pitch + j);
        }
        return;
      }
    }
    if (width < pitch) std::fill_n(panel, depth * pitch, T());
    int64_t k = 0;
    if constexpr (sizeof(T) == 4) {
      if (width % 4 == 0 && row_stride == 1)
        k = PackTransposed(from, column_stride, depth, width, panel, pitch);
    }
    for (T* to = panel + k * pitch; k < depth; ++k, to += pitch) {
      if (column_stride != 1) {
        for (int64_t j = 0; j < width; ++j) to[j] = from[k * row_stride + j * column_stride];
      } else {
        std::memcpy(to, from + k * row_stride, width * sizeof(T));
      }
    }
  }
}

// The microkernel: computes tiles of kRows by kVectors vectors, down from (row, column) while they
// end by the row `end`, and returns the next row. Their last columns may lie beyond the block's.
// The first four tiles share the work of prefetching the panel at `next_panel`.
template <class W, int kRows, int kVectors, size_t kMaxLanes = kLanes<W>>
HWY_NOINLINE int64_t MultiplyTiles(const MatMulBlock& block, int64_t row, int64_t end,
                                   int64_t column, uintptr_t next_panel) {
  using T = Wide<W>;
  const hn::CappedTag<T, kMaxLanes> d;
  const int64_t left_stride = block.left_stride, result_stride = block.result_stride;
  const int64_t panel_stride = block.panel_stride, depth = block.depth;
  const int64_t pitch = block.pitch;
  const W* const panel =
      static_cast<const W*>(block.panels) + column / kPanelColumns<W> * panel_stride;
  const int64_t width = block.columns - column;
  // A shallow product waits on the lines of its result, so those of a later panel are prefetched.
  const bool writes_on = depth <= 32 && width > kVectors * kLanes<W>;
  // If these were calls, the sums would be in memory and not in registers.
  const auto each_sum = [&](const auto& visit) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) visit(i / kVectors, i % kVectors);
  };
  const auto lanes_of = [&](int v) { return std::max<int64_t>(width - v * kLanes<W>, 0); };
  // A tuned kernel has no more vectors than the columns need.
  const auto is_whole = [&, all = width >= kVectors * kLanes<W>](int v) {
    return all || (kTuned<W> && v + 1 < kVectors);
  };

  for (; row + kRows <= end; row += kRows) {
    const T* left = static_cast<const T*>(block.left) + row * left_stride;
    const W* right = panel;
    T* const result = static_cast<T*>(block.result) + row * result_stride + column;
    uintptr_t ahead =
        next_panel + std::min<int64_t>(row / kMatMulRows, 3) * (depth / 4) * kPanelRowBytes<W>;
    for (int r = 0; r < kRows && block.read_next != nullptr; ++r) {
      const T* const next =
          static_cast<const T*>(block.read_next) + (row + r) * result_stride + column;
      for (int64_t j = 0; j < std::min(width, kVectors * kLanes<W>); j += 64 / sizeof(T)) {
        hwy::Prefetch(next + j);
        hwy::Prefetch(result + r * result_stride + j);
      }
    }

    for (int r = 0; r < kRows && writes_on; ++r)
      PrefetchAhead(result + r * result_stride, kVectors * kLanes<W> * sizeof(T), 512);

    hn::Vec<decltype(d)> sums[kRows][kVectors];
    each_sum([&](int r, int v) HWY_ATTR {
      const T* const at = result + r * result_stride + v * kLanes<W>;
      sums[r][v] = !block.continues ? hn::Zero(d)
                   : is_whole(v)    ? hn::LoadU(d, at)
                                    : hn::LoadN(d, at, lanes_of(v));
    });
    const auto step = [&]() HWY_ATTR __attribute__((always_inline)) {
      const auto factor = [&](int r) HWY_ATTR { return hn::Set(d, left[r * left_stride]); };
      const auto weights = [&](int v) HWY_ATTR {
        return LoadWeights(
            d, right + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes<W>);
      };
      if constexpr (kIsCrowded<kRows, kVectors>) {
        AddOuterProduct(sums, factor, weights);
      } else {
        each_sum([&](int r, int v) HWY_ATTR {
          const auto column = weights(v);
          sums[r][v] = hn::MulAdd(factor(r), column, sums[r][v]);
        });
      }
      ++left;
      right += pitch;
    };
    int64_t steps_left = depth;
    for (; steps_left >= 4; steps_left -= 4, ahead += kPanelRowBytes<W>) {
      // A kernel of one vector is already limited by its loads.
      for (int64_t i = 0; i < kPanelRowBytes<W> && kVectors > 1; i += 64)
        hwy::Prefetch(
            reinterpret_cast<const char*>(ahead + i));  // NOLINT(performance-no-int-to-ptr)
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) step();
    }
#pragma clang loop unroll(disable)
    for (; steps_left > 0; --steps_left) step();
    // Masked stores are slower, and are not needed where later rows will overwrite the spare lanes.
    const bool overwritten = kVectors == 1 && kMaxLanes == kNarrowLanes && !block.continues &&
                             result_stride == width && row + kRows + int64_t{kNarrowLanes} <= end;
    each_sum([&](int r, int v) HWY_ATTR {
      T* const at = result + r * result_stride + v * kLanes<W>;
      is_whole(v) || overwritten ? hn::StoreU(sums[r][v], d, at)
                                 : hn::StoreN(sums[r][v], d, at, lanes_of(v));
    });
  }
  return row;
}

template <class W, int kVectors>
HWY_INLINE void MultiplyPanel(const MatMulBlock& block, int64_t column) {
  const int64_t panel_bytes = block.panel_stride * sizeof(W);
  const bool goes_deeper = block.goes_on && column + kPanelColumns<W> >= block.columns;
  const uintptr_t next_panel = reinterpret_cast<uintptr_t>(block.panels) +
                               (goes_deeper ? block.depth * block.pitch * sizeof(W)
                                            : (column / kPanelColumns<W> + 1) * panel_bytes);
  int64_t row = 0;
  // Takes strips of kRows rows, but leaves `spared` rows.
  const auto strips = [&]<int kRows>(int64_t spared = 0) HWY_ATTR {
    if (const int64_t end = block.rows - spared; row + kRows <= end)
      row = MultiplyTiles<W, kRows, kVectors>(block, row, end, column, next_panel);
  };
  if constexpr (kTuned<W>) {
    // It takes eight sums to keep two pipelines of four stages full.
    if constexpr (kVectors == 1) {
      // A wide store of a few lanes would often cross into the next cache line.
      if (std::cmp_less_equal(block.columns - column, kNarrowLanes))
        row = MultiplyTiles<W, 8, 1, kNarrowLanes>(block, row, block.rows, column, next_panel);
      strips.template operator()<8>();
    }
    // Seven or eight rows go better as two strips that each fill the pipelines.
    const int64_t rest = (block.rows - row) % kMatMulRows;
    strips.template operator()<kMatMulRows>(rest == 1 || rest == 2 ? rest + kMatMulRows : 0);
    if (block.rows - row == 5) strips.template operator()<5>();
    strips.template operator()<4>();
    strips.template operator()<3>();
    strips.template operator()<2>();
  } else {
    strips.template operator()<kMatMulRows>();
  }
  strips.template operator()<1>();
}

// Few rows make too few sums to hide a multiply-add's latency, so they take several panels at once.
template <class W, int kRows, int kPanels>
HWY_INLINE int64_t MultiplyWide(const MatMulBlock& block, int64_t column) {
  for (; block.rows == kRows && column + kPanels * kPanelColumns<W> <= block.columns;
       column += kPanels * kPanelColumns<W>) {
    MultiplyTiles<W, kRows, kPanels * kPanelVectors>(block, 0, kRows, column,
                                                     reinterpret_cast<uintptr_t>(block.left));
  }
  return column;
}

template <class W>
void Multiply(const MatMulBlock& block) {
  int64_t column = 0;
  if constexpr (kTuned<W>) {
    column = MultiplyWide<W, 1, 4>(block, column);
    column = MultiplyWide<W, 1, 2>(block, column);
    column = MultiplyWide<W, 2, 2>(block, column);
  }
  for (; column < block.columns; column += kPanelColumns<W>) {
    if constexpr (kTuned<W>) {
      if (block.columns - column <= kLanes<W>) return MultiplyPanel<W, 1>(block, column);
      if (block.columns - column <= 2 * kLanes<W>) return MultiplyPanel<W, 2>(block, column);
      if constexpr (kPanelVectors > 3) {
        if (block.columns - column <= 3 * kLanes<W>) return MultiplyPanel<W, 3>(block, column);
      }
    }
    MultiplyPanel<W, kPanelVectors>(block, column);
  }
}

// Takes a vector's worth of rows at a time, and transposes them in registers a square at a time.
// There may be fewer rows or columns than it computes, and the last are then computed again.
template <class T, int kColumns>
void MultiplyThinColumns(const MatMulBlock& given, int64_t row_stride, int64_t column_stride,
                         int64_t result_column_stride) {
  const MatMulBlock block = given;
  const hn::ScalableTag<T> d;
  constexpr int64_t kSide = kLanes<T>;
  // The processor's own prefetcher loses track of so many short rows, so the next are asked for. If
  // they have no gaps, that is in the order of their addresses, which memory serves faster.
  constexpr int64_t kLongRow = 1024;
  const bool is_short = block.depth < kLongRow;
  const bool in_order = is_short && block.left_stride == block.depth;
  const int64_t ahead = is_short ? std::max(kSide * block.left_stride, kLongRow / 2) : 8 * kSide;
  const int64_t ahead_step = (in_order ? kSide : block.left_stride) * sizeof(T);
  const T* right[kColumns];
  for (int j = 0; j < kColumns; ++j)
    right[j] = static_cast<const T*>(block.panels) +
               std::min<int64_t>(j, block.columns - 1) * column_stride;
  for (int64_t row = 0; row < block.rows; row += kSide) {
    const int64_t rows = std::min(kSide, block.rows - row);
    const T* const left = static_cast<const T*>(block.left) + row * block.left_stride;
    T* const result = static_cast<T*>(block.result) + row * block.result_stride;
    T columns[kColumns][kSide];
    const auto each_result = [&](const auto& visit) {
      for (int64_t i = 0; i < rows; ++i) {
        for (int j = 0; j < kColumns && j < block.columns; ++j)
          visit(result[i * block.result_stride + j * result_column_stride], columns[j][i]);
      }
    };
    hn::Vec<decltype(d)> sums[kColumns];
    if (block.continues) {
      std::memset(columns, 0, sizeof(columns));
      each_result([](T& stored, T& lane) { lane = stored; });
    }
    for (int j = 0; j < kColumns; ++j)
      sums[j] = block.continues ? hn::LoadU(d, columns[j]) : hn::Zero(d);
    const auto take = [&](int64_t k, int64_t count) HWY_ATTR __attribute__((always_inline)) {
      Vectors<hn::Vec<decltype(d)>, kSide> square;
      const T* from = left + k;
      uintptr_t distance = (ahead + (in_order ? k * kSide : k)) * sizeof(T);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSide; ++i) {
        square[i] = LoadWidened(d, from, count);
        PrefetchAhead(left, 1, distance);
        distance += ahead_step;
        if (i + 1 < rows) from += block.left_stride;
        // Otherwise the compiler keeps every row's address, in memory.
        asm("" : "+r"(from), "+r"(distance));
      }
      TransposeLanes(square);
      int64_t at = k * row_stride;
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSide; ++i) {
        if (i == count) break;
#pragma GCC unroll 8
        for (int j = 0; j < kColumns; ++j)
          sums[j] = hn::MulAdd(square[i], hn::Set(d, right[j][at]), sums[j]);
        at += row_stride;
        asm("" : "+r"(at));  // Likewise.
      }
    };
    int64_t k = 0;
    for (; k + kSide <= block.depth; k += kSide) take(k, kSide);
    if (k < block.depth) take(k, (block.depth - k) % kSide);
    if (kColumns == 1 && block.result_stride == 1) {
      hn::StoreN(sums[0], d, result, rows);
      continue;
    }
    for (int j = 0; j < kColumns; ++j) hn::StoreU(sums[j], d, columns[j]);
    each_result([](T& stored, T& lane) { stored = lane; });
  }
}

template <class T, int kColumns = kLanes<T> / 2>
void MultiplyThinInto(const MatMulBlock& block, int64_t row_stride, int64_t column_stride,
                      int64_t result_column_stride) {
  if constexpr (kColumns > 1) {
    if (block.columns <= kColumns / 2)
      return MultiplyThinInto<T, kColumns / 2>(block, row_stride, column_stride,
                                               result_column_stride);
  }
  MultiplyThinColumns<T, kColumns>(block, row_stride, column_stride, result_column_stride);
}

template <class T>
void MultiplyThin(const MatMulBlock& block, int64_t row_stride, int64_t column_stride) {
  MultiplyThinInto<T>(block, row_stride, column_stride, 1);
}

// Adds kSteps rows of the right operand, each times its factor, to one row of the result. The sums
// after its last whole vector are in `tail`, since a load would wait long for a masked store.
template <int kSteps, class T>
HWY_INLINE void AddScaledRows(const T* factors, const T* right, int64_t row_stride, int64_t columns,
                              bool continues, T* result, T* tail) {
  const hn::ScalableTag<T> d;
  hn::Vec<decltype(d)> by[kSteps];
  for (int k = 0; k < kSteps; ++k) by[k] = hn::Set(d, factors[k]);
  const auto add = [&](int64_t j, int64_t lanes, T* sums) HWY_ATTR __attribute__((always_inline)) {
    auto sum = continues ? hn::LoadU(d, sums) : hn::Zero(d);
#pragma GCC unroll 8
    for (int k = 0; k < kSteps; ++k)
      sum = hn::MulAdd(by[k], LoadWidened(d, right + k * row_stride + j, lanes), sum);
    hn::StoreU(sum, d, sums);
  };
  int64_t j = 0;
  for (; j + kLanes<T> <= columns; j += kLanes<T>) add(j, kLanes<T>, result + j);
  if (j < columns) add(j, (columns - j) % kLanes<T>, tail);
}

// Reads the right operand in its own order, a few rows or columns at a time.
template <class T>
void MultiplyFlat(const MatMulBlock& block, int64_t row_stride, int64_t column_stride) {
  if (column_stride != 1) {
    // Transposed, this is a thin product.
    return MultiplyThinInto<T>({.left = block.panels,
                                .left_stride = column_stride,
                                .panels = block.left,
                                .result = block.result,
                                .result_stride = 1,
                                .rows = block.columns,
                                .depth = block.depth,
                                .columns = block.rows,
                                .continues = block.continues},
                               1, block.left_stride, block.result_stride);
  }
  const hn::ScalableTag<T> d;
  const int64_t ragged = block.columns % kLanes<T>, whole = block.columns - ragged;
  const auto result = [&](int64_t row) {
    return static_cast<T*>(block.result) + row * block.result_stride;
  };
  HWY_ALIGN T tails[MatMulKernels::kMaxFlatRows][kLanes<T>];
  for (int64_t row = 0; row < block.rows && block.continues; ++row)
    hn::Store(hn::LoadN(d, result(row) + whole, ragged), d, tails[row]);
  int64_t k = 0;
  const auto take = [&]<int kSteps>() HWY_ATTR {
    for (; k + kSteps <= block.depth; k += kSteps) {
      // Rows this short are one stream, whose sums wait on each other and so hold up its loads.
      if (row_stride == block.columns && row_stride <= kPanelColumns<T>)
        PrefetchAhead(static_cast<const T*>(block.panels) + k * row_stride,
                      kSteps * row_stride * sizeof(T));
      // Parts of long rows end before the processor's own prefetching has begun.
      constexpr int64_t kLongRow = 256, kHeadBytes = 512;
      if (row_stride > block.columns && row_stride >= kLongRow) {
        for (int i = kSteps; i < 2 * kSteps; ++i)
          PrefetchAhead(static_cast<const T*>(block.panels) + k * row_stride,
                        std::min<int64_t>(block.columns * sizeof(T), kHeadBytes),
                        i * row_stride * sizeof(T));
      }
      for (int64_t row = 0; row < block.rows; ++row) {
        AddScaledRows<kSteps>(static_cast<const T*>(block.left) + row * block.left_stride + k,
                              static_cast<const T*>(block.panels) + k * row_stride, row_stride,
                              block.columns, block.continues || k > 0, result(row), tails[row]);
      }
    }
  };
  take.template operator()<8>();
  take.template operator()<3>();
  take.template operator()<2>();
  take.template operator()<1>();
  for (int64_t row = 0; row < block.rows && ragged > 0; ++row)
    hn::StoreN(hn::Load(d, tails[row]), d, result(row) + whole, ragged);
}

template <class T>
MatMulKernels KernelsOf() {
  if constexpr (kTuned<T> && !Half<T>) {
    return {kPanelColumns<T>, kLanes<T>,       Pack<T>,        Multiply<T>,
            kLanes<T> / 2,    MultiplyThin<T>, MultiplyFlat<T>};
  } else {
    return {kPanelColumns<T>, kTuned<T> ? kLanes<T> : kPanelColumns<T>, Pack<T>, Multiply<T>};
  }
}

MatMulKernels Find(DType dtype) {
  if (IsHalf(dtype)) return dtype == DType::kF16 ? KernelsOf<Float16>() : KernelsOf<BFloat16>();
  if (IsFloat(dtype)) return dtype == DType::kF32 ? KernelsOf<float>() : KernelsOf<double>();
  return ByteSize(dtype) == 4 ? KernelsOf<uint32_t>() : KernelsOf<uint64_t>();
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

MatMulKernels FindMatMulKernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(Find)(dtype); }

}  // namespace stillgraph::internal
#endif
