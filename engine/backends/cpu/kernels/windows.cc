// The microkernels of convolutions and pools.
#include <algorithm>

#include "stillgraph/engine/backends/cpu/kernels/window_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/windows.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());

void FindRuns(const WindowList& windows, const Triple& tap, const Triple& limits, uintptr_t bytes,
              uintptr_t outside, uintptr_t* HWY_RESTRICT runs) {
  const auto [z, y, x] = windows.corners;
  const uintptr_t* const addresses = windows.addresses;
  const auto within = [tap, limits](int axis, int64_t corner) {
    return static_cast<uint64_t>(corner + tap[axis]) < static_cast<uint64_t>(limits[axis]);
  };
#pragma clang loop interleave(disable)
  for (int64_t i = 0, count = windows.count; i < count; ++i) {
    const int axes = int{within(0, z[i])} + int{within(1, y[i])} + int{within(2, x[i])};
    const uintptr_t address = addresses[i] + bytes;
    runs[i] = axes == 3 ? address : outside;
  }
}

// If the visits were calls, the sums would be in memory and not in registers.
template <int kRows, int kVectors, class Visit>
HWY_INLINE void ForEachSum(const Visit& visit) {
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) {
    [[clang::always_inline]] visit(i / kVectors, i % kVectors);
  }
}

// Computes tiles of kRows pixels by kVectors vectors from `pixel` on, and returns the next pixel.
// Only the last vector may be ragged, and in a depthwise block none.
template <ConvBlock::Kind kKind, int kRows, int kVectors>
HWY_NOINLINE int64_t ConvolveTiles(const ConvBlock& given, int64_t pixel) {
  const ConvBlock block = given;
  const D d;
  const int64_t last_lanes = block.filters - (kVectors - 1) * kLanes;
  const auto is_whole = [&](int v) { return v + 1 < kVectors || last_lanes == kLanes; };

  // For groups: how many channels they have in all, and the first of these that each lane reads.
  const hn::RebindToSigned<D> di;
  int64_t channels = 0;
  HWY_ALIGN int32_t first_channels[kLanes] = {};
  for (int64_t lane = 0; kKind == ConvBlock::kGrouped && lane < block.filters;) {
    for (int64_t i = 0; i < block.group_filters; ++i)
      first_channels[lane++] = static_cast<int32_t>(channels);
    channels += block.run_length;
  }

  for (; pixel + kRows <= block.pixels; pixel += kRows) {
    const auto result = [&](int r, int v) {
      return block.results[pixel + r] + block.filter + v * kLanes;
    };
    V sums[kRows][kVectors];
    ForEachSum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
      sums[r][v] = !block.continues ? hn::Zero(d)
                   : is_whole(v)    ? hn::LoadU(d, result(r, v))
                                    : hn::LoadN(d, result(r, v), last_lanes);
    });
    const float* weights = block.panel;
    const auto step = [&](const auto& factor) HWY_ATTR __attribute__((always_inline)) {
      if constexpr (kKind == ConvBlock::kDense && kIsCrowded<kRows, kVectors>) {
        AddOuterProduct(
            sums, [&](int r) HWY_ATTR { return factor(r, 0); },
            [&](int v) HWY_ATTR { return hn::LoadU(d, weights + v * kLanes); });
      } else {
        ForEachSum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
          sums[r][v] = hn::MulAdd(factor(r, v), hn::LoadU(d, weights + v * kLanes), sums[r][v]);
        });
      }
      weights += block.pitch;
    };
    // The first tiles each prefetch one cache line of every row of the next panel.
    const int64_t line = std::min<int64_t>(pixel / kRows * 16, (kVectors - 1) * kLanes);
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(block.next_panel) -
                            reinterpret_cast<uintptr_t>(block.panel) + line * sizeof(float);
    const uintptr_t* runs = block.runs + pixel;
    for (int64_t run = 0; run < block.run_count; ++run, runs += block.pixels) {
      const float* x[kRows];
      for (int r = 0; r < kRows; ++r)
        x[r] = reinterpret_cast<const float*>(runs[r]);  // NOLINT(performance-no-int-to-ptr)
      if constexpr (kKind == ConvBlock::kDense) {
        // A narrow panel is often one group, and uses each line too briefly to hide a miss.
        for (int r = 0; r < kRows && kVectors == 1; ++r)
          hwy::Prefetch(x[r] + block.channel + block.run_length);
#pragma GCC unroll 2
        for (int64_t k = block.channel, end = k + block.run_length; k < end; ++k) {
          if constexpr (kVectors > 1) PrefetchAhead(weights, 1, ahead);
          step([&](int r, int) HWY_ATTR { return hn::Set(d, x[r][k]); });
        }
      } else if constexpr (kKind == ConvBlock::kDepthwise) {
        step([&](int r, int v)
                 HWY_ATTR { return hn::LoadU(d, x[r] + block.channel + v * kLanes); });
      } else {
        V groups[kRows];
        for (int r = 0; r < kRows; ++r) groups[r] = hn::LoadN(d, x[r] + block.channel, channels);
        auto picks = hn::Load(di, first_channels);
#pragma clang loop unroll(disable)
        for (int64_t k = 0; k < block.run_length; ++k, picks = hn::Add(picks, hn::Set(di, 1))) {
          const auto indices = hn::IndicesFromVec(d, picks);
          step([&](int r, int) HWY_ATTR { return hn::TableLookupLanes(groups[r], indices); });
        }
      }
    }
    ForEachSum<kRows, kVectors>([&](int r, int v) HWY_ATTR {
      is_whole(v) ? hn::StoreU(sums[r][v], d, result(r, v))
                  : hn::StoreN(sums[r][v], d, result(r, v), last_lanes);
    });
  }
  return pixel;
}

// As in the GEMM, a panel has two vectors where there are 16 registers, and four where there
// are 32.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_EMU128 ? 2 : 4;

template <ConvBlock::Kind kKind, int kVectors = kPanelVectors>
void ConvolvePanel(const ConvBlock& block) {
  if constexpr (kVectors > 1) {
    if (block.filters <= (kVectors - 1) * kLanes) return ConvolvePanel<kKind, kVectors - 1>(block);
  }
  constexpr int kRows = kVectors == 1 ? ConvBlock::kNarrowRows : kKind == ConvBlock::kDense ? 6 : 4;
  int64_t pixel = ConvolveTiles<kKind, kRows, kVectors>(block, 0);
  if (pixel + 3 <= block.pixels) pixel = ConvolveTiles<kKind, 3, kVectors>(block, pixel);
  if (pixel < block.pixels) ConvolveTiles<kKind, 1, kVectors>(block, pixel);
}

void Convolve(const ConvBlock& block) {
  if (block.kind == ConvBlock::kDense) return ConvolvePanel<ConvBlock::kDense>(block);
  if (block.kind == ConvBlock::kGrouped) return ConvolvePanel<ConvBlock::kGrouped, 1>(block);
  // Channels that do not fill a vector go as groups of one, whose loads are masked.
  ConvBlock part = block;
  const int64_t whole = part.filters &= -kLanes;
  if (whole > 0) ConvolvePanel<ConvBlock::kDepthwise>(part);
  if (whole == block.filters) return;
  part.filters = block.filters - whole;
  part.channel += whole;
  part.filter += whole;
  part.panel += whole;
  ConvolvePanel<ConvBlock::kGrouped, 1>(part);
}

// Computes one vector of channels for a tile of pixels, of which it stores the first `count`.
template <int kStride, bool kRagged>
HWY_INLINE void SlideTile(const SlidingBlock& block, const float* const* pixels, int64_t step,
                          int64_t channel, const float* weights, int64_t count, float* result) {
  constexpr int kPixels = SlidingBlock::kPixels;
  const D d;
  const int64_t lanes = block.channels - channel, taps = block.taps[2], pitch = block.pitch;
  V sums[kPixels];
  ForEachSum<kPixels, 1>([&](int i, int) HWY_ATTR { sums[i] = hn::Zero(d); });
  for (int64_t row = block.taps[1]; row > 0;
       --row, pixels += block.dilation[1] * block.pixel_pitch) {
    int64_t tap = 0;
    const auto take = [&]<int kTaps>() HWY_ATTR __attribute__((always_inline)) {
      V factors[kTaps];
#pragma GCC unroll 8
      for (int k = 0; k < kTaps; ++k, weights += pitch) factors[k] = hn::LoadU(d, weights);
#pragma GCC unroll 32
      for (int j = 0; j < (kPixels - 1) * kStride + kTaps; ++j) {
        if (j % kStride >= kTaps) continue;
        const float* const from = pixels[(tap + j) * step] + channel;
        const V x = kRagged ? hn::LoadN(d, from, lanes) : hn::LoadU(d, from);
#pragma GCC unroll 8
        for (int i = 0; i < kPixels; ++i) {
          if (const int k = j - i * kStride; k >= 0 && k < kTaps)
            sums[i] = hn::MulAdd(x, factors[k], sums[i]);
        }
      }
    };
    // Emulated vectors are too many for the registers, so there these would only add code.
    if constexpr (HWY_TARGET != HWY_EMU128) {
      for (; tap + 7 <= taps; tap += 7) take.template operator()<7>();
      if (tap + 5 <= taps) {
        take.template operator()<5>();
        tap += 5;
      }
      if (tap + 3 <= taps) {
        take.template operator()<3>();
        tap += 3;
      }
    }
#pragma clang loop unroll(disable)
    for (; tap < taps; ++tap) take.template operator()<1>();
  }
  ForEachSum<kPixels, 1>([&](int i, int) HWY_ATTR {
    if (i >= count) return;
    float* const to = result + i * step * block.column_stride + channel;
    kRagged ? hn::StoreN(sums[i], d, to, lanes) : hn::StoreU(sums[i], d, to);
  });
}

// Goes down each column of tiles, so that the rows which they share stay in L1.
template <int kStride, bool kDilated>
HWY_NOINLINE void Slide(const SlidingBlock& given) {
  const SlidingBlock block = given;
  const int64_t step = kDilated ? block.dilation[2] : 1;
  const int64_t panel_floats = block.taps[1] * block.taps[2] * block.pitch;
  for (int64_t first = 0; first < block.columns; first += SlidingBlock::kPixels * step) {
    for (int64_t column = first; column < std::min(first + step, block.columns); ++column) {
      const int64_t count = (block.columns - column + step - 1) / step;
      for (int64_t row = 0; row < block.rows; ++row) {
        const float* const* const pixels =
            block.pixels + row * block.stride[1] * block.pixel_pitch + column * kStride;
        float* const result = block.result + row * block.row_stride + column * block.column_stride;
        const float* panel = block.panels;
        int64_t channel = 0, lane = 0;
        for (; channel + kLanes <= block.channels; channel += kLanes) {
          SlideTile<kStride, false>(block, pixels, step, channel, panel + lane, count, result);
          lane += kLanes;
          if (lane < block.pitch) continue;
          lane = 0;
          panel += panel_floats;
        }
        if (channel < block.channels)
          SlideTile<kStride, true>(block, pixels, step, channel, panel + lane, count, result);
      }
    }
  }
}

void ConvolveSliding(const SlidingBlock& block) {
  if (block.stride[2] == 2) return Slide<2, false>(block);
  block.dilation[2] == 1 ? Slide<1, false>(block) : Slide<1, true>(block);
}

// Computes tiles of kFilters by kVectors from position `at` on, and returns the next position.
template <int kFilters, int kVectors>
HWY_NOINLINE int64_t PlanarTiles(const PlanarRow& given, int64_t filter, int64_t at) {
  const PlanarRow row = given;
  const D d;
  const auto tile = [&]<bool kRagged>() HWY_ATTR __attribute__((always_inline)) {
    const int64_t last_lanes = row.length - at - (kVectors - 1) * kLanes;
    const auto load = [&](const float* from, int v) HWY_ATTR {
      return kRagged && v + 1 == kVectors ? hn::LoadN(d, from + v * kLanes, last_lanes)
                                          : hn::LoadU(d, from + v * kLanes);
    };
    float* const result = row.result + filter * row.result_stride + at;
    V sums[kFilters][kVectors];
    ForEachSum<kFilters, kVectors>([&](int f, int v) HWY_ATTR {
      sums[f][v] = row.continues ? load(result + f * row.result_stride, v) : hn::Zero(d);
    });
    const float* weights = row.weights + filter;
    for (int64_t term = 0; term < row.terms; ++term, weights += row.filters) {
      const float* const x = row.planes + row.offsets[term] + at;
      ForEachSum<kFilters, kVectors>([&](int f, int v) HWY_ATTR {
        sums[f][v] = hn::MulAdd(load(x, v), hn::Set(d, weights[f]), sums[f][v]);
      });
    }
    ForEachSum<kFilters, kVectors>([&](int f, int v) HWY_ATTR {
      float* const to = result + f * row.result_stride + v * kLanes;
      kRagged&& v + 1 == kVectors ? hn::StoreN(sums[f][v], d, to, last_lanes)
                                  : hn::StoreU(sums[f][v], d, to);
    });
    at += kVectors * kLanes;
  };
  while (at + kVectors * kLanes <= row.length) tile.template operator()<false>();
  if (at + (kVectors - 1) * kLanes < row.length) tile.template operator()<true>();
  return at;
}

template <int kFilters, int kVectors>
void PlanarFilters(const PlanarRow& row, int64_t filter, int64_t at = 0) {
  if (at + (kVectors - 1) * kLanes < row.length)
    at = PlanarTiles<kFilters, kVectors>(row, filter, at);
  if constexpr (kVectors > 1) PlanarFilters<kFilters, kVectors / 2>(row, filter, at);
}

void ConvolvePlanar(const PlanarRow& row) {
  for (int64_t filter = 0; filter < row.filters; filter += 4) {
    switch (row.filters - filter) {
      case 1:
        return PlanarFilters<1, 8>(row, filter);
      case 2:
        return PlanarFilters<2, 4>(row, filter);
      case 3:
        return PlanarFilters<3, kPanelVectors>(row, filter);
      default:
        PlanarFilters<4, kPanelVectors>(row, filter);
    }
  }
}

// Each load serves a whole column of taps. The last tile each way overlaps the one before it.
template <int kSide>
HWY_NOINLINE void SlideDown(const PlanarBlock& given) {
  const PlanarBlock block = given;
  // The sums take half of the registers.
  constexpr int kRows = 2 * kPanelVectors;
  static_assert(kRows <= PlanarBlock::kMinRows);
  const D d;
  const int64_t last = block.columns - kLanes;
  for (int64_t next = 0; next < block.rows; next += kRows) {
    const int64_t row = std::min(next, block.rows - kRows);
    for (int64_t column = 0; column < block.columns; column += 2 * kLanes) {
      const int64_t at[] = {std::min(column, last), std::min(column + kLanes, last)};
      V sums[kRows][2];
      ForEachSum<kRows, 2>([&](int r, int v) HWY_ATTR { sums[r][v] = hn::Zero(d); });
      const float* line = block.plane + row * block.pitch;
#pragma GCC unroll 16
      for (int j = 0; j < kRows + kSide - 1; ++j, line += block.pitch) {
#pragma GCC unroll 8
        for (int tap = 0; tap < kSide; ++tap) {
          const V x[] = {hn::LoadU(d, line + at[0] + tap), hn::LoadU(d, line + at[1] + tap)};
          ForEachSum<kRows, 2>([&](int r, int v) HWY_ATTR {
            if (const int k = j - r; k >= 0 && k < kSide)
              sums[r][v] = hn::MulAdd(x[v], hn::Set(d, block.weights[k * kSide + tap]), sums[r][v]);
          });
          ForEachSum<kRows, 2>([&](int r, int v) HWY_ATTR {
            if (j >= r && j - r < kSide) FinishFirst(sums[r][v]);
          });
        }
      }
      ForEachSum<kRows, 2>([&](int r, int v) HWY_ATTR {
        hn::StoreU(sums[r][v], d, block.result + (row + r) * block.result_pitch + at[v]);
      });
    }
  }
}

void SlidePlanar(const PlanarBlock& block) {
  (block.side == 3 ? SlideDown<3> : block.side == 5 ? SlideDown<5> : SlideDown<7>)(block);
}

// As LargerLanes over all of them, in half the instructions. The largest is negative only if all
// are, which settles the sign of a zero.
template <size_t kCount>
HWY_INLINE V LargestOf(const Vectors<V, kCount>& xs) {
  V largest = xs[0], signs = xs[0];
  auto has_nan = hn::IsNaN(xs[0]);
#pragma GCC unroll 8
  for (size_t i = 1; i < kCount; ++i) {
    largest = hn::Max(largest, xs[i]);
    signs = hn::And(signs, xs[i]);
    if (i % 2 == 1)
      has_nan = hn::Or(has_nan, hn::IsEitherNaN(xs[i], xs[std::min(i + 1, kCount - 1)]));
  }
  return hn::IfThenElse(has_nan, hn::NaN(D()), hn::CopySign(largest, signs));
}

template <bool kSums, int kTaps = PoolCall::kMaxTaps>
#if HWY_TARGET == HWY_EMU128
[[gnu::cold]]  // It would be unrolled for each emulated lane.
#endif
void Pool(const PoolCall& given) {
  if constexpr (kTaps > 1) {
    if (given.tap_count < kTaps) return Pool<kSums, kTaps - 1>(given);
  }
  const PoolCall call = given;
  const float* taps[kTaps];
  std::copy_n(call.taps, kTaps, taps);
  const auto combine = [&](int64_t at, int64_t lanes) HWY_ATTR __attribute__((always_inline)) {
    Vectors<V, kTaps> xs;
#pragma GCC unroll 8
    for (int tap = 0; tap < kTaps; ++tap) xs[tap] = LoadWidened(D(), taps[tap] + at, lanes);
    if constexpr (!kSums && kTaps > 1) return LargestOf(xs);
#pragma GCC unroll 8
    for (int tap = 1; tap < kTaps; ++tap) xs[0] = hn::Add(xs[0], xs[tap]);
    return xs[0];
  };
  const int64_t last = call.columns - kLanes;
  for (int64_t row = 0; row < call.rows; ++row) {
    float* const result = call.result + row * call.result_stride;
    if (last < 0) {
      hn::StoreN(combine(row * call.stride, call.columns), D(), result, call.columns);
      continue;
    }
    // The last vector overlaps the one before it, so it is computed before that overwrites a tap.
    const V end = combine(row * call.stride + last, kLanes);
#pragma clang loop unroll(disable)
    for (int64_t j = 0; j < last; j += kLanes)
      hn::StoreU(combine(row * call.stride + j, kLanes), D(), result + j);
    hn::StoreU(end, D(), result + last);
  }
}

WindowKernels Find() {
  return {kLanes,         FindRuns,    Convolve,    ConvolveSliding,
          ConvolvePlanar, SlidePlanar, Pool<false>, Pool<true>};
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

WindowKernels FindWindowKernels() { return HWY_DYNAMIC_DISPATCH(Find)(); }

}  // namespace stillgraph::internal
#endif
