// Puts rows and weights into the layouts that the microkernels of quantized.cc read.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "stillgraph/engine/backends/cpu/kernels/quantized_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/quantized_operands.cc"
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
constexpr hn::ScalableTag<uint32_t> du32;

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
      total = dots::AddPairs(dots::AddPairs(total, dots::Widened<true>(packed, false), ones),
                             dots::Widened<true>(packed, true), ones);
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

OperandKernels Operands() {
  return {ConvertBytes, SumRuns, SplitRows, QuantizeRow, PackBytes, Dequantize};
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Operands);

OperandKernels FindOperandKernels() { return HWY_DYNAMIC_DISPATCH(Operands)(); }

}  // namespace stillgraph::internal
#endif
