#include <algorithm>
#include <atomic>
#include <cmath>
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
using D = hn::ScalableTag<int32_t>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());
constexpr hn::ScalableTag<float> df;
constexpr hn::ScalableTag<uint8_t> du8;
[[maybe_unused]] constexpr hn::ScalableTag<int8_t> di8;
constexpr hn::ScalableTag<uint16_t> du16;
constexpr hn::ScalableTag<int16_t> di16;
constexpr hn::ScalableTag<uint32_t> du32;

// As in the GEMM, a panel has two vectors where there are 16 registers, and four where there
// are 32.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_EMU128 ? 2 : 4;

// NEON multiplies only bytes of one signedness, so it takes 128 off the unsigned operand, and its
// sums begin with what that leaves out. It has no use for split rows.
constexpr bool kIsNeon = HWY_TARGET_IS_NEON;

// Adds the products of each lane's two i16.
HWY_INLINE V AddPairs(V sums, V x, V y) {
  return hn::Add(sums, hn::WidenMulPairwiseAdd(D(), hn::BitCast(di16, x), hn::BitCast(di16, y)));
}

// The even or the odd bytes, as 16-bit numbers.
template <bool kSigned>
HWY_INLINE V Widened(V bytes, bool odd) {
  const auto halves =
      hn::BitCast(std::conditional_t<kSigned, decltype(di16), decltype(du16)>(), bytes);
  return hn::BitCast(D(), hn::ShiftRight<8>(odd ? halves : hn::ShiftLeft<8>(halves)));
}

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
  return AddPairs(sums, halves, hn::BitCast(D(), hn::Set(di16, kFactor)));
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
          sums =
              AddPairs(sums, Widened<true>(left(r, 0), half == 1), Widened<false>(word, half == 1));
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
      sums = kDots ? dots::AddPairsAtOnce(sums, left, centred) : AddPairs(sums, left, centred);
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
      return MultiplyPanel < kDepthwise, kDots && !kIsNeon > (product);
    case kBytes:
      return MultiplyPanel<kBytes, kDots>(product);
    case kNibbles:
      return MultiplyPanel<kNibbles, kDots>(product);
  }
}

void ConvertBytes(const std::byte* from, int64_t count, bool flips, std::byte* to) {
  const auto* HWY_RESTRICT const bytes = reinterpret_cast<const uint8_t*>(from);
  auto* HWY_RESTRICT const result = reinterpret_cast<uint8_t*>(to);
  constexpr int64_t kStep = sizeof(V);
  const auto flip = hn::Set(du8, flips ? 0x80 : 0);
  int64_t i = 0;
#pragma clang loop unroll(disable)
  for (; i + kStep <= count; i += kStep)
    hn::StoreU(hn::Xor(hn::LoadU(du8, bytes + i), flip), du8, result + i);
  if (i < count)
    hn::StoreN(hn::Xor(LoadFirst(du8, bytes + i, count - i), flip), du8, result + i, count - i);
}

int64_t SumRuns(const std::byte* row, const Runs& runs) {
  constexpr int64_t kStep = sizeof(V);
  auto sums = hn::SumsOf8(hn::Zero(du8));
  for (int64_t run = 0; run < runs.count; ++run) {
    const auto* const first = reinterpret_cast<const uint8_t*>(row + runs.offsets[run]);
#pragma clang loop unroll(disable)
    for (int64_t i = 0; i < runs.length; i += kStep)
      sums =
          hn::Add(sums, hn::SumsOf8(LoadWidened(du8, first + i, std::min(kStep, runs.length - i))));
  }
  return static_cast<int64_t>(hn::ReduceSum(hn::DFromV<decltype(sums)>(), sums));
}

// Writes one SplitTile. `centre` is taken off, and is a multiple of 8.
HWY_INLINE void SplitFourRows(const IntegerRow* const* rows, const Runs& runs, int centre,
                              const SplitTile& tile, std::byte* to) {
  constexpr hn::CappedTag<uint8_t, SplitTile::kStepBytes> d;
  constexpr hn::Repartition<int16_t, decltype(d)> d16;
  constexpr hn::Repartition<uint32_t, decltype(d)> d32;
  constexpr hn::Repartition<uint64_t, decltype(d)> d64;
  // A vector holds a step of this many rows.
  constexpr int64_t kTogether = hn::MaxLanes(d64), kParts = SplitTile::kRows / kTogether;
  const auto centres = hn::Set(d, centre);
  const auto in_last_step =
      hn::Lt(hn::And(hn::Iota(d, 0), hn::Set(d, 7)), hn::Set(d, ((runs.length - 1) & 7) + 1));
  // An element that is 128 above the centre would not fit an i8.
  const auto most = hn::Dup128VecFromValues(d16, 128, 128, 127, 127, 128, 128, 127, 127);
  auto* lows = reinterpret_cast<uint8_t*>(to + SplitTile::kStepsAt);
  auto* highs = reinterpret_cast<uint8_t*>(to + tile.highs_at());
  auto* indices = reinterpret_cast<int32_t*>(to + tile.indices_at());
  const std::byte* const firsts[] = {rows[0]->first, rows[1]->first, rows[2]->first,
                                     rows[3]->first};
  Vectors<hn::Vec<decltype(d64)>, kParts> sums;
  for (int i = 0; i < kParts; ++i) sums[i] = hn::Zero(d64);

  int32_t index = 0;
  const auto step = [&](int64_t at, bool is_last) HWY_ATTR __attribute__((always_inline)) {
    Vectors<hn::Vec<decltype(d)>, kParts> x;
    bool fits = true;
    for (int i = 0; i < kParts; ++i) {
      uint64_t elements[kTogether];
      for (int r = 0; r < kTogether; ++r)
        std::memcpy(&elements[r], firsts[i * kTogether + r] + at, SplitTile::kDepth);
      x[i] = hn::BitCast(d, hn::LoadU(d64, elements));
      if (is_last) x[i] = hn::IfThenElse(in_last_step, x[i], centres);
      sums[i] = hn::Add(sums[i], hn::SumsOf8(x[i]));
      // Each pair of the first word is added to the same pair of the second.
      const auto above = hn::BitCast(d32, hn::SaturatedSub(x[i], centres)),
                 below = hn::BitCast(d32, hn::SaturatedSub(centres, x[i]));
      const auto both =
          hn::SaturatedAdd(hn::BitCast(d, hn::OddEven(above, below)),
                           hn::BitCast(d, hn::Reverse2(d32, hn::OddEven(below, above))));
      fits &=
          hn::AllFalse(d16, hn::Gt(hn::SatWidenMulPairwiseAdd(
                                       d16, both, hn::Set(hn::RebindToSigned<decltype(d)>(), 1)),
                                   most));
      hn::StoreU(hn::Sub(x[i], centres), d, lows + i * hn::MaxLanes(d));
    }
    if (!fits) {
      for (int i = 0; i < kParts; ++i, highs += hn::MaxLanes(d)) {
        hn::StoreU(hn::And(x[i], hn::Set(d, 7)), d, lows + i * hn::MaxLanes(d));
        hn::StoreU(hn::Sub(hn::ShiftRight<3>(x[i]), hn::Set(d, centre / 8)), d, highs);
      }
      *indices++ = index;
    }
    lows += SplitTile::kStepBytes;
    ++index;
  };
  for (int64_t run = 0; run < runs.count; ++run) {
    int64_t at = runs.offsets[run];
    const int64_t end = at + runs.length;
#pragma clang loop unroll(disable)
    for (; at + SplitTile::kDepth <= end; at += SplitTile::kDepth) step(at, false);
    if (at < end) step(at, true);
  }
  *indices = -1;

  uint64_t totals[SplitTile::kRows];
  for (int i = 0; i < kParts; ++i) hn::StoreU(sums[i], d64, totals + i * kTogether);
  for (int r = 0; r < SplitTile::kRows; ++r)
    reinterpret_cast<IntegerRow*>(to)[r] = {
        nullptr, static_cast<int32_t>(totals[r] - tile.steps * SplitTile::kDepth * centre),
        rows[r]->zero_point - centre};
}

void SplitRows(const IntegerRow* rows, int64_t count, const Runs& given, std::byte* to) {
  const Runs runs = given;
  const SplitTile tile{runs.count * ((runs.length + SplitTile::kDepth - 1) / SplitTile::kDepth)};
  // The centre changes only the speed, so one row's mean serves. It keeps 32 from each end of the
  // range, since four elements at that end then still fit.
  const int64_t mean =
      SumRuns(rows[count / 2].first, runs) / std::max<int64_t>(runs.count * runs.length, 1);
  const auto centre = static_cast<int>(std::clamp<int64_t>((mean + 4) / 8 * 8, 32, 224));
  for (int64_t row = 0; row < count; row += SplitTile::kRows, to += tile.bytes()) {
    const IntegerRow* four[SplitTile::kRows];
    for (int r = 0; r < SplitTile::kRows; ++r) four[r] = rows + std::min(row + r, count - 1);
    SplitFourRows(four, runs, centre, tile, to);
  }
}

void QuantizeRow(const float* from, int64_t depth, int64_t block, const PanelLayout& layout,
                 BlockTerms* terms, std::byte* to) {
  const hn::Rebind<int8_t, D> narrow;
  const int64_t padded = layout.block_words * layout.DepthOfWord();
  const int32_t middle = layout.format == kNibbles ? 8 : 128;
  for (int64_t i = 0; i < layout.blocks; ++i, from += block) {
    const int64_t length = std::min(block, depth - i * block);
    const auto load = [&](int64_t k) HWY_ATTR {
      return LoadWidened(df, from + std::min(k, length),
                         std::clamp<int64_t>(length - k, 0, kLanes));
    };
    // As integers, the magnitudes are in order, and a NaN is the largest.
    V largest = hn::Zero(D()), sums = hn::Zero(D());
#pragma clang loop unroll(disable)
    for (int64_t k = 0; k < length; k += kLanes)
      largest = hn::Max(largest, hn::BitCast(D(), hn::Abs(load(k))));
    const auto scale = hn::Div(hn::BitCast(df, hn::MaxOfLanes(D(), largest)), hn::Set(df, 127));
#pragma clang loop unroll(disable)
    for (int64_t k = 0; k < padded; k += kLanes) {
      const V steps =
          hn::Clamp(hn::NearestInt(hn::Div(load(k), scale)), hn::Set(D(), -128), hn::Set(D(), 127));
      sums = hn::Add(sums, steps);
      hn::StoreU(hn::DemoteTo(narrow, steps), narrow,
                 reinterpret_cast<int8_t*>(to) + i * padded + k);
    }
    // With a scale of 0 or NaN, it does not matter what the steps have become.
    terms[i].sum = -middle * hn::ReduceSum(D(), sums);
    terms[i].scale = std::isinf(hn::GetLane(scale)) ? NAN : hn::GetLane(scale);
  }
  if (layout.format != kNibbles) return;
  // The low nibbles of a word are its even weights, so the even elements go first here too.
  const auto order =
      hn::Dup128VecFromValues(du8, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15);
  auto* const bytes = reinterpret_cast<uint8_t*>(to);
#pragma clang loop unroll(disable)
  for (int64_t k = 0; k < layout.blocks * padded; k += sizeof(V))
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(du8, bytes + k), order), du8, bytes + k);
}

void PackBytes(const std::byte* rows, int64_t words, int64_t columns, bool flips,
               bool for_split_rows, std::byte* to, int32_t* sums) {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(rows);
  const V flip = hn::BitCast(D(), hn::Set(du8, flips ? 0x80 : 0)), ones = hn::Set(D(), 0x10001);
  for (int64_t column = 0; column < columns; column += kLanes) {
    V total = hn::LoadU(D(), sums + column);
#pragma clang loop unroll(disable)
    for (int64_t word = 0; word < words; ++word) {
      V packed = flip;
      for (int i = 0; i < 4; ++i)
        packed = hn::Xor(
            packed,
            hn::ShiftLeftSame(LoadWidened(D(), bytes + (4 * word + i) * columns + column), 8 * i));
      total = AddPairs(AddPairs(total, Widened<true>(packed, false), ones),
                       Widened<true>(packed, true), ones);
      hn::StoreU(hn::Xor(packed, hn::BitCast(D(), hn::Set(du8, for_split_rows ? 0x80 : 0))), D(),
                 reinterpret_cast<int32_t*>(to) + word * columns + column);
    }
    hn::StoreU(total, D(), sums + column);
  }
}

template <int kBits>
void DequantizeWords(const PanelLayout& layout, const std::byte* block, int64_t columns,
                     int64_t first_word, int64_t words, float* to) {
  constexpr int kDepth = 32 / kBits;
  const auto* const header = reinterpret_cast<const float*>(block);
  const auto* const weights =
      reinterpret_cast<const uint32_t*>(block) + (layout.header_words() + first_word) * columns;
  const auto middle = hn::Set(df, 1 << (kBits - 1));
  for (int64_t column = 0; column < columns; column += kLanes) {
    const auto scale = hn::LoadU(df, header + column);
    const auto zero_point =
        layout.has_zero_points
            ? hn::NegMulAdd(hn::LoadU(df, header + columns + column), middle, middle)
            : middle;
#pragma clang loop unroll(disable)
    for (int64_t word = 0; word < words; ++word) {
      const auto packed = hn::LoadU(du32, weights + word * columns + column);
      PrefetchAhead(weights + word * columns + column, 1);
#pragma GCC unroll 8
      for (int k = 0; k < kDepth; ++k) {
        const auto steps =
            hn::And(hn::ShiftRightSame(packed, k * kBits), hn::Set(du32, (1 << kBits) - 1));
        hn::StoreU(hn::Mul(hn::Sub(hn::ConvertTo(df, hn::BitCast(D(), steps)), zero_point), scale),
                   df, to + (word * kDepth + k) * columns + column);
      }
    }
  }
}

void Dequantize(const PanelLayout& layout, const std::byte* block, int64_t columns,
                int64_t first_word, int64_t words, float* to) {
  (layout.format == kNibbles ? DequantizeWords<4> : DequantizeWords<8>)(layout, block, columns,
                                                                        first_word, words, to);
}

QuantizedKernels Find(bool may_use_dots) {
  // Asking the processor is slow in a virtual machine.
  static std::atomic<int> has_dots = -1;
  if (has_dots < 0) has_dots = dots::HasDots() ? 1 : 0;
  const bool uses_dots = may_use_dots && has_dots == 1;
  auto multiply = Multiply<false>;
  if (uses_dots) multiply = Multiply<dots::kMayHaveDots>;
  return {kLanes,
          kPanelVectors * kLanes,
          !uses_dots && !kIsNeon,
          multiply,
          ConvertBytes,
          SumRuns,
          SplitRows,
          QuantizeRow,
          PackBytes,
          Dequantize};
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
