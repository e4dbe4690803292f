// The transcendental functions. CANN's f32 operators promise no accuracy, and many are short
// polynomial fits. So only Exp and Log use them, with the activations that are built on Exp. The
// rest are computed in f64 and rounded.
#include <algorithm>
#include <cmath>
#include <utility>

#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"

namespace stillgraph::internal::ascend {
namespace {

using enum MapFn;

constexpr std::pair<MapFn, Op> kStock[] = {
    {kExp, Op::kExp},
    {kLog, Op::kLog},
    {kLog1p, Op::kLog1p},
    {kLog2, Op::kLog2},
    {kLog10, Op::kLog10},
    {kSin, Op::kSin},
    {kCos, Op::kCos},
    {kTan, Op::kTan},
    {kAsin, Op::kAsin},
    {kAcos, Op::kAcos},
    {kAtan, Op::kAtan},
    {kAtan2, Op::kAtan2},
    {kSinh, Op::kSinh},
    {kCosh, Op::kCosh},
    {kAsinh, Op::kAsinh},
    {kAcosh, Op::kAcosh},
    {kAtanh, Op::kAtanh},
    {kErf, Op::kErf},
    {kPow, Op::kPowTensorTensor},
};

Array Stock(MapFn fn, const Array& x, const Array& y) {
  const Op op = std::ranges::find(kStock, fn, &std::pair<MapFn, Op>::first)->second;
  // aclnnCosh sizes its result by the whole buffer and not by the view, so it is given a copy.
  if (op == Op::kCosh) return Apply(op, {Copied(x)});
  return OperatorOf(op).form == Form::kBinary ? Apply(op, {x, y}) : Apply(op, {x});
}

Array Abs(const Array& x) { return Apply(Op::kAbs, {x}); }
Array Exp(const Array& x) { return Apply(Op::kExp, {x}); }

Array Sigmoid(const Array& x) {
  const Array small = Exp(Abs(x) * -1);
  return Where(x < 0, small, 1) / (small + 1);
}

// aclnnExpm1 takes no f64. Near 0, the logarithm of the rounded exponential corrects its error.
Array Expm1(const Array& x) {
  const Array power = Exp(x), rise = power - 1;
  const Array near = Where(rise == 0, x, rise * (x / Apply(Op::kLog, {power})));
  return Where(Abs(x) < 1, near, rise);
}

Array TanhF64(const Array& x) {
  const Array size = Abs(x), rise = Expm1(size * 2);
  return CopySign(Where(size > 20, 1, rise / (rise + 2)), x);
}

// This uses the same polynomial as the CPU's Tanh.
Array TanhF32(const Array& x) {
  const Array size = Abs(x), square = x * x, small = Exp(size * -2);
  Array series = x.Like(-0.00570498733);
  for (const double term : {0.020639088, -0.0537397154, 0.133314416, -0.333332807}) {
    series = series * square + term;
  }
  return CopySign(Where(size < 0.625, size * square * series + size, (1 - small) / (1 + small)), x);
}

Array Hypot(const Array& x, const Array& y, bool may_overflow) {
  Array scale = x.Like(1);
  if (may_overflow) {
    const Array size = Abs(x) + Abs(y);
    scale = Where(size > 0x1p500, 0x1p-600, Where(size < 0x1p-400, 0x1p600, scale));
  }
  const Array a = may_overflow ? x * scale : x, b = may_overflow ? y * scale : y;
  const Array root = Apply(Op::kSqrt, {a * a + b * b});
  return Where(IsInf(x) | IsInf(y), INFINITY, may_overflow ? root / scale : root);
}

// A double-double number. For very negative x, both Gelus magnify the rounding error of their
// intermediate values many times, so `low` keeps what `high` rounded away.
struct Precise {
  Array high, low;
};

// Splits a number into two halves with so few bits that their products are exact.
Precise Split(const Array& x) {
  const Array scaled = x * (0x1p27 + 1), high = scaled - (scaled - x);
  return {high, x - high};
}

Precise Times(const Precise& x, const Precise& y) {
  const Precise a = Split(x.high), b = Split(y.high);
  const Array high = x.high * y.high;
  const Array lost = a.high * b.high - high + a.high * b.low + a.low * b.high + a.low * b.low;
  return {high, lost + (x.high * y.low + x.low * y.high)};
}

Precise Plus(const Precise& x, const Precise& y) {
  const Array high = x.high + y.high, of_y = high - x.high;
  return {high, (x.high - (high - of_y)) + (y.high - of_y) + (x.low + y.low)};
}

Array Gelu(const Array& x, bool is_precise) {
  const Precise given{x, x.Like(0)};
  const Precise t = Times(given, {x.Like(-0x1.6a09e667f3bcdp-1), x.Like(0x1.bdd3413b26456p-55)});
  const Array tail = Apply(Op::kErfc, {t.high});
  if (!is_precise) return x * 0.5 * tail;
  const Array near = x * 0.5 * (tail - t.low * 1.1283791670955126 * Exp(t.high * t.high * -1));
  // Below -37 erfc is subnormal, and has lost bits. This is its series in 1 / x^2.
  const Precise square = Times(given, given);
  Array series = x.Like(1);
  for (int odd = 15; odd > 0; odd -= 2) series = 1 - odd / square.high * series;
  series = series - series * square.low * 0.5;
  return Where(x > -37, near, series * -0.3989422804014327 * Exp(square.high * -0.5));
}

Array GeluTanh(const Array& x, bool is_precise) {
  // These are sqrt(8 / pi), and 0.044715 times that.
  const Precise linear{x.Like(0x1.9884533d43651p+0), x.Like(-0x1.cbc0d30ebfd15p-54)};
  const Precise cubic{x.Like(0x1.2444f2a4d8b4bp-4), x.Like(-0x1.6c843a29d1c70p-61)};
  const Precise given{x, x.Like(0)};
  const Precise u = Times(given, Plus(linear, Times(cubic, Times(given, given))));
  const Array power = Exp(u.high * -1);
  if (!is_precise) return x / (power + 1);
  // The exponential is taken as two equal factors, for where it would itself be subnormal.
  const Array root = Exp(u.high * 0.5);
  return Where(u.high < -700, (x + x * u.low) * root * root, x / (power - power * u.low + 1));
}

Array InF64(MapFn fn, const Array& x, const Array& y, bool is_precise) {
  if (fn == kExpm1) return Expm1(x);
  if (fn == kHypot) return Hypot(x, y, is_precise);
  if (fn != kGelu && fn != kGeluTanh) return Stock(fn, x, y);
  const Array bent = fn == kGelu ? Gelu(x, is_precise) : GeluTanh(x, is_precise);
  return Where(x > 40, x, Where(x < -40, -0.0, bent));
}

}  // namespace

Array MapTranscendental(MapFn fn, const Array& x, const Array& y) {
  const bool is_f64 = x.dtype == DType::kF64;
  if (fn == kSigmoid) return Sigmoid(x);
  if (fn == kPow && y.known && std::get<double>(y.known->value()) == 2) return x * x;
  if (fn == kTanh) return is_f64 ? TanhF64(x) : TanhF32(x);
  if (fn == kExp || fn == kLog) return Stock(fn, x, y);
  return StockCast(InF64(fn, StockCast(x, DType::kF64), StockCast(y, DType::kF64), is_f64),
                   x.dtype);
}

}  // namespace stillgraph::internal::ascend
