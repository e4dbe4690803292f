// The f32 functions that models spend their time in. Included once for each target.
//
// Each polynomial is a weighted minimax fit on the range beside it, good to 5e-9. None of these
// needs a branch for any input, and all rely on a fused multiply-add.
#if defined(STILLGRAPH_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILLGRAPH_ACTIVATIONS_INL_H
#undef STILLGRAPH_ACTIVATIONS_INL_H
#else
#define STILLGRAPH_ACTIVATIONS_INL_H
#endif

#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {

// Highest power first.
template <class V, class... Coefficients>
HWY_INLINE V Polynomial(V x, hn::TFromV<V> highest, Coefficients... rest) {
  const hn::DFromV<V> d;
  V sum = hn::Set(d, highest);
  ((sum = hn::MulAdd(sum, x, hn::Set(d, rest))), ...);
  return sum;
}

// NaN stays NaN.
template <class V>
HWY_INLINE V AtLeast(V x, hn::TFromV<V> floor) {
  const V bound = hn::Set(hn::DFromV<V>(), floor);
#if HWY_ARCH_X86
  return hn::Max(bound, x);  // Gives the second if either is NaN.
#else
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
#endif
}

// e^x is `fraction` times 2^n. The low bits of `biased` hold n + kBias.
template <int kBias, class V>
HWY_INLINE V ReducedExp(V x, V& biased) {
  const hn::DFromV<V> d;
  const V rounder = hn::Set(d, 0x1.8p23F + kBias);
  biased = hn::MulAdd(x, hn::Set(d, 1.44269504F), rounder);
  const V n = hn::Sub(biased, rounder);
  // ln 2 in two parts, the first so short that its product is exact.
  const V r =
      hn::MulAdd(n, hn::Set(d, 2.12194440e-4F), hn::MulAdd(n, hn::Set(d, -0.693359375F), x));
  // |r| < 0.347
  return Polynomial(r, 0.00138145592F, 0.0083687352F, 0.041668389F, 0.166665211F, 0.49999994F, 1.0F,
                    1.0F);
}

inline constexpr float kExpIsZero = -104, kExpIsInfinite = 89;

// For x of at most 0. The power of two is in two factors, so that a subnormal result rounds once.
template <class V>
HWY_INLINE V SmallExp(V x) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  V biased;
  const V fraction = ReducedExp<127 + 64>(AtLeast(x, kExpIsZero), biased);
  const V power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(du, biased)));
  return hn::Mul(hn::Mul(fraction, power), hn::Set(d, 0x1p-64F));
}

template <class V>
HWY_INLINE V ExpLanes(V x) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const V most = hn::Set(d, kExpIsInfinite);
  V biased;
  const V fraction =
      ReducedExp<2 * 127>(AtLeast(hn::IfThenElse(hn::Gt(x, most), most, x), kExpIsZero), biased);
  const auto both = hn::BitCast(du, biased), half = hn::ShiftRight<1>(both);
  return hn::Mul(hn::Mul(fraction, hn::BitCast(d, hn::ShiftLeft<23>(half))),
                 hn::BitCast(d, hn::ShiftLeft<23>(hn::Sub(both, half))));
}

template <class V>
HWY_INLINE V SigmoidLanes(V x) {
  const hn::DFromV<V> d;
  const V one = hn::Set(d, 1);
  const V small = SmallExp(hn::Or(x, hn::SignBit(d)));
  return hn::Div(hn::IfNegativeThenElse(x, small, one), hn::Add(one, small));
}

template <class V>
HWY_INLINE V TanhLanes(V x) {
  const hn::DFromV<V> d;
  const V one = hn::Set(d, 1), a = hn::Abs(x), square = hn::Mul(a, a);
  // a < 0.625
  const V near = hn::MulAdd(hn::Mul(a, square),
                            Polynomial(square, -0.00570498733F, 0.020639088F, -0.0537397154F,
                                       0.133314416F, -0.333332807F),
                            a);
  // Beyond 10 the answer is 1, and subnormals on the way would be slow.
  const V small = SmallExp(AtLeast(hn::Mul(a, hn::Set(d, -2)), -20));
  const V far = hn::Div(hn::Sub(one, small), hn::Add(one, small));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(a, hn::Set(d, 0.625F)), near, far), x);
}

template <class V>
HWY_INLINE V ErfLanes(V x) {
  const hn::DFromV<V> d;
  const V one = hn::Set(d, 1), a = hn::Abs(x);
  // a < 1
  const V near =
      hn::MulAdd(a,
                 Polynomial(hn::Mul(a, a), 7.85389129e-05F, -0.00080102036F, 0.00518832915F,
                            -0.0268538129F, 0.112835854F, -0.37612626F, 0.128379166F),
                 a);
  // log(erfc(a)), for a from 1 to 4; beyond that the answer is 1.
  const V log_rest =
      Polynomial(AtLeast(hn::Sub(one, a), -3), 0.000155137372F, 0.00171857863F, 0.00975812227F,
                 0.0414309464F, -0.84313345F, 2.63896585F, -1.84960556F);
  return hn::CopySign(hn::IfThenElse(hn::Lt(a, one), near, hn::Sub(one, SmallExp(log_rest))), x);
}

}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
