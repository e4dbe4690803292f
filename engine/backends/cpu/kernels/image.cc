#include <algorithm>

#include "stillgraph/engine/backends/cpu/kernels/image_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/image.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

template <class Term, class Sum>
void AddRunningSums(const IntegralRow& given) {
  const IntegralRow row = given;
  const auto* const terms = static_cast<const Term*>(row.terms);
  const auto* const above = static_cast<const Sum*>(row.above);
  auto* const result = static_cast<Sum*>(row.result);
  const hn::ScalableTag<Sum> d;
  constexpr int64_t kLanes = hn::MaxLanes(d), kRounds = hwy::CeilLog2(kLanes);
  int64_t i = 0;
  if (row.channels <= kLanes) {
    // Each round adds the lanes that lie twice as far back as in the round before. The carry is the
    // last sum of each lane's channel in the previous vector.
    Sum back[kRounds + 1][kLanes];
    for (int64_t lane = 0, channel = 0; lane < kLanes; ++lane) {
      for (int64_t round = 0; round < kRounds; ++round)
        back[round][lane] = std::max<int64_t>(lane - (row.channels << round), 0);
      back[kRounds][lane] = kLanes - row.channels + channel;
      if (++channel == row.channels) channel = 0;
    }
    auto carry = hn::Zero(d);
    for (; i + kLanes <= row.length; i += kLanes) {
      auto sums = LoadWidened(d, terms + i);
#pragma GCC unroll 4
      for (int64_t round = 0; round < kRounds; ++round) {
        const auto earlier = hn::TableLookupLanes(sums, hn::SetTableIndices(d, back[round]));
        sums = hn::MaskedAddOr(sums, hn::Not(hn::FirstN(d, row.channels << round)), sums, earlier);
      }
      sums = hn::Add(sums, carry);
      carry = hn::TableLookupLanes(sums, hn::SetTableIndices(d, back[kRounds]));
      hn::StoreU(hn::Add(sums, hn::LoadU(d, above + i)), d, result + i);
    }
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < row.length; ++i) {
    const int64_t left = i - row.channels;
    result[i] = terms[i] + above[i] + (left < 0 ? 0 : result[left] - above[left]);
  }
}

template <class Pixel, class Sum>
void SumColumns(const void* from, int64_t rows, int64_t length, void* to) {
  const hn::ScalableTag<Sum> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto* const pixels = static_cast<const Pixel*>(from);
  auto* const sums = static_cast<Sum*>(to);
  std::fill_n(sums, length, 0);
  // A few rows at a time keep the loads in order for the prefetcher, and spare most of the stores.
  constexpr int64_t kRows = 8;
  for (int64_t first = 0; first < rows; first += kRows) {
    for (int64_t j = 0; j < length; j += kLanes) {
      const int64_t lanes = std::min(kLanes, length - j);
      auto total = LoadWidened(d, sums + j, lanes);
      for (int64_t row = first; row < std::min(rows, first + kRows); ++row)
        total = hn::Add(total, LoadWidened(d, pixels + row * length + j, lanes));
      lanes == kLanes ? hn::StoreU(total, d, sums + j) : hn::StoreN(total, d, sums + j, lanes);
    }
  }
}

template <class Pixel, class Sum>
constexpr IntegralKernels kIntegral{AddRunningSums<Pixel, Sum>, AddRunningSums<Sum, Sum>,
                                    SumColumns<Pixel, Sum>};

IntegralKernels FindIntegral(int64_t pixel_width, int64_t sum_width) {
  if (sum_width == 4)
    return pixel_width == 1 ? kIntegral<uint8_t, uint32_t> : kIntegral<uint16_t, uint32_t>;
  return pixel_width == 1 ? kIntegral<uint8_t, uint64_t> : kIntegral<uint16_t, uint64_t>;
}

// A shuffle looks up the low four bits in sixteen bytes, and the high four then choose among the
// sixteen results, one bit at a time.
template <int kBits, class V>
HWY_INLINE V LookUpPart(const uint8_t* table, V low, V indices) {
  const hn::DFromV<V> d;
  if constexpr (kBits == 4) {
    return hn::TableLookupBytes(hn::LoadDup128(d, table), low);
  } else {
    constexpr uint8_t kHalf = 1 << (kBits - 1);
    return hn::IfThenElse(hn::TestBit(indices, hn::Set(d, kHalf)),
                          LookUpPart<kBits - 1>(table + kHalf, low, indices),
                          LookUpPart<kBits - 1>(table, low, indices));
  }
}

void LookUp(const uint8_t* HWY_RESTRICT table, const uint8_t* indices, int64_t count,
            uint8_t* HWY_RESTRICT result) {
  const hn::ScalableTag<uint8_t> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  // With only sixteen lanes, the shuffles are no fewer than the loads that they replace.
  for (; kLanes > 16 && i + kLanes <= count; i += kLanes) {
    const auto index = hn::LoadU(d, indices + i);
    hn::StoreU(LookUpPart<8>(table, hn::And(index, hn::Set(d, 15)), index), d, result + i);
  }
#pragma clang loop vectorize(disable)
  for (; i < count; ++i) result[i] = table[indices[i]];
}

LookUpKernel FindLookUp() { return LookUp; }

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(FindIntegral);
HWY_EXPORT(FindLookUp);

IntegralKernels FindIntegralKernels(int64_t pixel_width, int64_t sum_width) {
  return HWY_DYNAMIC_DISPATCH(FindIntegral)(pixel_width, sum_width);
}

LookUpKernel FindLookUpKernel() { return HWY_DYNAMIC_DISPATCH(FindLookUp)(); }

}  // namespace stillgraph::internal
#endif
