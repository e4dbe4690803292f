#include <algorithm>
#include <bit>

#include "stillgraph/engine/backends/cpu/kernels/quantized_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/requantize.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> df;
constexpr hn::ScalableTag<int32_t> di;
using Floats = hn::Vec<decltype(df)>;
using Integers = hn::Vec<decltype(di)>;
constexpr int64_t kLanes = hn::MaxLanes(df);

// The steps from a zero point that a byte can hold.
struct Bounds {
  explicit HWY_INLINE Bounds(const Requantization::Rounding& rounding) {
    const float lowest = (rounding.is_signed ? -128.0F : 0) - rounding.zero_point;
    low = hn::Set(df, rounding.relu ? 0 : lowest);
    high = hn::Set(df, lowest + 255);
  }

  Floats low, high;
};

// Adding this rounds a small number to a whole one, which is then in the low bits.
constexpr float kRounder = 0x1.8p23F;

bool AreFinite(const Requantization::Columns& numbers, int64_t columns) {
  const int64_t count = numbers.first == nullptr ? 0 : numbers.varies ? columns : 1;
  auto finite = hn::SetMask(df, true);
#pragma clang loop unroll(disable)
  for (int64_t i = 0; i < count; i += kLanes)
    finite =
        hn::And(finite, hn::IsFinite(LoadWidened(df, static_cast<const float*>(numbers.first) + i,
                                                 std::min(kLanes, count - i))));
  return hn::AllTrue(df, finite);
}

// Takes kVectors vectors of columns down all the rows. Only a single vector may be ragged.
template <int kVectors, bool kAddsResidual>
HWY_NOINLINE void RequantizeColumns(const Requantization& given, int64_t column) {
  const Requantization call = given;
  const int64_t lanes = kVectors > 1 ? kLanes : std::min(kLanes, call.columns - column);
  const auto columns_of = [&](auto d, const Requantization::Columns& numbers, int v) HWY_ATTR {
    const auto* const first = static_cast<const hn::TFromD<decltype(d)>*>(numbers.first);
    return first == nullptr ? hn::Zero(d)
           : numbers.varies ? LoadWidened(d, first + column + v * kLanes, lanes)
                            : hn::Set(d, *first);
  };
  Vectors<Integers, kVectors> integer_bias;
  Vectors<Floats, kVectors> scale, bias;
  for (int v = 0; v < kVectors; ++v) {
    integer_bias[v] = columns_of(di, call.integer_bias, v);
    scale[v] = columns_of(df, call.scale, v);
    bias[v] = columns_of(df, call.bias, v);
  }
  const Bounds first(call.first), second(call.second);
  // Bytes are worked on as unsigned, so signed ones have their top bit flipped on the way in and
  // out.
  const int flip = call.first.is_signed ? 0x80 : 0;
  const hn::CappedTag<uint8_t, kVectors * kLanes> bytes;
  const auto zero_point =
      hn::Set(di, static_cast<int>((kAddsResidual ? call.second : call.first).zero_point) + flip -
                      std::bit_cast<int32_t>(kRounder));
  const auto residual_zero = hn::Set(df, call.residual_zero + static_cast<float>(flip));

  for (int64_t row = 0; row < call.rows; ++row) {
    const int64_t at = row * call.pitch + column;
    const auto steps_at = [&](int v) HWY_ATTR {
      const Integers sums = hn::Add(
          hn::LoadU(di, call.sums + row * call.stride + column + v * kLanes), integer_bias[v]);
      Floats steps = hn::Clamp(hn::Add(hn::Mul(hn::ConvertTo(df, sums), scale[v]), bias[v]),
                               first.low, first.high);
      if constexpr (kAddsResidual) {
        const Integers residual = LoadWidened(
            di, reinterpret_cast<const uint8_t*>(call.residual_bytes) + at + v * kLanes, lanes);
        const Floats own = hn::Mul(hn::Round(steps), hn::Set(df, call.own_scale));
        const Floats other =
            hn::Mul(hn::Sub(hn::ConvertTo(df, hn::Xor(residual, hn::Set(di, flip))), residual_zero),
                    hn::Set(df, call.residual_scale));
        steps = hn::Clamp(hn::Div(hn::Add(own, other), hn::Set(df, call.divisor)), second.low,
                          second.high);
      }
      return hn::Add(hn::BitCast(di, hn::Add(steps, hn::Set(df, kRounder))), zero_point);
    };
    auto* const to = reinterpret_cast<uint8_t*>(call.result) + at;
    if constexpr (kVectors == 1) {
      const auto packed = hn::Xor(hn::DemoteTo(bytes, steps_at(0)), hn::Set(bytes, flip));
      lanes == kLanes ? hn::StoreU(packed, bytes, to) : hn::StoreN(packed, bytes, to, lanes);
    } else {
      const auto pair = [&](int v) HWY_ATTR {
        return hn::OrderedDemote2To(hn::ScalableTag<int16_t>(), steps_at(v), steps_at(v + 1));
      };
      if constexpr (kVectors == 2) {
        hn::StoreU(hn::Xor(hn::DemoteTo(bytes, pair(0)), hn::Set(bytes, flip)), bytes, to);
      } else {
        hn::StoreU(hn::Xor(hn::OrderedDemote2To(bytes, pair(0), pair(2)), hn::Set(bytes, flip)),
                   bytes, to);
      }
    }
  }
}

template <bool kAddsResidual>
void RequantizeAll(const Requantization& call) {
  int64_t column = 0;
  if constexpr (HWY_TARGET != HWY_EMU128) {
    for (; column + 4 * kLanes <= call.columns; column += 4 * kLanes)
      RequantizeColumns<4, kAddsResidual>(call, column);
    for (; column + 2 * kLanes <= call.columns; column += 2 * kLanes)
      RequantizeColumns<2, kAddsResidual>(call, column);
  }
  for (; column < call.columns; column += kLanes) RequantizeColumns<1, kAddsResidual>(call, column);
}

bool Requantize(const Requantization& call) {
  if (!AreFinite(call.scale, call.columns) || !AreFinite(call.bias, call.columns)) return false;
  call.residual_bytes != nullptr ? RequantizeAll<true>(call) : RequantizeAll<false>(call);
  return true;
}

RequantizeKernel Find() { return Requantize; }

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

RequantizeKernel FindRequantizeKernel() { return HWY_DYNAMIC_DISPATCH(Find)(); }

}  // namespace stillgraph::internal
#endif
