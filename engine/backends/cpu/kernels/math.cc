// Pow, Remainder and the transcendental functions, except those in chain.cc. On f32 most use
// Highway's versions over the range where those are accurate. The C library computes the other
// lanes, and all of f64.
#include <bit>
#include <numbers>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/ir/evaluate.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/math.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
#include "stillgraph/engine/backends/cpu/kernels/activations-inl.h"
#include "stillgraph/engine/backends/cpu/kernels/operands-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

using enum MapFn;

template <MapFn kFn, class T>
void EachElement(const MapCall& call) {
  const auto *x = static_cast<const T*>(call.data[0]), *y = static_cast<const T*>(call.data[1]);
  auto* result = static_cast<T*>(call.result);
  for (size_t i = 0; i < call.count; ++i) {
    if constexpr (Float<T>) {
      result[i] = static_cast<T>(Lookup(kFn)(x[i & call.mask[0]], y[i & call.mask[1]]));
    } else {
      result[i] = static_cast<T>(WrappingPower(x[i & call.mask[0]], y[i & call.mask[1]]));
    }
  }
}

#if HWY_TARGET != HWY_EMU128

// e^x in doubles, for x from -700 to 700, with a relative error of 2e-9.
template <class V, size_t kCount>
HWY_INLINE auto RoughExp(const Vectors<V, kCount>& xs) {
  const hn::DFromV<V> d;
  const V rounder = hn::Set(d, 0x1.8p52 + 1023);
  const auto biased = Zip(
      [&](V x) HWY_ATTR { return hn::MulAdd(x, hn::Set(d, std::numbers::log2e), rounder); }, xs);
  const auto reduce = [&](V x, V n) HWY_ATTR {
    return hn::NegMulAdd(hn::Sub(n, rounder), hn::Set(d, std::numbers::ln2), x);
  };
  const auto fractions =
      Polynomial(Zip(reduce, xs, biased), 0.001383680788692, 0.008374845906167, 0.04166822784385,
                 0.1666641981294, 0.499999920625, 1.000000036402, 1.000000000556);
  return Zip([](V fraction, V n) HWY_ATTR { return hn::Mul(fraction, PowerOfTwo(n)); }, fractions,
             biased);
}

template <class V, size_t kCount>
HWY_INLINE auto GeluTanhLanes(const Vectors<V, kCount>& xs) {
  const hn::DFromV<V> d;
  const auto exponent = [&](V x) HWY_ATTR {
    constexpr double kScale = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const V near = hn::Min(AtLeast(x, -kGeluReach), hn::Set(d, kGeluReach));
    return hn::Mul(
        near, hn::MulAdd(hn::Mul(near, near), hn::Set(d, 0.044715 * kScale), hn::Set(d, kScale)));
  };
  const auto finish = [&](V x, V odds) HWY_ATTR {
    return hn::Div(AtLeast(x, -kGeluReach), hn::Add(hn::Set(d, 1), odds));
  };
  return Zip(finish, xs, RoughExp(Zip(exponent, xs)));
}

// This is computed in doubles, since for very negative x it magnifies the rounding of any step a
// hundred times.
void GeluTanh(const MapCall& call) {
  const hn::ScalableTag<double> d;
  const hn::Rebind<float, decltype(d)> df;
  constexpr size_t kLanes = hn::MaxLanes(d), kCount = kMaxVectorBytes / sizeof(float) / kLanes;
  const auto* const from = static_cast<const float*>(call.data[0]);
  auto* const to = static_cast<float*>(call.result);
  for (size_t i = 0, count = call.count; i < count; i += kCount * kLanes) {
    Vectors<hn::Vec<decltype(d)>, kCount> xs;
    for (size_t k = 0; k < kCount; ++k) xs[k] = LoadWidened(d, from + i + k * kLanes);
    xs = GeluTanhLanes(xs);
    for (size_t k = 0; k < kCount; ++k)
      hn::StoreU(hn::DemoteTo(df, xs[k]), df, to + i + k * kLanes);
  }
}

// Whether the function's argument or intermediate values need more bits than an f32 has.
constexpr bool InDoubles(MapFn fn) {
  return fn == kExpm1 || fn == kAsinh || fn == kAcosh || fn == kAtanh || fn == kPow || fn == kSin ||
         fn == kCos || fn == kTan || fn == kSinh || fn == kCosh || fn == kAtan2 || fn == kHypot;
}

constexpr bool KeepsZero(MapFn fn) {
  return fn == kExpm1 || fn == kLog1p || fn == kSin || fn == kTan || fn == kAsin || fn == kAtan ||
         fn == kSinh || fn == kAsinh || fn == kAtanh;
}

// The lanes that Compute gets right. NaN never is one.
template <MapFn kFn, class V>
HWY_INLINE auto Ordinary(V x, V y) {
  const hn::DFromV<V> d;
  const auto between = [&](V v, float low, float high) HWY_ATTR {
    return hn::And(hn::Gt(v, hn::Set(d, low)), hn::Lt(v, hn::Set(d, high)));
  };
  constexpr float kHuge = 1e37F, kTiny = 1e-37F;
  if constexpr (kFn == kLog || kFn == kLog2 || kFn == kLog10)
    return between(x, kTiny, kHuge);
  else if constexpr (kFn == kLog1p)
    return between(x, -1, kHuge);
  else if constexpr (kFn == kSin || kFn == kCos || kFn == kTan)
    return between(x, -39000, 39000);
  else if constexpr (kFn == kAsin || kFn == kAcos || kFn == kAtanh)
    return between(x, -1, 1);
  else if constexpr (kFn == kExpm1 || kFn == kSinh || kFn == kCosh)
    return between(x, -87, 87);
  else if constexpr (kFn == kAtan || kFn == kAsinh)
    return between(x, -kHuge, kHuge);
  else if constexpr (kFn == kAcosh)
    return between(x, 1, kHuge);
  else if constexpr (kFn == kPow)
    return hn::And(between(x, 0, kHuge), between(y, -kHuge, kHuge));
  else if constexpr (kFn == kHypot)
    return hn::And(hn::IsFinite(x), hn::IsFinite(y));
  else
    return hn::And(between(hn::Abs(x), 0, kHuge), between(hn::Abs(y), 0, kHuge));
}

template <MapFn kFn, class D, class V>
HWY_INLINE V Compute(D d, V x, V y) {
  if constexpr (kFn == kExpm1) return hn::Expm1(d, x);
  if constexpr (kFn == kLog) return hn::Log(d, x);
  if constexpr (kFn == kLog1p) return hn::Log1p(d, x);
  if constexpr (kFn == kLog2) return hn::Log2(d, x);
  if constexpr (kFn == kLog10) return hn::Log10(d, x);
  if constexpr (kFn == kSin) return hn::Sin(d, x);
  if constexpr (kFn == kCos) return hn::Cos(d, x);
  if constexpr (kFn == kTan) return hn::Div(hn::Sin(d, x), hn::Cos(d, x));
  if constexpr (kFn == kAsin) return hn::Asin(d, x);
  if constexpr (kFn == kAcos) return hn::Acos(d, x);
  if constexpr (kFn == kAtan) return hn::Atan(d, x);
  if constexpr (kFn == kAtan2) return hn::Atan2(d, x, y);
  if constexpr (kFn == kSinh) return hn::Sinh(d, x);
  if constexpr (kFn == kAsinh) return hn::Asinh(d, x);
  if constexpr (kFn == kAcosh) return hn::Acosh(d, x);
  if constexpr (kFn == kAtanh) return hn::Atanh(d, x);
  if constexpr (kFn == kHypot) return hn::Sqrt(hn::MulAdd(x, x, hn::Mul(y, y)));
  if constexpr (kFn == kCosh) {
    const V half = hn::Mul(RoughExp(Vectors<V, 1>{x})[0], hn::Set(d, 0.5));
    return hn::Add(half, hn::Div(hn::Set(d, 0.25), half));
  }
  if constexpr (kFn == kPow) {
    // Close enough that a power which an f32 can hold comes out exactly.
    const V exponent = hn::Clamp(hn::Mul(y, hn::Log(d, x)), hn::Set(d, -200), hn::Set(d, 200));
    return RoughExp(Vectors<V, 1>{exponent})[0];
  }
}

// Recomputes the other lanes with the C library, one at a time, so that no result depends on its
// neighbours.
HWY_NOINLINE void Mend(MapFn fn, const float* x, const float* y, uint64_t lanes, float* result) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int i = std::countr_zero(lanes);
    result[i] = static_cast<float>(Lookup(fn)(x[i], y[i]));
  }
}

template <MapFn kFn>
void EachVector(const MapCall& call) {
  const hn::ScalableTag<std::conditional_t<InDoubles(kFn), double, float>> d;
  const hn::Rebind<float, decltype(d)> df;
  const AnyOperand<float> first(call, 0), second(call, 1);
  auto* const result = static_cast<float*>(call.result);
  for (size_t i = 0, count = call.count; i < count; i += hn::Lanes(d)) {
    const float *x_at = first.data + (i & first.mask), *y_at = second.data + (i & second.mask);
    const auto x = LoadWidened(d, x_at), y = LoadWidened(d, y_at);
    const auto ordinary = Ordinary<kFn>(x, y);
    auto wide = Compute<kFn>(d, x, y);
    if constexpr (KeepsZero(kFn)) wide = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), x, wide);
    hn::Vec<decltype(df)> value;
    if constexpr (InDoubles(kFn)) {
      value = hn::DemoteTo(df, wide);
    } else {
      value = wide;
    }
    if (!hn::AllTrue(d, ordinary)) [[unlikely]] {
      float lanes[hn::MaxLanes(df)];
      hn::StoreU(value, df, lanes);
      Mend(kFn, x_at, y_at, hn::BitsFromMask(d, hn::Not(ordinary)), lanes);
      value = hn::LoadU(df, lanes);
    }
    if (!InDoubles(kFn) && call.stream) {
      hn::Stream(value, df, result + i);
    } else {
      hn::StoreU(value, df, result + i);
    }
  }
}

#endif

template <MapFn kFn>
MapKernel KernelFor(DType dtype) {
  if (dtype == DType::kF64) return EachElement<kFn, double>;
  if (dtype != DType::kF32) return nullptr;
#if HWY_TARGET != HWY_EMU128
  constexpr bool kInChains =
      kFn == kExp || kFn == kSigmoid || kFn == kTanh || kFn == kErf || kFn == kGelu;
  if constexpr (kFn == kGeluTanh) {
    return GeluTanh;
  } else if constexpr (kFn != kRemainder && !kInChains) {
    return EachVector<kFn>;
  }
#endif
  return EachElement<kFn, float>;
}

template <int kFn = static_cast<int>(kRemainder)>
MapKernel FindFrom(MapFn fn, DType dtype) {
  if (static_cast<int>(fn) == kFn) return KernelFor<static_cast<MapFn>(kFn)>(dtype);
  if constexpr (kFn < static_cast<int>(kGeluTanh)) return FindFrom<kFn + 1>(fn, dtype);
  return nullptr;
}

MapKernel Find(MapFn fn, DType dtype) {
  if (fn != kPow) return FindFrom(fn, dtype);
  if (IsFloat(dtype)) return KernelFor<kPow>(dtype);
  return VisitWidth(ByteSize(dtype), []<class T>() -> MapKernel { return EachElement<kPow, T>; });
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

MapKernel FindMathKernel(MapFn fn, DType dtype) { return HWY_DYNAMIC_DISPATCH(Find)(fn, dtype); }

}  // namespace stillgraph::internal
#endif
