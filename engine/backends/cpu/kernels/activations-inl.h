// The f32 functions that models spend their time in. Included once for each target.
//
// The polynomials are weighted minimax fits; ir/coefficients.h has those that CUDA shares, with
// their ranges and errors. No function needs a branch, and all rely on a fused multiply-add.
#if defined(STILLGRAPH_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILLGRAPH_ACTIVATIONS_INL_H
#undef STILLGRAPH_ACTIVATIONS_INL_H
#else
#define STILLGRAPH_ACTIVATIONS_INL_H
#endif

#include <cstddef>

#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
#include "stillgraph/engine/ir/coefficients.h"

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {

using namespace coefficients;  // NOLINT(google-build-using-namespace): the formulas read better.

// Each function is one long chain of dependent operations, and a processor looks only so far ahead.
// So they take several vectors, and do each step for all of them before the next.
template <class Fn, class V, size_t kCount, class... Others>
HWY_INLINE Vectors<V, kCount> Zip(const Fn& fn, const Vectors<V, kCount>& first,
                                  const Others&... others) {
  Vectors<V, kCount> result;
#pragma GCC unroll 8
  for (size_t i = 0; i < kCount; ++i) {
    [[clang::always_inline]] result[i] = fn(first[i], others[i]...);
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
    // Without this barrier the compiler would reorder the steps by vector again, to save registers.
    asm volatile("" : "+v"(result[i].raw));
#elif HWY_TARGET_IS_NEON
    asm volatile("" : "+w"(result[i].raw));
#endif
  }
  return result;
}

// Evaluates a polynomial by Horner's rule. The coefficients are given with the highest power first.
template <class V, size_t kCount, class... Coefficients>
HWY_INLINE Vectors<V, kCount> Polynomial(const Vectors<V, kCount>& xs, hn::TFromV<V> highest,
                                         Coefficients... rest) {
  const hn::DFromV<V> d;
  Vectors<V, kCount> sums;
  sums.fill(hn::Set(d, highest));
  ((sums =
        Zip([&](V sum, V x) HWY_ATTR { return hn::MulAdd(sum, x, hn::Set(d, rest)); }, sums, xs)),
   ...);
  return sums;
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

template <class V>
HWY_INLINE V AtMost(V x, hn::TFromV<V> ceiling) {
  const V bound = hn::Set(hn::DFromV<V>(), ceiling);
#if HWY_ARCH_X86
  return hn::Min(bound, x);
#else
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
#endif
}

// e^r - 1, for |r| < 0.347. In powers of its square, which makes the chain shorter.
template <class V>
HWY_INLINE V SmallExpm1(V r) {
  const hn::DFromV<V> d;
  const V square = hn::Mul(r, r);
  const V low = hn::MulAdd(r, hn::Set(d, kExp3), hn::Set(d, kExp2));
  const V middle = hn::MulAdd(r, hn::Set(d, kExp5), hn::Set(d, kExp4));
  const V high = hn::MulAdd(square, hn::Set(d, kExp6), middle);
  return hn::MulAdd(hn::MulAdd(high, square, low), square, r);
}

// Range reduction: e^x = (1 + result) * 2^n. The low bits of `biased` hold n + kBias.
template <int kBias, class V, size_t kCount>
HWY_INLINE auto ReducedExp(const Vectors<V, kCount>& xs, Vectors<V, kCount>& biased) {
  const hn::DFromV<V> d;
  const V rounder = hn::Set(d, 0x1.8p23F + kBias);
  biased = Zip([&](V x) HWY_ATTR { return hn::MulAdd(x, hn::Set(d, kLog2E), rounder); }, xs);
  const auto ns = Zip([&](V sum) HWY_ATTR { return hn::Sub(sum, rounder); }, biased);
  auto rs = xs;
  for (const float part : {-kLn2High, -kLn2Low}) {
    rs = Zip([&](V r, V n) HWY_ATTR { return hn::MulAdd(n, hn::Set(d, part), r); }, rs, ns);
  }
  return Zip([](V r) HWY_ATTR { return SmallExpm1(r); }, rs);
}

// The number whose exponent field is the low bits of `bits`.
template <class Bits>
HWY_INLINE auto PowerOfTwo(Bits bits) {
  using Lane = hwy::MakeFloat<hn::TFromV<Bits>>;
  const hn::DFromV<Bits> d;
  return hn::BitCast(hn::Rebind<Lane, decltype(d)>(),
                     hn::ShiftLeft<hwy::MantissaBits<Lane>()>(
                         hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), bits)));
}

// e^x times 2^kScale, for an x at which that is a normal number.
template <int kScale = 0, class V, size_t kCount>
HWY_INLINE auto NormalExp(const Vectors<V, kCount>& xs) {
  Vectors<V, kCount> biased;
  const auto fractions = ReducedExp<127 + kScale>(xs, biased);
  return Zip([](V fraction, V n)
                 HWY_ATTR { return hn::MulAdd(fraction, PowerOfTwo(n), PowerOfTwo(n)); },
             fractions, biased);
}

// Without kMayOverflow, a lane that would overflow gets an unspecified number.
template <class V, size_t kCount, bool kMayOverflow = true>
HWY_INLINE auto ExpLanes(const Vectors<V, kCount>& xs) {
  const hn::DFromV<V> d;
  const auto clamp = [&](V x) HWY_ATTR {
    return AtLeast(kMayOverflow ? AtMost(x, kExpIsInfinite) : x, kExpIsZero);
  };
  Vectors<V, kCount> biased;
  const auto fractions = ReducedExp<2 * 127>(Zip(clamp, xs), biased);
  const auto scale = [&](V fraction, V n) HWY_ATTR {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // One instruction gives the same bits as the two factors below.
    return V{_mm512_scalef_ps(hn::Add(fraction, hn::Set(d, 1)).raw,
                              hn::Sub(n, hn::Set(d, 0x1.8p23F + 2 * 127)).raw)};
#else
    const auto both = hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), n),
               half = hn::ShiftRight<1>(both);
    return hn::Mul(hn::MulAdd(fraction, PowerOfTwo(half), PowerOfTwo(half)),
                   PowerOfTwo(hn::Sub(both, half)));
#endif
  };
  return Zip(scale, fractions, biased);
}

template <class V, size_t kCount>
HWY_INLINE auto SigmoidLanes(const Vectors<V, kCount>& xs) {
  const hn::DFromV<V> d;
  // Both sides of the quotient are scaled, so that a subnormal result rounds only once.
  const V one = hn::Set(d, 0x1p64F);
  const auto below_zero = [&](V x)
                              HWY_ATTR { return AtLeast(hn::Or(x, hn::SignBit(d)), kExpIsZero); };
  const auto finish = [&](V small, V x) HWY_ATTR {
    return hn::Div(hn::IfNegativeThenElse(x, small, one), hn::Add(one, small));
  };
  return Zip(finish, NormalExp<64>(Zip(below_zero, xs)), xs);
}

template <class V, size_t kCount>
HWY_INLINE auto TanhLanes(const Vectors<V, kCount>& xs) {
  const hn::DFromV<V> d;
  const V one = hn::Set(d, 1);
  // Beyond 10 the answer is 1.
  const auto exponent = [&](V x)
                            HWY_ATTR { return AtLeast(hn::Mul(hn::Abs(x), hn::Set(d, -2)), -20); };
  const auto far =
      Zip([&](V small) HWY_ATTR { return hn::Div(hn::Sub(one, small), hn::Add(one, small)); },
          NormalExp(Zip(exponent, xs)));
  const auto near = Polynomial(Zip([](V x) HWY_ATTR { return hn::Mul(x, x); }, xs), kTanh11, kTanh9,
                               kTanh7, kTanh5, kTanh3);
  const auto choose = [&](V x, V series, V ratio) HWY_ATTR {
    const V a = hn::Abs(x), small = hn::MulAdd(hn::Mul(a, hn::Mul(x, x)), series, a);
    return hn::CopySign(hn::IfThenElse(hn::Lt(a, hn::Set(d, kTanhSeriesLimit)), small, ratio), x);
  };
  return Zip(choose, xs, near, far);
}

template <class V, size_t kCount>
HWY_INLINE auto ErfLanes(const Vectors<V, kCount>& xs) {
  const V one = hn::Set(hn::DFromV<V>(), 1);
  // log(erfc(|x|)), from 1 to 4; beyond that the answer is 1.
  const auto rests = NormalExp(Polynomial(
      Zip([&](V x) HWY_ATTR { return AtLeast(hn::Sub(one, hn::Abs(x)), -3); }, xs), 0.000155137372F,
      0.00171857863F, 0.00975812227F, 0.0414309464F, -0.84313345F, 2.63896585F, -1.84960556F));
  // |x| < 1
  const auto near = Polynomial(Zip([](V x) HWY_ATTR { return hn::Mul(x, x); }, xs), 7.85389129e-05F,
                               -0.00080102036F, 0.00518832915F, -0.0268538129F, 0.112835854F,
                               -0.37612626F, 0.128379166F);
  const auto choose = [&](V x, V series, V rest) HWY_ATTR {
    const V a = hn::Abs(x);
    return hn::CopySign(
        hn::IfThenElse(hn::Lt(a, one), hn::MulAdd(a, series, a), hn::Sub(one, rest)), x);
  };
  return Zip(choose, xs, near, rests);
}

// ir/coefficients.h explains the formula.
template <class V, size_t kCount>
HWY_INLINE auto GeluLanes(const Vectors<V, kCount>& xs) {
  const hn::DFromV<V> d;
  const auto as = Zip([](V x) HWY_ATTR { return AtMost(hn::Abs(x), kGeluReach); }, xs);
  const auto divisors = Zip(
      [&](V a, V above, V below) HWY_ATTR {
        const V distance = hn::NegMulAdd(a, hn::Div(above, below), hn::Set(d, 2));
        return hn::MulAdd(a, hn::Set(d, kRootTwoPi), distance);
      },
      as, Polynomial(as, kGeluAbove3, kGeluAbove2, kGeluAbove1, kGeluAbove0),
      Polynomial(as, kGeluBelow4, kGeluBelow3, kGeluBelow2, kGeluBelow1, kGeluBelow0));

  // Scaled by 2^64, so that a subnormal result rounds only once.
  const V rounder = hn::Set(d, 0x1.8p23F + 127 + 64);
  const auto biased =
      Zip([&](V a) HWY_ATTR { return hn::MulAdd(hn::Mul(a, a), hn::Set(d, kLog2E / -2), rounder); },
          as);
  // The square is reduced before it is rounded, since the exponential would magnify that.
  const auto reduce = [&](V a, V sum) HWY_ATTR {
    const V n = hn::Sub(sum, rounder), half = hn::Mul(a, hn::Set(d, -0.5F));
    return hn::MulAdd(n, hn::Set(d, -kLn2Low),
                      hn::MulAdd(half, a, hn::Mul(n, hn::Set(d, -kLn2High))));
  };
  const auto tails = Zip([](V r, V a, V divisor)
                             HWY_ATTR { return hn::Div(hn::MulAdd(SmallExpm1(r), a, a), divisor); },
                         Zip(reduce, as, biased), as, divisors);
  const auto finish = [&](V x, V tail, V n) HWY_ATTR {
    return hn::NegMulAdd(hn::Mul(tail, PowerOfTwo(n)), hn::Set(d, 0x1p-64F), AtLeast(x, -0.0F));
  };
  return Zip(finish, xs, tails, biased);
}

}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
