// The f64 functions that Highway lacks, or computes too roughly. Included once for each target.
//
// Where a later step would magnify a rounding error, they use double-double arithmetic, which
// relies on a fused multiply-add.
#if defined(STILLGRAPH_PRECISE_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILLGRAPH_PRECISE_MATH_INL_H
#undef STILLGRAPH_PRECISE_MATH_INL_H
#else
#define STILLGRAPH_PRECISE_MATH_INL_H
#endif

#include <bit>
#include <cstdint>
#include <numbers>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {

// A double-double: `low` holds what was lost in rounding the number to `high`.
template <class V>
struct Pair {
  V high, low;
};

inline constexpr Pair<double> kLn2 = {std::numbers::ln2, 0x1.abc9e3b39803fp-56};
inline constexpr Pair<double> kLog2OfE = {std::numbers::log2e, 0x1.777d0ffda0d24p-56};
inline constexpr Pair<double> kLog10OfE = {std::numbers::log10e, 0x1.95355baaafad3p-57};
inline constexpr Pair<double> kHalfPi = {std::numbers::pi / 2, 0x1.1a62633145c07p-54};

template <class D>
HWY_INLINE Pair<hn::Vec<D>> SetPair(D d, Pair<double> number) {
  return {hn::Set(d, number.high), hn::Set(d, number.low)};
}

template <class V>
HWY_INLINE Pair<V> Exactly(V x) {
  return {x, hn::Zero(hn::DFromV<V>())};
}

template <class V>
HWY_INLINE Pair<V> ProductOf(Pair<V> x, Pair<V> y) {
  const V high = hn::Mul(x.high, y.high), lost = hn::MulSub(x.high, y.high, high);
  return {high, hn::MulAdd(x.high, y.low, hn::MulAdd(x.low, y.high, lost))};
}

// `larger` must be at least as far from zero as `smaller`, or else be zero.
template <class V>
HWY_INLINE Pair<V> SumOf(Pair<V> larger, Pair<V> smaller) {
  const V high = hn::Add(larger.high, smaller.high);
  const V lost = hn::Add(hn::Sub(larger.high, high), smaller.high);
  return {high, hn::Add(lost, hn::Add(larger.low, smaller.low))};
}

template <class V>
HWY_INLINE Pair<V> QuotientOf(Pair<V> x, Pair<V> y) {
  const V reciprocal = hn::Div(hn::Set(hn::DFromV<V>(), 1), y.high);
  const V high = hn::Mul(x.high, reciprocal);
  const V rest = hn::Add(hn::NegMulAdd(high, y.high, x.high), hn::NegMulAdd(high, y.low, x.low));
  return {high, hn::Mul(rest, reciprocal)};
}

template <class V>
HWY_INLINE Pair<V> Negated(Pair<V> x) {
  return {hn::Neg(x.high), hn::Neg(x.low)};
}

template <class M, class V>
HWY_INLINE Pair<V> Choose(M mask, Pair<V> yes, Pair<V> no) {
  return {hn::IfThenElse(mask, yes.high, no.high), hn::IfThenElse(mask, yes.low, no.low)};
}

template <class V>
HWY_INLINE V Rounded(Pair<V> x) {
  return hn::Add(x.high, x.low);
}

// Range reduction: x = n * ln(2) + rest, where |rest| < 0.347 and `scale` is 2^n. For x from -708
// to 708.
template <class D, class V>
HWY_INLINE Pair<V> ReduceByLn2(D d, Pair<V> x, V& scale) {
  const V rounder = hn::Set(d, 0x1.8p52 + 1023);
  const V biased = hn::MulAdd(x.high, hn::Set(d, std::numbers::log2e), rounder);
  const V n = hn::Sub(biased, rounder);
  scale = PowerOfTwo(biased);
  return {hn::NegMulAdd(n, hn::Set(d, kLn2.high), x.high),
          hn::NegMulAdd(n, hn::Set(d, kLn2.low), x.low)};
}

// (e^r - 1 - r) / r^2 for such a rest, by Taylor's series.
template <class V>
HWY_INLINE V ExpSeries(V r) {
  return Polynomial(Vectors<V, 1>{r}, 1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800,
                    1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120,
                    1.0 / 24, 1.0 / 6, 0.5)[0];
}

// For x from -700 to 700. Highway's own is over four units in the last place out.
template <class D, class V>
HWY_INLINE V PreciseExpm1(D d, V x) {
  V scale;
  const Pair<V> rest = ReduceByLn2(d, Exactly(x), scale);
  const V r = hn::Add(rest.high, rest.low);
  return hn::MulAdd(hn::MulAdd(ExpSeries(r), hn::Mul(r, r), r), scale,
                    hn::Sub(scale, hn::Set(d, 1)));
}

// The natural logarithm of a positive normal number, with a relative error of about 2^-64.
template <class D, class V>
HWY_INLINE Pair<V> PreciseLog(D d, V x) {
  // x = m * 2^exponent, where m is between the square roots of 1/2 and 2.
  const hn::RebindToSigned<D> di;
  const auto bits = hn::BitCast(di, x);
  const auto exponent = hn::ShiftRight<52>(
      hn::Sub(bits, hn::Set(di, std::bit_cast<int64_t>(std::numbers::sqrt2 / 2))));
  const V m = hn::BitCast(d, hn::Sub(bits, hn::ShiftLeft<52>(exponent))), one = hn::Set(d, 1);

  // With s = (m - 1) / (m + 1), ln(m) is 2s + 2s^3/3 + 2s^5/5 and so on.
  const V above = hn::Sub(m, one), below = hn::Add(m, one), reciprocal = hn::Div(one, below);
  const V quotient = hn::Mul(above, reciprocal);
  const V remainder = hn::NegMulAdd(quotient, hn::Sub(m, hn::Sub(below, one)),
                                    hn::NegMulAdd(quotient, below, above));
  const Pair<V> s = {quotient, hn::Mul(remainder, reciprocal)}, square = ProductOf(s, s);
  const V tail = Polynomial(Vectors<V, 1>{square.high}, 2.0 / 25, 2.0 / 23, 2.0 / 21, 2.0 / 19,
                            2.0 / 17, 2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5)[0];
  constexpr Pair<double> kTwoThirds = {2.0 / 3, 0x1.5555555555555p-55};
  Pair<V> series =
      SumOf(SetPair(d, kTwoThirds), Pair<V>{hn::Mul(square.high, tail), hn::Mul(square.low, tail)});
  series = SumOf(SetPair(d, {2, 0}), ProductOf(square, series));
  return SumOf(ProductOf(Exactly(hn::ConvertTo(d, exponent)), SetPair(d, kLn2)),
               ProductOf(s, series));
}

// Close enough that a whole result, such as the Log10 of 1000, is exact.
template <class D, class V>
HWY_INLINE V PreciseLogTimes(D d, V x, Pair<double> factor) {
  return Rounded(ProductOf(PreciseLog(d, x), SetPair(d, factor)));
}

// e^x is the result times `scale`. For x from -708 to 708.
template <class D, class V>
HWY_INLINE Pair<V> PreciseExp(D d, Pair<V> x, V& scale) {
  const auto [r, r_low] = ReduceByLn2(d, x, scale);
  const V curve = hn::Mul(ExpSeries(r), hn::Mul(r, r));
  const Pair<V> line = SumOf(SetPair(d, {1, 0}), Exactly(r));
  const V rest = hn::MulAdd(r_low, hn::Add(line.high, curve), line.low);
  return SumOf(Exactly(line.high), Exactly(hn::Add(curve, rest)));
}

// For a positive normal x. Close enough that a power which an f64 can hold comes out exactly. One
// beyond e^705 or e^-705 comes out near that bound.
template <class D, class V>
HWY_INLINE V PrecisePow(D d, V x, V y) {
  const auto within = [&](V v, double bound)
                          HWY_ATTR { return hn::Clamp(v, hn::Set(d, -bound), hn::Set(d, bound)); };
  const Pair<V> exponent = ProductOf(PreciseLog(d, x), Exactly(y));
  V scale;
  const Pair<V> power =
      PreciseExp(d, Pair<V>{within(exponent.high, 705), within(exponent.low, 0x1p-30)}, scale);
  return hn::Mul(power.high, scale);
}

// For an x that is at least 2^-30 * |x| from any multiple of pi / 2 but 0.
template <class D, class V>
HWY_INLINE V PreciseTan(D d, V x) {
  const V n = hn::Round(hn::Mul(x, hn::Set(d, 2 * std::numbers::inv_pi)));
  const Pair<V> r = SumOf(Exactly(hn::NegMulAdd(n, hn::Set(d, kHalfPi.high), x)),
                          Exactly(hn::Mul(n, hn::Set(d, -kHalfPi.low))));
  // These are Taylor's series. Only their first two terms need more than an f64.
  const Pair<V> square = ProductOf(r, r), one = SetPair(d, {1, 0});
  const auto series = [&](double second, auto... later) HWY_ATTR {
    const V tail = hn::Mul(square.high, Polynomial(Vectors<V, 1>{square.high}, later...)[0]);
    return SumOf(one, ProductOf(square, SumOf(SetPair(d, {second, 0}), Exactly(tail))));
  };
  const Pair<V> sine =
      ProductOf(r, series(-1.0 / 6, 1.0 / 355687428096000, -1.0 / 1307674368000, 1.0 / 6227020800,
                          -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120));
  const Pair<V> cosine = series(-0.5, 1.0 / 20922789888000, -1.0 / 87178291200, 1.0 / 479001600,
                                -1.0 / 3628800, 1.0 / 40320, -1.0 / 720, 1.0 / 24);
  const V half = hn::Mul(n, hn::Set(d, 0.5));
  const auto is_even = hn::Eq(half, hn::Trunc(half));
  return Rounded(QuotientOf(Choose(is_even, sine, Negated(cosine)), Choose(is_even, cosine, sine)));
}

// The chance that a standard normal number exceeds `a`, for an `a` from 0 to 36. Only the
// exponential would magnify the rounding of `a`, so its exponent, -a^2 / 2, is given apart.
template <class D, class V>
HWY_INLINE Pair<V> NormalTail(D d, V a, Pair<V> exponent) {
  // The chance is e^exponent * (1/2 + bend) / (a + 1). The bend is small, and a smooth function of
  // t = 1 - 10 / (a + 5). The polynomial interpolates it at Chebyshev's points.
  const auto plus = [&](double number) HWY_ATTR {
    const V other = hn::Set(d, number);
    return SumOf(Exactly(hn::Max(a, other)), Exactly(hn::Min(a, other)));
  };
  const Pair<V> quotient = QuotientOf(SetPair(d, {10, 0}), plus(5));
  const V t = hn::Sub(hn::Sub(hn::Set(d, 1), quotient.high), quotient.low);
  const V bend = Polynomial(
      Vectors<V, 1>{t}, -2.472962460184394e-10, 1.0854013235580959e-10, 4.3126510847654895e-09,
      2.42316617610631e-09, -3.1487230803280714e-08, -2.4709966808377547e-08,
      1.9743470278343303e-07, 1.267449414419934e-07, -1.3085416422043788e-06,
      -6.986593301504383e-08, 9.060420313505696e-06, -9.89621561903813e-06, -5.360778211135717e-05,
      0.00018233415919311294, 7.791639712983509e-06, -0.0016760723445348263, 0.006522000662427368,
      -0.015170415402709855, 0.024536963244052492, -0.02640104296629023, 0.010002352385217388,
      0.031030368425963212, -0.09155228183400892, -0.03848417014996223)[0];
  const Pair<V> ratio = QuotientOf(SumOf(SetPair(d, {0.5, 0}), Exactly(bend)), plus(1));
  V scale;
  const Pair<V> product = ProductOf(PreciseExp(d, exponent, scale), ratio);
  return {hn::Mul(product.high, scale), hn::Mul(product.low, scale)};
}

template <class D, class V>
HWY_INLINE V PreciseErf(D d, V x) {
  const V a = hn::Min(hn::Abs(x), hn::Set(d, 7)), one = hn::Set(d, 1);  // Erf(7) rounds to 1.
  const Pair<V> square = ProductOf(Exactly(a), Exactly(a));
  // Below 1, this interpolates Erf(a) / a - 1 at Chebyshev's points.
  const V near = hn::MulAdd(
      a,
      Polynomial(Vectors<V, 1>{square.high}, 5.957176147748911e-11, -1.1372848856791674e-09,
                 1.4659775274047436e-08, -1.6350312701054695e-07, 1.6461000484121368e-06,
                 -1.4925595266831182e-05, 0.0001205533111164271, -0.000854832698083379,
                 0.0052239776248180145, -0.026866170645076792, 0.11283791670954879,
                 -0.3761263890318375, 0.1283791670955126)[0],
      a);
  const V tail =
      Rounded(NormalTail(d, hn::Mul(a, hn::Set(d, std::numbers::sqrt2)), Negated(square)));
  return hn::CopySignToAbs(
      hn::IfThenElse(hn::Lt(a, one), near, hn::NegMulAdd(tail, hn::Set(d, 2), one)), x);
}

// For x above -36.
template <class D, class V>
HWY_INLINE V PreciseGelu(D d, V x) {
  const V a = hn::Min(hn::Abs(x), hn::Set(d, 36));
  const Pair<V> tail =
      NormalTail(d, a, ProductOf(Exactly(a), Exactly(hn::Mul(a, hn::Set(d, -0.5)))));
  const Pair<V> chance =
      Choose(hn::Lt(x, hn::Zero(d)), tail, SumOf(SetPair(d, {1, 0}), Negated(tail)));
  return hn::CopySign(Rounded(ProductOf(chance, Exactly(x))), x);
}

// For very negative x the exponential magnifies the rounding of its argument, so each step keeps in
// a second double what the first rounded away.
template <class D, class V>
HWY_INLINE V PreciseGeluTanh(D d, V x) {
  const V cubic = hn::Set(d, kGeluCubicHigh), linear = hn::Set(d, kGeluLinearHigh);
  const V square = hn::Mul(x, x), term = hn::Mul(cubic, square), sum = hn::Add(linear, term);
  const V term_low =
      hn::MulAdd(cubic, hn::MulSub(x, x, square),
                 hn::MulAdd(hn::Set(d, kGeluCubicLow), square, hn::MulSub(cubic, square, term)));
  const V lost = hn::Sub(hn::Min(linear, term), hn::Sub(sum, hn::Max(linear, term)));
  const V sum_low = hn::Add(lost, hn::Add(term_low, hn::Set(d, kGeluLinearLow)));
  const V high = hn::Mul(x, sum), low = hn::MulAdd(x, sum_low, hn::MulSub(x, sum, high));
  const V power = hn::Exp(d, hn::Neg(high));
  return hn::Div(x, hn::Add(hn::Set(d, 1), hn::NegMulAdd(power, low, power)));
}

}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
