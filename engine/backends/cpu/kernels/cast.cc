// Casts. Most are plain loops over Convert, which the compiler vectorises for each target.
#include <bit>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/cast.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

// A bool is read as a byte, since the lanes past the end of a tile may hold any bits.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class From, class To>
void Cast(const MapCall& call) {
  const From* HWY_RESTRICT from = static_cast<const From*>(call.data[0]);
  Stored<To>* HWY_RESTRICT to = static_cast<Stored<To>*>(call.result);
  for (size_t i = 0, count = call.count; i < count; ++i) to[i] = Convert<To>(from[i]);
}

// The compiler's own loop for this is several times slower.
template <class To>
void NarrowToInteger(const MapCall& call) {
  const hn::ScalableTag<float> d;
  const auto* from = static_cast<const float*>(call.data[0]);
  auto* to = static_cast<To*>(call.result);
  constexpr int kVectors = sizeof(float) / sizeof(To);
  for (size_t i = 0, count = call.count; i < count; i += kVectors * hn::Lanes(d)) {
    StoreNarrowed<kVectors>(
        [&](int k) HWY_ATTR { return hn::LoadU(d, from + i + k * hn::Lanes(d)); }, to + i);
  }
}

void WidenFloat16(const MapCall& call) {
  const auto* from = static_cast<const Float16*>(call.data[0]);
  auto* to = static_cast<float*>(call.result);
#if HWY_TARGET == HWY_EMU128
  for (size_t i = 0, count = call.count; i < count; ++i) to[i] = Convert<float>(from[i]);
#else
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> d16;
  for (size_t i = 0, count = call.count; i < count; i += hn::Lanes(d)) {
    const auto narrow = hn::LoadU(d16, reinterpret_cast<const hwy::float16_t*>(from + i));
    hn::StoreU(hn::PromoteTo(d, narrow), d, to + i);
  }
#endif
}

template <class From>
void NarrowToFloat16(const MapCall& call) {
#if HWY_TARGET == HWY_EMU128
  // Without the hardware conversion, Highway promises nothing about infinities and NaN.
  Cast<From, Float16>(call);
#else
  const hn::ScalableTag<From> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> d16;
  const auto* from = static_cast<const From*>(call.data[0]);
  auto* to = static_cast<hwy::float16_t*>(call.result);
  for (size_t i = 0, count = call.count; i < count; i += hn::Lanes(d)) {
    hn::StoreU(hn::DemoteTo(d16, hn::LoadU(d, from + i)), d16, to + i);
  }
#endif
}

void WidenBFloat16(const MapCall& call) {
  const uint16_t* HWY_RESTRICT from = static_cast<const uint16_t*>(call.data[0]);
  float* HWY_RESTRICT to = static_cast<float*>(call.result);
  for (size_t i = 0, count = call.count; i < count; ++i)
    to[i] = std::bit_cast<float>(uint32_t{from[i]} << 16);
}

// This is done by hand, because the hardware instruction flushes subnormals to zero.
void NarrowToBFloat16(const MapCall& call) {
  const float* HWY_RESTRICT from = static_cast<const float*>(call.data[0]);
  uint16_t* HWY_RESTRICT to = static_cast<uint16_t*>(call.result);
  for (size_t i = 0, count = call.count; i < count; ++i) {
    const auto bits = std::bit_cast<uint32_t>(from[i]);
    const uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1);
    to[i] = (std::isnan(from[i]) ? bits | 0x400000 : rounded) >> 16;
  }
}

template <class From, class To>
MapKernel KernelFor() {
  if constexpr (Half<From>) {
    if (!std::is_same_v<To, float>) return nullptr;
    return std::is_same_v<From, Float16> ? WidenFloat16 : WidenBFloat16;
  } else if constexpr (std::is_same_v<To, Float16> && Float<From>) {
    return NarrowToFloat16<From>;
  } else if constexpr (std::is_same_v<To, BFloat16> && std::is_same_v<From, float>) {
    return NarrowToBFloat16;
  } else if constexpr (std::is_same_v<From, float> && Integer<To> && sizeof(To) <= 2) {
    return NarrowToInteger<To>;
  } else if constexpr (Integer<From> && Integer<To>) {
    // Between integers, the result's signedness never matters, and the source's matters only in
    // widening.
    using Source = std::conditional_t<sizeof(From) < sizeof(To), From, std::make_unsigned_t<From>>;
    return Cast<Source, std::make_unsigned_t<To>>;
  } else {
    return Cast<From, To>;
  }
}

MapKernel Find(DType from, DType to) {
  return VisitDType(from, [&]<class From>() {
    return VisitDType(to, []<class To>() { return KernelFor<Stored<From>, To>(); });
  });
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

MapKernel FindCastKernel(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(Find)(from, to); }

}  // namespace stillgraph::internal
#endif
