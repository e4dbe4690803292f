// Matrix products: a tile of the result stays in registers while a strip of rows meets a panel.
#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/element.h"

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

// With six rows, the sums take 12 of AVX2's 16 registers, and 24 of the 32 that the others have.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_EMU128 ? 2 : 4;

template <class T>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
template <class T>
constexpr int64_t kPanelColumns = kPanelVectors * kLanes<T>;

template <class T>
void Pack(const void* matrix, int64_t row_stride, int64_t column_stride, int64_t depth,
          int64_t columns, void* panels) {
  constexpr int64_t kWidth = kPanelColumns<T>;
  T* HWY_RESTRICT to = static_cast<T*>(panels);
  for (int64_t first = 0; first < columns; first += kWidth) {
    const T* HWY_RESTRICT from = static_cast<const T*>(matrix) + first * column_stride;
    const int64_t width = std::min(kWidth, columns - first);
    for (int64_t k = 0; k < depth; ++k, to += kWidth) {
      if (width == kWidth && column_stride == 1) {
        std::memcpy(to, from + k * row_stride, kWidth * sizeof(T));
        continue;
      }
      std::fill_n(to, kWidth, 0);
      for (int64_t j = 0; j < width; ++j) to[j] = from[k * row_stride + j * column_stride];
    }
  }
}

// The tile of kRows by kVectors vectors at (row, column); its last columns may lie beyond the
// block's. Meanwhile it asks for a cache line at `ahead` for every four steps.
template <class T, int kRows, int kVectors>
HWY_NOINLINE void MultiplyTile(const MatMulBlock& block, int64_t row, int64_t column,
                               uintptr_t ahead) {
  const hn::ScalableTag<T> d;
  const int64_t left_stride = block.left_stride, result_stride = block.result_stride;
  const int64_t panel_stride = block.panel_stride;
  const T* left = static_cast<const T*>(block.left) + row * left_stride;
  const T* right = static_cast<const T*>(block.panels) + column / kPanelColumns<T> * panel_stride;
  T* const result = static_cast<T*>(block.result) + row * result_stride + column;
  const int64_t width = block.columns - column;
  const auto each_sum = [&](const auto& visit) HWY_ATTR {
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) visit(i / kVectors, i % kVectors);
  };
  const auto lanes_of = [&](int v) { return std::max<int64_t>(width - v * kLanes<T>, 0); };
  const bool whole = width >= kVectors * kLanes<T>;

  hn::Vec<decltype(d)> sums[kRows][kVectors];
  each_sum([&](int r, int v) HWY_ATTR {
    const T* const at = result + r * result_stride + v * kLanes<T>;
    sums[r][v] = !block.continues ? hn::Zero(d)
                 : whole          ? hn::LoadU(d, at)
                                  : hn::LoadN(d, at, lanes_of(v));
  });
  const auto step = [&]() HWY_ATTR {
    each_sum([&](int r, int v) HWY_ATTR {
      const auto weights =
          hn::Load(d, right + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes<T>);
      sums[r][v] = hn::MulAdd(hn::Set(d, left[r * left_stride]), weights, sums[r][v]);
    });
    ++left;
    right += kPanelColumns<T>;
  };
  int64_t steps_left = block.depth;
  for (; steps_left >= 4; steps_left -= 4, ahead += 64) {
    hwy::Prefetch(reinterpret_cast<const char*>(ahead));  // NOLINT(performance-no-int-to-ptr)
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) step();
  }
#pragma clang loop unroll(disable)
  for (; steps_left > 0; --steps_left) step();
  each_sum([&](int r, int v) HWY_ATTR {
    T* const at = result + r * result_stride + v * kLanes<T>;
    whole ? hn::StoreU(sums[r][v], d, at) : hn::StoreN(sums[r][v], d, at, lanes_of(v));
  });
}

// Only f32 repays a kernel for each number of rows.
template <class T>
constexpr bool kTuned = std::is_same_v<T, float> && HWY_TARGET != HWY_EMU128;

template <class T, int kVectors>
HWY_INLINE void MultiplyPanel(const MatMulBlock& block, int64_t column) {
  const int64_t panel_bytes = block.panel_stride * sizeof(T);
  // The first four strips fetch the next panel between them.
  uintptr_t ahead =
      reinterpret_cast<uintptr_t>(block.panels) + (column / kPanelColumns<T> + 1) * panel_bytes;
  int64_t row = 0;
  const auto strip = [&]<int kRows>() HWY_ATTR {
    MultiplyTile<T, kRows, kVectors>(block, row, column, ahead);
    if (row < 3 * kMatMulRows) ahead += block.depth * 16;
    row += kRows;
  };
  // Seven or eight rows go better as two strips that each fill the pipelines.
  const auto rows_left = [&] { return block.rows - row; };
  while (rows_left() >= kMatMulRows && !(kTuned<T> && (rows_left() == 7 || rows_left() == 8))) {
    strip.template operator()<kMatMulRows>();
  }
  if constexpr (kTuned<T>) {
    if (rows_left() == 5) strip.template operator()<5>();
    while (rows_left() >= 4) strip.template operator()<4>();
    if (rows_left() == 3) strip.template operator()<3>();
    if (rows_left() == 2) strip.template operator()<2>();
  }
  while (rows_left() > 0) strip.template operator()<1>();
}

// Few rows make too few sums to hide a multiply-add's latency, so they take several panels at once.
template <class T, int kRows, int kPanels>
HWY_INLINE int64_t MultiplyWide(const MatMulBlock& block, int64_t column) {
  for (; block.rows == kRows && column + kPanels * kPanelColumns<T> <= block.columns;
       column += kPanels * kPanelColumns<T>) {
    MultiplyTile<T, kRows, kPanels * kPanelVectors>(block, 0, column,
                                                    reinterpret_cast<uintptr_t>(block.left));
  }
  return column;
}

template <class T>
void Multiply(const MatMulBlock& block) {
  int64_t column = 0;
  if constexpr (kTuned<T>) {
    column = MultiplyWide<T, 1, 4>(block, column);
    column = MultiplyWide<T, 1, 2>(block, column);
    column = MultiplyWide<T, 2, 2>(block, column);
  }
  for (; column < block.columns; column += kPanelColumns<T>) {
    if constexpr (kTuned<T>) {
      if (block.columns - column <= kLanes<T>) return MultiplyPanel<T, 1>(block, column);
    }
    MultiplyPanel<T, kPanelVectors>(block, column);
  }
}

template <class T>
constexpr MatMulKernels kKernels = {kPanelColumns<T>, Pack<T>, Multiply<T>};

MatMulKernels Find(DType dtype) {
  if (IsFloat(dtype)) return dtype == DType::kF32 ? kKernels<float> : kKernels<double>;
  return ByteSize(dtype) == 4 ? kKernels<uint32_t> : kKernels<uint64_t>;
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
