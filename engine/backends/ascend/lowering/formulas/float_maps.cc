// The exact functions of floats. CANN's own for extremes and rounding do not say what becomes of
// NaN and of the sign of zero.
#include <cmath>

#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"

namespace stillgraph::internal::ascend {
namespace {

using enum MapFn;

Array Negated(const Array& x) { return (Bits(x) + Least(Bits(x))).Reinterpreted(x.dtype); }

// Minimum or Maximum against a known number, where one comparison settles NaN and the signed zeros.
Array Bounded(bool is_maximum, const Array& x, const Array& bound) {
  const double number = std::get<double>(bound.known->value());
  if (std::isnan(number)) return bound;
  const bool loses_ties = std::signbit(number) == is_maximum;
  if (is_maximum) return Where(loses_ties ? x < bound : x <= bound, bound, x);
  return Where(loses_ties ? x > bound : x >= bound, bound, x);
}

Array Magnitude(const Array& x) {
  return x.writer->target().avoids_float_operators() ? CopySign(x, x.Like(0))
                                                     : Apply(Op::kAbs, {x});
}

Array Extreme(bool is_maximum, const Array& x, const Array& y) {
  if (x.writer->target().avoids_float_operators()) {
    const Order order{.zeros_tie = false, .nan_is_least = !is_maximum};
    const Array a = Keys(x, order), b = Keys(y, order);
    return Where(is_maximum ? a > b : a < b, x, y);
  }
  if (y.known) return Bounded(is_maximum, x, y);
  if (x.known) return Bounded(is_maximum, y, x);
  // Of equal floats only the zeros differ in their bits, and -0 is the least integer.
  const Array tied = Apply(is_maximum ? Op::kMaximum : Op::kMinimum, {Bits(x), Bits(y)});
  const Array wins = (is_maximum ? x > y : x < y) | IsNan(x);
  return Where(x == y, tied.Reinterpreted(x.dtype), Where(wins, x, y));
}

Array Rounded(MapFn fn, const Array& x) {
  // Floats of this magnitude have no fraction, so adding it rounds to the nearest even integer.
  const double whole = x.dtype == DType::kF32 ? 0x1p23 : 0x1p52;
  const Array size = Apply(Op::kAbs, {x});
  Array rounded = Where(size < whole, size + whole - whole, size);
  if (fn != kRoundEven) {
    const Array down = Where(rounded > size, rounded - 1, rounded);
    const Array up = Where(rounded < size, rounded + 1, rounded);
    rounded = fn == kTruncate ? down : Where(fn == kFloor ? x < 0 : x > 0, up, down);
  }
  return CopySign(rounded, x);
}

Array Remainder(const Array& x, const Array& y) {
  const Array divisor = StockCast(y, DType::kF64);
  const Array rest = Apply(Op::kFmodTensor, {StockCast(x, DType::kF64), divisor});
  const Array floored = Where((rest < 0) != (y < 0), rest + divisor, rest);
  return StockCast(Where(rest == 0, CopySign(rest, divisor), floored), x.dtype);
}

}  // namespace

Array MapFloats(MapFn fn, const Array& x, const Array& y) {
  // clang-format off
  switch (fn) {
    case kAdd:       return x + y;
    case kSubtract:  return x - y;
    case kMultiply:  return x * y;
    case kDivide:    return x / y;
    case kNegate:    return Negated(x);
    case kAbs:       return Magnitude(x);
    case kSqrt:      return Apply(Op::kSqrt, {x});
    case kCopySign:  return CopySign(x, y);
    case kRemainder: return Remainder(x, y);
    case kMinimum:
    case kMaximum:   return Extreme(fn == kMaximum, x, y);
    case kFloor:
    case kCeil:
    case kTruncate:
    case kRoundEven: return Rounded(fn, x);
    default:         return MapTranscendental(fn, x, y);
  }
  // clang-format on
}

}  // namespace stillgraph::internal::ascend
