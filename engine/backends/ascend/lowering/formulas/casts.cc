// aclnnCast is given only values that it is documented to convert, and rounds at most once.
#include <cmath>

#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"
#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::internal::ascend {
namespace {

using enum DType;

// Round-to-odd: of the two floats around `rounded + error`, gives the one whose last bit is set, or
// the sum itself if it is exact. Rounding the result to a float with at least two fewer bits avoids
// double rounding.
Array OddNeighbour(const Array& rounded, const Array& error) {
  const Array bits = Bits(rounded);
  const Array is_even = bits * Least(bits) == 0;
  const Array above = error > 0, moves = (above | (error < 0)) & is_even;
  return Where(moves, Where(above != (bits < 0), bits + 1, bits - 1), bits)
      .Reinterpreted(rounded.dtype);
}

Array OddF64(const Array& integers) {
  if (ByteSize(integers.dtype) < 8) return StockCast(integers, kF64);
  Array upper = integers.Reinterpreted(IsSigned(integers.dtype) ? kI32 : kU32);
  ++upper.offset;
  const Array high = StockCast(upper, kF64) * 0x1p32;
  const Array low = StockCast(integers.Reinterpreted(kU32), kF64), sum = high + low;
  return OddNeighbour(sum, low - (sum - high));
}

Array ToFloat(const Array& x, DType to) {
  if (IsHalf(x.dtype)) return StockCast(StockCast(x, kF32), to);
  if (IsHalf(to) && x.dtype != kF32) {
    if (ByteSize(x.dtype) <= 2) return StockCast(StockCast(x, kF32), to);
    const Array wide = x.dtype == kF64 ? x : OddF64(x), rounded = StockCast(wide, kF32);
    return StockCast(OddNeighbour(rounded, wide - StockCast(rounded, kF64)), to);
  }
  const bool is_beyond_cast = to == kF32 && IsInteger(x.dtype) &&
                              x.writer->chip().has_narrow_casts &&
                              (ByteSize(x.dtype) == 8 || x.dtype == kU32);
  return StockCast(is_beyond_cast ? OddF64(x) : x, to);
}

// The least magnitude that rounds to an infinity.
double OverflowThreshold(DType from, DType to) {
  if (ByteSize(to) >= ByteSize(from)) return INFINITY;
  return to == kF16 ? 65520 : 0x1.ffffffp127;
}

// Puts back the infinities and NaN that a cast loses on a chip that saturates.
Array ToFloatWithSpecialValues(const Array& given, DType to) {
  Array rounded = ToFloat(given, to);
  if (!IsFloat(given.dtype) && to != kF16) return rounded;
  const Array x = IsFloat(given.dtype) ? given : ToFloat(given, kF32);
  const double threshold = OverflowThreshold(x.dtype, to);
  const Array bits = Bits(x), is_negative = bits < 0;
  const Array is_lost =
      Where(is_negative, bits >= Bits(x.Like(-threshold)), bits >= Bits(x.Like(threshold)));
  const Array nan = Where(is_negative, rounded.Like(-NAN), NAN);
  const Array infinity = Where(is_negative, rounded.Like(-INFINITY), INFINITY);
  return Where(is_lost, Where(IsNan(x), nan, infinity), rounded);
}

Array Truncated(Array x, DType to) {
  const DType carrier = ByteSize(to) < 4 || to == kI32 ? kI32 : kI64;
  if (IsHalf(x.dtype)) x = CastArray(x, kF32);
  if (x.writer->chip().saturates) x = Where(IsNan(x), 0, x);
  if (carrier == kI64 && x.writer->chip().has_narrow_casts) x = StockCast(x, kF64);
  const int value_bits = 8 * ByteSize(to) - IsSigned(to);
  const uint64_t most = ~uint64_t{0} >> (64 - value_bits);
  const double above = std::ldexp(1, value_bits), least = IsSigned(to) ? -above : 0;
  // Elsewhere NaN fails every comparison, and so becomes 0.
  const Array inside = Where((x > least) & (x < above), x, 0);
  Array whole;
  if (to == kU64) {
    const Array is_upper = inside >= 0x1p63;
    whole = StockCast(Where(is_upper, inside - 0x1p63, inside), carrier);
    whole = Where(is_upper, whole + INT64_MIN, whole);
  } else {
    whole = StockCast(inside, carrier);
  }
  if (IsSigned(to)) whole = Where(x <= least, ~most, whole);
  return Where(x >= above, most, whole).Reinterpreted(to);
}

}  // namespace

Array CastArray(const Array& x, DType to) {
  if (x.known || x.dtype == to) return StockCast(x, to);
  if (to == kBool) return IsNonZero(x);
  if (IsFloat(to) || IsFloat(x.dtype)) {
    return x.writer->DespiteSaturation([&] {
      if (!IsFloat(to)) return Truncated(x, to);
      return x.writer->target().avoids_float_operators() ? ToFloatWithSpecialValues(x, to)
                                                         : ToFloat(x, to);
    });
  }
  // An integer wraps by keeping its low bytes.
  if (ByteSize(to) <= ByteSize(x.dtype)) return x.Reinterpreted(to);
  return StockCast(x, ByteSize(to) == 8 ? kI64 : kI32).Reinterpreted(to);
}

}  // namespace stillgraph::internal::ascend
