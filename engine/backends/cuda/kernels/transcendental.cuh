// The transcendental functions. CUDA's f32 versions are used only where their documented error is
// within ours. Exp, Tanh, Sigmoid and Gelu have the CPU's formulas, and the rest are computed in
// f64 and rounded.

using namespace stillgraph::internal::coefficients;

#define SG_THROUGH_F64(Name, name)                     \
  template <class T, class... More>                    \
  __noinline__ T Name(T x, More... more) {             \
    return static_cast<T>(name(f64{x}, f64{more}...)); \
  }
#define SG_IN_OWN_TYPE(Name, name) \
  template <class T>               \
  __forceinline__ T Name(T x) {    \
    if constexpr (sizeof(T) == 4)  \
      return name##f(x);           \
    else                           \
      return name(x);              \
  }

SG_IN_OWN_TYPE(Log, log)
SG_IN_OWN_TYPE(Log1p, log1p)
SG_IN_OWN_TYPE(Log2, log2)
SG_IN_OWN_TYPE(Log10, log10)
SG_THROUGH_F64(Expm1, expm1)
SG_THROUGH_F64(Sin, sin)
SG_THROUGH_F64(Cos, cos)
SG_THROUGH_F64(Tan, tan)
SG_THROUGH_F64(Asin, asin)
SG_THROUGH_F64(Acos, acos)
SG_THROUGH_F64(Atan, atan)
SG_THROUGH_F64(Atan2, atan2)
SG_THROUGH_F64(Sinh, sinh)
SG_THROUGH_F64(Cosh, cosh)
SG_THROUGH_F64(Asinh, asinh)
SG_THROUGH_F64(Acosh, acosh)
SG_THROUGH_F64(Atanh, atanh)
SG_THROUGH_F64(Hypot, hypot)
SG_THROUGH_F64(Erf, erf)

__forceinline__ f32 SmallExpm1(f32 r) {
  const f32 square = r * r, high = fmaf(square, kExp6, fmaf(r, kExp5, kExp4));
  return fmaf(fmaf(high, square, fmaf(r, kExp3, kExp2)), square, r);
}

template <class T>
__forceinline__ T Exp(T x) {
  if constexpr (sizeof(T) == 8) {
    return exp(x);
  } else {
    const f32 clamped = x < kExpIsZero ? kExpIsZero : x > kExpIsInfinite ? kExpIsInfinite : x;
    // The sum's low bits are n, plus the bias of two exponents.
    constexpr f32 kRounder = 0x1.8p23F + 2 * 127;
    const f32 biased = fmaf(clamped, kLog2E, kRounder), n = biased - kRounder;
    const f32 fraction = SmallExpm1(fmaf(n, -kLn2Low, fmaf(n, -kLn2High, clamped)));
    // 2^n in two halves, so that a subnormal result rounds once.
    const u32 both = ToBits(biased), half = both >> 1;
    const f32 scale = FromBits<f32>(half << 23);
    return fmaf(fraction, scale, scale) * FromBits<f32>((both - half) << 23);
  }
}

template <class T>
__forceinline__ T Sigmoid(T x) {
  const T small = Exp(-Abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <class T>
__forceinline__ T Tanh(T x) {
  if constexpr (sizeof(T) == 8) {
    return tanh(x);
  } else {
    const f32 size = Abs(x), square = x * x, small = Exp(-2 * size);
    f32 series = fmaf(square, kTanh11, kTanh9);
    series = fmaf(fmaf(fmaf(series, square, kTanh7), square, kTanh5), square, kTanh3);
    return Copysign(
        size < kTanhSeriesLimit ? fmaf(size * square, series, size) : (1 - small) / (1 + small), x);
  }
}

// A double-double number. For very negative x, both Gelus magnify the rounding error of their
// intermediate values many times, so `low` keeps what `high` rounded away.
struct Precise {
  f64 high, low;
};

__forceinline__ Precise Times(Precise x, Precise y) {
  const f64 high = x.high * y.high;
  return {high, fma(x.high, y.high, -high) + (x.high * y.low + x.low * y.high)};
}

__forceinline__ Precise Plus(Precise x, Precise y) {
  const f64 high = x.high + y.high, of_y = high - x.high;
  return {high, (x.high - (high - of_y)) + (y.high - of_y) + (x.low + y.low)};
}

// coefficients.h explains the formula.
template <class T>
  requires(sizeof(T) == 4)
__forceinline__ T Gelu(T x) {
  const f32 a = Abs(x) > kGeluReach ? kGeluReach : Abs(x);
  const f32 above = fmaf(fmaf(fmaf(kGeluAbove3, a, kGeluAbove2), a, kGeluAbove1), a, kGeluAbove0);
  const f32 below =
      fmaf(fmaf(fmaf(fmaf(kGeluBelow4, a, kGeluBelow3), a, kGeluBelow2), a, kGeluBelow1), a,
           kGeluBelow0);
  const f32 divisor = fmaf(a, kRootTwoPi, fmaf(-a, above / below, 2));
  // The exponential is scaled by 2^64, so that a subnormal result rounds only once. The square is
  // reduced before it is rounded, since the exponential would magnify that.
  constexpr f32 kRounder = 0x1.8p23F + 127 + 64;
  const f32 biased = fmaf(a * a, kLog2E / -2, kRounder), n = biased - kRounder;
  const f32 r = fmaf(n, -kLn2Low, fmaf(a * -0.5F, a, n * -kLn2High));
  const f32 tail = fmaf(SmallExpm1(r), a, a) / divisor * FromBits<f32>(ToBits(biased) << 23);
  return fmaf(-tail, 0x1p-64F, x < 0 ? -0.0F : x);
}

template <class T>
  requires(sizeof(T) == 8)
__noinline__ T Gelu(T x) {
  if (Abs(x) > 40) return x > 0 ? x : -T{};
  const Precise t = Times({-x, 0}, {0x1.6a09e667f3bcdp-1, -0x1.bdd3413b26456p-55});
  if (x > -37) return x / 2 * (erfc(t.high) - t.low * 1.1283791670955126 * exp(-t.high * t.high));
  // Here erfc is subnormal, and has lost bits. This is its series in 1 / x^2.
  const Precise square = Times({x, 0}, {x, 0});
  f64 series = 1;
  for (int odd = 15; odd > 0; odd -= 2) series = 1 - odd / square.high * series;
  return -0.3989422804014327 * fma(series, square.low / -2, series) * exp(square.high / -2);
}

template <class T>
__noinline__ T GeluTanh(T given) {
  const f64 x = given;
  if (Abs(x) > 30) return x > 0 ? given : -T{};
  constexpr Precise kLinear = {kGeluLinearHigh, kGeluLinearLow};
  constexpr Precise kCubic = {kGeluCubicHigh, kGeluCubicLow};
  const Precise u = Times({x, 0}, Plus(kLinear, Times(kCubic, Times({x, 0}, {x, 0}))));
  if (u.high < -700) {
    // The exponential itself would be subnormal, so it is applied as two factors.
    const f64 root = exp(u.high / 2);
    return static_cast<T>(fma(x, u.low, x) * root * root);
  }
  const f64 power = exp(-u.high);
  return static_cast<T>(x / (1 + fma(power, -u.low, power)));
}
