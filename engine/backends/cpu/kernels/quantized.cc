// The microkernels of the integer and quantized products.
#include <atomic>
#include <cstring>
#include <utility>

#include "stillgraph/engine/backends/cpu/kernels/quantized_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/quantized.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/dots-inl.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

using enum WeightFormat;
using dots::D;
using dots::V;
constexpr int64_t kLanes = hn::MaxLanes(D());
constexpr hn::ScalableTag<float> df;
constexpr hn::ScalableTag<uint8_t> du8;
[[maybe_unused]] constexpr hn::ScalableTag<int8_t> di8;
[[maybe_unused]] constexpr hn::ScalableTag<int16_t> di16;

// As in the GEMM, a panel has two vectors where there are 16 registers, and four where there
// are 32.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_EMU128 ? 2 : 4;

// NEON multiplies only bytes of one signedness, so it takes 128 off the unsigned operand, and its
// sums begin with what that leaves out. It has no use for split rows.
constexpr bool kIsNeon = HWY_TARGET_IS_NEON;

HWY_INLINE V Nibbles(V bytes, bool high) {
  return hn::And(high ? hn::ShiftRight<4>(bytes) : bytes, hn::Set(D(), 0x0f0f0f0f));
}

[[maybe_unused]] HWY_INLINE V Splat(const std::byte* word) {
  int32_t number;
  std::memcpy(&number, word, sizeof(number));
  return hn::Set(D(), number);
}

HWY_INLINE V Words(const std::byte* first, int vector) {
  return hn::LoadU(D(), reinterpret_cast<const int32_t*>(first) + vector * kLanes);
}

// Adds each lane's two i16, times a factor.
template <int16_t kFactor>
[[maybe_unused]] HWY_INLINE V AddHalves(V sums, V halves) {
#if HWY_TARGET == HWY_AVX2
  // A tile needs all 16 registers, and the compiler would spill a sum to keep the factor in one.
  static constexpr auto kFactors = __m256i{} + kFactor * 0x0001000100010001;
  asm("vpmaddwd %1, %0, %0" : "+x"(halves.raw) : "m"(kFactors));
  return hn::Add(sums, halves);
#else
  return dots::AddPairs(sums, halves, hn::BitCast(D(), hn::Set(di16, kFactor)));
#endif
}

// The sums of kRows rows by kVectors vectors of columns, which stay in registers.
template <WeightFormat kFormat, bool kDots, int kRows, int kVectors>
class Tile {
 public:
  HWY_INLINE Tile(const PanelProduct& product, int64_t row)
      : p_(product),
        row_(row),
        within_(kSplit ? row % SplitTile::kRows : 0),
        prepared_(product.prepared + (row - within_) * product.row_bytes) {}

  HWY_INLINE void Run() {
    // The first tiles each prefetch one cache line of every step of the next panel. A tile that is
    // alone has to keep the memory busy by itself.
    constexpr int64_t kLines = (kStepBytes + 63) / 64, kAloneAhead = 2048;
    const bool is_alone = p_.rows <= 2;
    const int64_t ahead = is_alone
                              ? kAloneAhead
                              : p_.layout.BytesOfColumn() * p_.columns + row_ / kRows % kLines * 64;
    const std::byte* weights = p_.panel;
    const std::byte* x[kRows];
    for (int r = 0; r < kRows; ++r)
      x[r] = kScaled  ? prepared_ + r * p_.row_bytes + p_.elements_at
             : kSplit ? prepared_ + SplitTile::kStepsAt + (within_ + r) * SplitTile::kDepth
                      : RowAt(r).first;
    // Gives the offset after the steps.
    const auto add_steps = [&](int64_t at, int64_t steps) HWY_ATTR __attribute__((always_inline)) {
#if HWY_TARGET_IS_NEON
      // One load of a row serves several steps.
      constexpr int kSteps = (kDots ? 16 : 8) / kLeftBytes;
#pragma clang loop unroll(disable)
      for (; kSteps > 1 && steps >= kSteps;
           steps -= kSteps, weights += kSteps * kStepBytes, at += kSteps * kLeftBytes) {
        PrefetchAhead(weights, kRows <= 2 ? kSteps * kStepBytes : 1, ahead);
        AddSteps<kSteps>(x, at, weights);
      }
#endif
      // On Zen 3 the loop is 5% slower where it begins late in a cache line.
#pragma clang loop unroll(disable)
      [[clang::code_align(64)]] for (; steps > 0;
                                     --steps, weights += kStepBytes, at += kLeftBytes) {
        PrefetchAhead(weights, kRows <= 2 ? kStepBytes : 1, ahead);
        AddStep(x, at, weights);
      }
      return at;
    };
    for (int64_t block = 0, at = 0; block < (kScaled ? p_.layout.blocks : 1); ++block) {
      const std::byte* const header = weights;
      weights += p_.layout.header_words() * kWordBytes;
      Start(header, block);
      if constexpr (kScaled) at = add_steps(at, p_.layout.block_words);
      if constexpr (kSplit) {
        const SplitTile tile{p_.layout.block_words / 2};
        const std::byte* const first = weights;
        at = add_steps(0, tile.steps);
#pragma clang loop unroll(disable)
        for (const auto* index = reinterpret_cast<const int32_t*>(prepared_ + tile.indices_at());
             *index >= 0; ++index, at += kLeftBytes)
          AddStep<8>(x, at, first + *index * kStepBytes);
      }
#pragma clang loop unroll(disable)
      for (int64_t run = 0; !kScaled && !kSplit && run < p_.runs.count; ++run) {
        if constexpr (kFormat == kInteger)
          add_steps(p_.runs.offsets[run], (p_.runs.length + 3) >> 2);
        if constexpr (kFormat == kDepthwise)
          AddTap(x, p_.runs.offsets[run] + p_.channel, weights + run / 4 * kWordBytes, run % 4,
                 header + kWordBytes);
      }
      Finish(header, block);
    }
  }

 private:
  static constexpr bool kScaled = kFormat >= kBytes,
                        kSplit = kFormat == kInteger && !kDots && !kIsNeon;
  static constexpr int64_t kWordBytes = kVectors * sizeof(V);
  // What a step takes of the weights, and how far it moves along a row.
  static constexpr int64_t kStepBytes = kSplit ? 2 * kWordBytes : kWordBytes,
                           kLeftBytes = kSplit                ? SplitTile::kStepBytes
                                        : kFormat == kNibbles ? 8
                                                              : 4;

  // If the visits were calls, the sums would be in memory and not in registers.
  template <class Visit>
  HWY_INLINE void Each(const Visit& visit) {
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) {
      [[clang::always_inline]] visit(sums_[i], i / kVectors, i % kVectors);
    }
  }

  HWY_INLINE const BlockTerms& TermsOf(int r, int64_t block) const {
    return reinterpret_cast<const BlockTerms*>(prepared_ + r * p_.row_bytes)[block];
  }

  HWY_INLINE const IntegerRow& RowAt(int r) const {
    return reinterpret_cast<const IntegerRow*>(prepared_)[within_ + r];
  }

  HWY_INLINE void Start(const std::byte* header, int64_t block) {
    const V minus_zero = hn::Set(D(), kScaled || !p_.rows_are_alike ? 0 : -RowAt(0).zero_point);
    Each([&](V& sums, int r, int v) HWY_ATTR {
      sums = kScaled ? hn::Set(D(), TermsOf(r, block).sum) : hn::Mul(minus_zero, Words(header, v));
      if constexpr (kSplit) sums = hn::Sub(sums, hn::ShiftLeft<7>(hn::Set(D(), RowAt(r).sum)));
      if constexpr (kIsNeon && kFormat == kBytes) sums = hn::Zero(D());
      if constexpr (kIsNeon && kFormat == kInteger) {
        const V depth = hn::Set(D(), static_cast<int32_t>(p_.runs.count * p_.runs.length));
        const V of_weights = hn::MulAdd(depth, Words(header + kWordBytes, v), Words(header, v));
        sums = hn::Add(sums, hn::ShiftLeft<7>(of_weights));
      }
    });
  }

#if HWY_TARGET_IS_NEON
  template <int kSteps>
  HWY_INLINE void AddSteps(const std::byte* const* x, int64_t first, const std::byte* weights) {
    constexpr int kWords = kSteps * kLeftBytes / 4;
    const V top_bits = hn::BitCast(D(), hn::Set(du8, 0x80));
    V left[kRows];
    for (int r = 0; r < kRows; ++r) {
      const hn::FixedTag<uint8_t, 4 * kWords> part;
      left[r] =
          hn::ResizeBitCast(D(), hn::LoadU(part, reinterpret_cast<const uint8_t*>(x[r] + first)));
      if constexpr (kFormat == kInteger) left[r] = hn::Xor(left[r], top_bits);
    }
    const auto add_word = [&]<int kWord>() HWY_ATTR __attribute__((always_inline)) {
      const std::byte* const step = weights + kWord * 4 / kLeftBytes * kStepBytes;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        V bytes = Words(step, v);
        if constexpr (kFormat == kBytes) bytes = hn::Xor(bytes, top_bits);
        if constexpr (kFormat == kNibbles) bytes = Nibbles(bytes, kWord % 2 == 1);
#pragma GCC unroll 6
        for (int r = 0; r < kRows; ++r) {
          V& sums = sums_[r * kVectors + v];
          sums = dots::AddSignedDots<kDots, kWord>(sums, bytes, left[r]);
        }
      }
    };
    [&]<int... kWord>(std::integer_sequence<int, kWord...>) HWY_ATTR
        __attribute__((always_inline)) {
          (add_word.template operator()<kWord>(), ...);
        }(std::make_integer_sequence<int, kWords>());
  }

  template <int16_t = 1>
  HWY_INLINE void AddStep(const std::byte* const* x, int64_t first, const std::byte* weights) {
    AddSteps<1>(x, first, weights);
  }
#else
  // `kFactor` is for the high parts of split rows.
  template <int16_t kFactor = 1>
  HWY_INLINE void AddStep(const std::byte* const* x, int64_t first, const std::byte* weights) {
    const auto left = [&](int r, int64_t at) HWY_ATTR { return Splat(x[r] + first + at); };
    if constexpr (kSplit || (kFormat == kNibbles && !kDots)) {
      // Four products fit 16 bits, as they always do for nibbles.
      Each([&](V& sums, int r, int v) HWY_ATTR {
        const auto pairs = [&](bool second) HWY_ATTR {
          const V bytes = kSplit ? Words(weights + (second ? kWordBytes : 0), v)
                                 : Nibbles(Words(weights, v), second);
          return hn::SatWidenMulPairwiseAdd(di16, hn::BitCast(du8, bytes),
                                            hn::BitCast(di8, left(r, second ? 4 : 0)));
        };
        sums = AddHalves<kFactor>(sums, hn::BitCast(D(), hn::Add(pairs(false), pairs(true))));
      });
      return;
    }
#pragma GCC unroll 2
    for (int half = 0; half < (kDots && kFormat != kNibbles ? 1 : 2); ++half) {
      Each([&](V& sums, int r, int v) HWY_ATTR {
        const V word = Words(weights, v);
        if constexpr (kFormat == kNibbles) {
          sums = dots::AddDots(sums, Nibbles(word, half == 1), left(r, 4 * half));
        } else if constexpr (kDots) {
          sums = kScaled ? dots::AddDots(sums, word, left(r, 0))
                         : dots::AddDots(sums, left(r, 0), word);
        } else {
          sums = dots::AddPairs(sums, dots::Widened<true>(left(r, 0), half == 1),
                                dots::Widened<false>(word, half == 1));
        }
      });
    }
  }
#endif

  HWY_INLINE void AddTap(const std::byte* const* x, int64_t at, const std::byte* weights,
                         int64_t byte, const std::byte* zero_points) {
    Each([&](V& sums, int r, int v) HWY_ATTR {
      const V weight =
          hn::ShiftRight<24>(hn::ShiftLeftSame(Words(weights, v), static_cast<int>(24 - 8 * byte)));
      const V left = LoadWidened(D(), reinterpret_cast<const uint8_t*>(x[r] + at) + v * kLanes);
      const V centred = hn::Sub(weight, Words(zero_points, v));
#if HWY_TARGET_IS_NEON
      sums = hn::MulAdd(left, centred, sums);
#else
      // The upper half of `left` is 0, so the weight's sign there adds nothing.
      sums =
          kDots ? dots::AddPairsAtOnce(sums, left, centred) : dots::AddPairs(sums, left, centred);
#endif
    });
  }

  HWY_INLINE void Finish(const std::byte* header, int64_t block) {
    const auto at = [&](int r, int v) { return (row_ + r) * p_.result_stride + v * kLanes; };
    if constexpr (kScaled) {
      auto* const result = static_cast<float*>(p_.result);
      const auto add = [&]<bool kZeroPoints>() HWY_ATTR __attribute__((always_inline)) {
        Each([&](V& sums, int r, int v) HWY_ATTR {
          auto steps = hn::ConvertTo(df, sums);
          if constexpr (kZeroPoints) {
            steps = hn::NegMulAdd(hn::BitCast(df, Words(header + kWordBytes, v)),
                                  hn::Set(df, static_cast<float>(TermsOf(r, block).sum)), steps);
          }
          const auto scale =
              hn::Mul(hn::BitCast(df, Words(header, v)), hn::Set(df, TermsOf(r, block).scale));
          hn::StoreU(hn::MulAdd(steps, scale, hn::LoadU(df, result + at(r, v))), df,
                     result + at(r, v));
        });
      };
      return p_.layout.has_zero_points ? add.template operator()<true>()
                                       : add.template operator()<false>();
    } else {
      if (!p_.rows_are_alike) {
        Each([&](V& sums, int r, int v) HWY_ATTR {
          sums = hn::Sub(sums, hn::Mul(hn::Set(D(), RowAt(r).zero_point), Words(header, v)));
          if (kFormat == kInteger)
            sums =
                hn::Sub(sums, hn::Mul(hn::Set(D(), RowAt(r).sum), Words(header + kWordBytes, v)));
        });
      }
      Each([&](V& sums, int r, int v)
               HWY_ATTR { hn::StoreU(sums, D(), static_cast<int32_t*>(p_.result) + at(r, v)); });
    }
  }

  const PanelProduct& p_;
  const int64_t row_, within_;
  const std::byte* const prepared_;  // The first row, or the SplitTile that it is within.
  V sums_[kRows * kVectors];
};

// Computes tiles from `row` on, and returns the next row.
template <WeightFormat kFormat, bool kDots, int kRows, int kVectors>
HWY_NOINLINE int64_t MultiplyTiles(const PanelProduct& given, int64_t row) {
  const PanelProduct product = given;
  for (; row + kRows <= product.rows; row += kRows)
    Tile<kFormat, kDots, kRows, kVectors>(product, row).Run();
  return row;
}

// Without dot products, or for nibbles, the registers have no room for six rows. Nor have
// NEON's, which also hold several steps of each row.
[[maybe_unused]] constexpr int TileRows(WeightFormat format, bool has_dots) {
  return format == kInteger && has_dots && !kIsNeon ? 6 : 4;
}

template <WeightFormat kFormat, bool kDots, int kVectors = kPanelVectors>
void MultiplyPanel(const PanelProduct& product) {
  if constexpr (kVectors > 1) {
    if (product.columns < kVectors * kLanes)
      return MultiplyPanel<kFormat, kDots, kVectors / 2>(product);
  }
  int64_t row = 0;
  // The portable target, and narrow panels of the rarer formats, are not worth more code.
  if constexpr (HWY_TARGET != HWY_EMU128 && (kFormat != kBytes || kVectors == kPanelVectors))
    row = MultiplyTiles<kFormat, kDots, TileRows(kFormat, kDots), kVectors>(product, row);
  if constexpr (HWY_TARGET != HWY_EMU128 && kFormat == kInteger && kVectors == kPanelVectors)
    row = MultiplyTiles<kFormat, kDots, 2, kVectors>(product, row);
  if (row < product.rows) MultiplyTiles<kFormat, kDots, 1, kVectors>(product, row);
}

template <bool kDots>
void Multiply(const PanelProduct& product) {
  switch (product.layout.format) {
    case kInteger:
      return MultiplyPanel<kInteger, kDots>(product);
    case kDepthwise:
      return MultiplyPanel<kDepthwise, (kDots && !kIsNeon)>(product);
    case kBytes:
      return MultiplyPanel<kBytes, kDots>(product);
    case kNibbles:
      return MultiplyPanel<kNibbles, kDots>(product);
  }
}

QuantizedKernels Find(bool may_use_dots) {
  // Asking the processor is slow in a virtual machine.
  static std::atomic<int> has_dots = -1;
  if (has_dots < 0) has_dots = dots::HasDots() ? 1 : 0;
  const bool uses_dots = may_use_dots && has_dots == 1;
  auto multiply = Multiply<false>;
  if (uses_dots) multiply = Multiply<dots::kMayHaveDots>;
  return {FindOperandKernels(), kLanes, kPanelVectors * kLanes, !uses_dots && !kIsNeon, multiply};
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {
namespace {

std::atomic<bool> may_use_dots = true;

}  // namespace

HWY_EXPORT(Find);

QuantizedKernels FindQuantizedKernels() { return HWY_DYNAMIC_DISPATCH(Find)(may_use_dots); }

void AllowDotProducts(bool allowed) { may_use_dots = allowed; }

}  // namespace stillgraph::internal
#endif
