// Pow, Remainder and the transcendental functions, except those in chain.cc. Most use Highway's
// versions over the range where those are accurate, and the C library computes the other lanes.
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
#include "stillgraph/engine/backends/cpu/kernels/precise_math-inl.h"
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

constexpr bool IsIdentityNearZero(MapFn fn) {
  return fn == kExpm1 || fn == kLog1p || fn == kSin || fn == kTan || fn == kAsin || fn == kAtan ||
         fn == kSinh || fn == kTanh || fn == kAsinh || fn == kAtanh;
}

constexpr double kWideExpIsZero = -746;

// The lanes whose `result` from Compute is right, as a T. NaN never is one.
template <MapFn kFn, class T, class V>
HWY_INLINE auto Ordinary(V x, V y, V result) {
  const hn::DFromV<V> d;
  const auto between = [&](V v, T low, T high) HWY_ATTR {
    return hn::And(hn::Gt(v, hn::Set(d, low)), hn::Lt(v, hn::Set(d, high)));
  };
  constexpr bool kSingle = sizeof(T) == 4;
  // In f64 the squares of these are normal numbers too.
  constexpr T kHuge = kSingle ? 1e37 : 1e150, kTiny = kSingle ? 1e-37 : 1e-150;
  constexpr T kExpReach = kSingle ? 87 : 700;
  if constexpr (kFn == kRemainder) {
    // The quotient must be within one of the true one.
    constexpr T kMaxQuotient = kSingle ? 0x1p22 : 0x1p51;
    return hn::And(between(hn::Abs(y), 0, kHuge),
                   between(hn::Div(x, y), -kMaxQuotient, kMaxQuotient));
  } else if constexpr (kFn == kLog || kFn == kLog2 || kFn == kLog10) {
    return between(x, kTiny, kHuge);
  } else if constexpr (kFn == kLog1p) {
    return between(x, -1, kHuge);
  } else if constexpr (kFn == kSin || kFn == kCos || kFn == kTan) {
    // Very near a zero or a pole, the reduced argument has too few bits for an f64.
    const V least = hn::Mul(hn::Abs(x), hn::Set(d, kSingle ? 0 : 0x1p-30));
    const V size = kFn == kTan && !kSingle
                       ? hn::Min(hn::Abs(result), hn::Div(hn::Set(d, 1), hn::Abs(result)))
                       : hn::Abs(result);
    return hn::And(between(x, -39000, 39000), hn::Ge(size, least));
  } else if constexpr (kFn == kAsin || kFn == kAcos || kFn == kAtanh) {
    return between(x, -1, 1);
  } else if constexpr (kFn == kExpm1) {
    return kSingle ? hn::Not(hn::IsNaN(x)) : hn::Lt(x, hn::Set(d, kExpReach));
  } else if constexpr (kFn == kExp) {
    // A mask often gives arguments whose result is 0.
    return hn::Or(between(x, -kExpReach, kExpReach), hn::Lt(x, hn::Set(d, kWideExpIsZero)));
  } else if constexpr (kFn == kSinh || kFn == kCosh || kFn == kSigmoid) {
    return between(x, -kExpReach, kExpReach);
  } else if constexpr (kFn == kAtan || kFn == kAsinh || kFn == kTanh || kFn == kErf) {
    return between(x, -kHuge, kHuge);
  } else if constexpr (kFn == kGelu) {
    return between(x, -36, kHuge);
  } else if constexpr (kFn == kGeluTanh) {
    return between(x, -21, 21);  // The exponent is then within kExpReach.
  } else if constexpr (kFn == kAcosh) {
    return between(x, kSingle ? 1 : 2, kHuge);  // Nearer to 1, an f64 loses too many bits.
  } else if constexpr (kFn == kPow) {
    const auto is_real = hn::Or(hn::Gt(x, hn::Zero(d)), hn::Eq(y, hn::Trunc(y)));
    const auto moderate =
        hn::And(between(hn::Abs(x), kSingle ? 0 : kTiny, kHuge), between(y, -kHuge, kHuge));
    if constexpr (kSingle) {
      return hn::And(is_real, moderate);
    } else {
      return hn::And(hn::And(is_real, moderate), between(hn::Abs(result), 1e-300, 1e300));
    }
  } else if constexpr (kFn == kHypot) {
    return kSingle ? hn::And(hn::IsFinite(x), hn::IsFinite(y)) : between(result, kTiny, kHuge);
  } else {
    static_assert(kFn == kAtan2);
    constexpr T kLeast = kSingle ? 0 : kTiny;
    return hn::And(between(hn::Abs(x), kLeast, kHuge), between(hn::Abs(y), kLeast, kHuge));
  }
}

// FlooredRemainder. Each step but the last addition is exact.
template <class D, class V>
HWY_INLINE V Remainder(D d, V x, V y) {
  const V a = hn::Abs(x), b = hn::Abs(y), zero = hn::Zero(d);
  V rest = hn::NegMulAdd(hn::Trunc(hn::Abs(hn::Div(x, y))), b, a);
  rest = hn::CopySign(hn::IfThenElse(hn::Lt(rest, zero), hn::Add(rest, b), rest), x);
  const V floored = hn::IfNegativeThenElse(hn::Xor(x, y), hn::Add(rest, y), rest);
  return hn::IfThenElse(hn::Eq(rest, zero), hn::CopySign(zero, y), floored);
}

// If x is negative, y must be whole. A power which a T can hold comes out exactly.
template <class T, class D, class V>
HWY_INLINE V Pow(D d, V x, V y) {
  V power;
  if constexpr (sizeof(T) == 8) {
    power = PrecisePow(d, hn::Abs(x), y);
  } else {
    const V exponent = hn::Mul(y, hn::Log(d, hn::Abs(x)));
    power = RoughExp(Vectors<V, 1>{hn::Clamp(exponent, hn::Set(d, -200), hn::Set(d, 200))})[0];
  }
  const V half = hn::Mul(y, hn::Set(d, 0.5));
  return hn::IfThenElse(hn::Eq(half, hn::Trunc(half)), power, hn::CopySignToAbs(power, x));
}

// The result is wanted as a T.
template <MapFn kFn, class T, class D, class V>
HWY_INLINE V Compute(D d, V x, V y) {
  if constexpr (kFn == kRemainder) return Remainder(d, x, y);
  if constexpr (kFn == kGeluTanh) return PreciseGeluTanh(d, x);
  if constexpr (kFn == kExp)
    return hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, kWideExpIsZero)), hn::Exp(d, x));
  // Below this range the result rounds to -1, and above it an f32 has overflowed.
  if constexpr (kFn == kExpm1)
    return PreciseExpm1(d, hn::Clamp(x, hn::Set(d, -80), hn::Set(d, 700)));
  if constexpr (kFn == kLog) return hn::Log(d, x);
  if constexpr (kFn == kLog1p) return hn::Log1p(d, x);
  if constexpr ((kFn == kLog2 || kFn == kLog10) && sizeof(T) == 8)
    return PreciseLogTimes(d, x, kFn == kLog2 ? kLog2OfE : kLog10OfE);
  if constexpr (kFn == kLog2) return hn::Log2(d, x);
  if constexpr (kFn == kLog10) return hn::Log10(d, x);
  if constexpr ((kFn == kSin || kFn == kCos) && sizeof(T) == 8) {
    // Highway's Sin and Cos are quicker, but miss 1 at their peaks.
    V sine, cosine;
    hn::SinCos(d, x, sine, cosine);
    return kFn == kSin ? sine : cosine;
  }
  if constexpr (kFn == kSin) return hn::Sin(d, x);
  if constexpr (kFn == kCos) return hn::Cos(d, x);
  if constexpr (kFn == kErf) return PreciseErf(d, x);
  if constexpr (kFn == kGelu) return PreciseGelu(d, x);
  if constexpr (kFn == kTan && sizeof(T) == 8) return PreciseTan(d, x);
  if constexpr (kFn == kTan) return hn::Div(hn::Sin(d, x), hn::Cos(d, x));
  if constexpr (kFn == kAsin) return hn::Asin(d, x);
  if constexpr (kFn == kAcos) return hn::Acos(d, x);
  if constexpr (kFn == kAtan) return hn::Atan(d, x);
  if constexpr (kFn == kAtan2) return hn::Atan2(d, x, y);
  if constexpr (kFn == kSinh) return hn::Sinh(d, x);
  if constexpr (kFn == kTanh) return hn::Tanh(d, x);
  if constexpr (kFn == kAsinh) return hn::Asinh(d, x);
  if constexpr (kFn == kAcosh) return hn::Acosh(d, x);
  if constexpr (kFn == kAtanh) return hn::Atanh(d, x);
  if constexpr (kFn == kHypot) return hn::Sqrt(hn::MulAdd(x, x, hn::Mul(y, y)));
  if constexpr (kFn == kSigmoid) {
    const V small = hn::Exp(d, hn::Neg(hn::Abs(x))), one = hn::Set(d, 1);
    return hn::Div(hn::IfNegativeThenElse(x, small, one), hn::Add(one, small));
  }
  if constexpr (kFn == kCosh) {
    const V power = sizeof(T) == 4 ? RoughExp(Vectors<V, 1>{x})[0] : hn::Exp(d, hn::Abs(x));
    const V half = hn::Mul(power, hn::Set(d, 0.5));
    return hn::Add(half, hn::Div(hn::Set(d, 0.25), half));
  }
  if constexpr (kFn == kPow) return Pow<T>(d, x, y);
}

// Recomputes the other lanes with the C library, one at a time, so that no result depends on its
// neighbours.
template <class T>
HWY_NOINLINE void Mend(MapFn fn, const T* x, const T* y, uint64_t lanes, T* result) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int i = std::countr_zero(lanes);
    result[i] = static_cast<T>(Lookup(fn)(x[i], y[i]));
  }
}

template <MapFn kFn, class T>
void EachVector(const MapCall& call) {
  constexpr bool kWidens = sizeof(T) == 4 && InDoubles(kFn);
  const hn::ScalableTag<std::conditional_t<kWidens, double, T>> d;
  const hn::Rebind<T, decltype(d)> dt;
  const AnyOperand<T> first(call, 0), second(call, 1);
  auto* const result = static_cast<T*>(call.result);
  for (size_t i = 0, count = call.count; i < count; i += hn::Lanes(d)) {
    const T *x_at = first.data + (i & first.mask), *y_at = second.data + (i & second.mask);
    const auto x = LoadWidened(d, x_at), y = LoadWidened(d, y_at);
    auto wide = Compute<kFn, T>(d, x, y);
    const auto ordinary = Ordinary<kFn, T>(x, y, wide);
    if constexpr (IsIdentityNearZero(kFn)) {
      // Below this, each of these functions rounds to x itself.
      wide = hn::IfThenElse(hn::Lt(hn::Abs(x), hn::Set(d, 0x1p-60)), x, wide);
    }
    hn::Vec<decltype(dt)> value;
    if constexpr (kWidens) {
      value = hn::DemoteTo(dt, wide);
    } else {
      value = wide;
    }
    if (!hn::AllTrue(d, ordinary)) [[unlikely]] {
      T lanes[hn::MaxLanes(dt)];
      hn::StoreU(value, dt, lanes);
      Mend(kFn, x_at, y_at, hn::BitsFromMask(d, hn::Not(ordinary)), lanes);
      value = hn::LoadU(dt, lanes);
    }
    if (!kWidens && call.stream) {
      hn::Stream(value, dt, result + i);
    } else {
      hn::StoreU(value, dt, result + i);
    }
  }
}

#endif

template <MapFn kFn>
MapKernel KernelFor(DType dtype) {
  if (dtype != DType::kF32 && dtype != DType::kF64) return nullptr;
#if HWY_TARGET != HWY_EMU128
  constexpr bool kInChains =
      kFn == kExp || kFn == kSigmoid || kFn == kTanh || kFn == kErf || kFn == kGelu;
  if (dtype == DType::kF64) return EachVector<kFn, double>;
  if constexpr (kFn == kGeluTanh) {
    return GeluTanh;
  } else if constexpr (!kInChains) {
    return EachVector<kFn, float>;
  }
#endif
  return dtype == DType::kF64 ? EachElement<kFn, double> : EachElement<kFn, float>;
}

// Searches the table of scalar functions, so that a new transcendental one gets its kernel.
template <size_t kRow = 0>
MapKernel FindFrom(MapFn fn, DType dtype) {
  constexpr ScalarFunction kFunction = scalar_table::kTable[kRow];
  if constexpr (kFunction.kind == ScalarFunction::kTranscendental || kFunction.fn == kRemainder) {
    if (fn == kFunction.fn) return KernelFor<kFunction.fn>(dtype);
  }
  if constexpr (kRow + 1 < std::size(scalar_table::kTable)) return FindFrom<kRow + 1>(fn, dtype);
  return nullptr;
}

MapKernel Find(MapFn fn, DType dtype) {
  if (fn != kPow || IsFloat(dtype)) return FindFrom(fn, dtype);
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
