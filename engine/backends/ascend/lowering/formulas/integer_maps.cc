// Integers compute as i32 or i64, and keep their low bytes. CANN does not say how narrower ones
// overflow, and has no arithmetic on u16, u32 or u64.
#include <vector>

#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"

namespace stillgraph::internal::ascend {
namespace {

using enum DType;
using enum MapFn;

// For functions whose low bits do not depend on the operands' high ones.
Array LowBits(const Array& x) {
  if (x.dtype != kU32) return Widened(x);
  return x.known ? StockCast(x, kI32) : Bits(x);
}

std::optional<int64_t> KnownOf(const Array& wide) {
  return wide.known ? std::optional(std::get<int64_t>(wide.known->value())) : std::nullopt;
}

// Halves the u64 whose bits `x` holds.
Array Halved(const Array& x) {
  const Array half = FloorQuotient(x, 2);
  return Where(x < 0, half + INT64_MIN, half);
}

// Halving brings the dividend into the signed range, and leaves the quotient at most 1 short.
Array DivideU64(const Array& x, const Array& given) {
  const Array y = Where(given == 0, 1, given);
  const Array low = Where(y < 0, 0, FloorQuotient(Halved(x), y) * 2);
  return Where((x - low * y).Reinterpreted(kU64) < y.Reinterpreted(kU64), low, low + 1);
}

Array Divide(const Array& x, const Array& y, bool truncates) {
  // A divisor of -1 could overflow, and one of 0 stands for 1.
  const std::optional<int64_t> known = KnownOf(y);
  const bool is_safe = known && *known != 0 && *known != -1;
  const Array divisor = is_safe ? y : Where((y >= -1) & (y <= 0), 1, y);
  Array quotient = FloorQuotient(x, divisor);
  if (truncates)
    quotient = Where((quotient < 0) & (quotient * divisor != x), quotient + 1, quotient);
  return is_safe ? quotient : Where(y == -1, 0 - x, quotient);
}

// 2^count where `is_valid`.
Array PowerOfTwo(const Array& count, const Array& is_valid) {
  if (const auto known = KnownOf(count)) return count.Like(uint64_t{1} << (*known & 63));
  std::vector<int64_t> powers(8 * ByteSize(count.dtype));
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = static_cast<int64_t>(uint64_t{1} << i);
  const Array table =
      count.writer->Numbers(powers).Reinterpreted(count.dtype).Arranged({-1, 0, -1});
  return Reshape(TakeAlong(table, Where(is_valid, count, 0)), count.sizes);
}

Array ShiftLeft(const Array& x, const Array& count, int width) {
  const Array is_valid = (count >= 0) & (count < width);
  return Where(is_valid, x * PowerOfTwo(count, is_valid), 0);
}

// The longest shift, whose power of two would be negative, leaves just the sign anyway.
Array ShiftRight(const Array& x, const Array& count) {
  const Array is_valid = (count >= 0) & (count < 8 * ByteSize(x.dtype) - 1);
  const Array power = Where(is_valid, PowerOfTwo(count, is_valid), 1);
  return Where(is_valid, FloorQuotient(x, power), Where(x < 0, x.Like(-1), 0));
}

// Exponentiation by squaring, since aclnn's Pow may compute in floats.
Array Power(Array base, Array exponent, int width) {
  Array power = base.Like(1);
  if (const std::optional<int64_t> known = KnownOf(exponent)) {
    for (uint64_t rest = static_cast<uint64_t>(*known) << (64 - width) >> (64 - width); rest != 0;
         rest >>= 1, base = base * base) {
      if ((rest & 1) != 0) power = power.known ? base : power * base;
    }
    return power;
  }
  for (int bit = 0; bit < width; ++bit, base = base * base) {
    const Array half = FloorQuotient(exponent, 2);
    power = Where(half * 2 == exponent, power, power * base);
    exponent = half;
  }
  return power;
}

Array MapWide(MapFn fn, const Array& x, const Array& y) {
  const int width = 8 * ByteSize(x.dtype);
  const auto apply = [&](Op op) { return Apply(op, {LowBits(x), LowBits(y)}); };
  switch (fn) {
    case kAdd:
      return apply(Op::kAdd);
    case kSubtract:
      return apply(Op::kSub);
    case kMultiply:
      return apply(Op::kMul);
    case kAnd:
      return apply(Op::kBitwiseAndTensor);
    case kOr:
      return apply(Op::kBitwiseOrTensor);
    case kXor:
      return apply(Op::kBitwiseXorTensor);
    case kPow:
      return Power(LowBits(x), LowBits(y), width);
    case kShiftLeft:
      return ShiftLeft(LowBits(x), LowBits(y), width);
    default:
      break;
  }
  const Array a = Widened(x);
  if (fn == kAbs) return IsUnsigned(x.dtype) ? a : Where(a < 0, 0 - a, a);
  const Array b = Widened(y);
  if (fn == kShiftRight) {
    return x.dtype == kU64 ? Where(b == 0, a, ShiftRight(Halved(a), b - 1)) : ShiftRight(a, b);
  }
  return x.dtype == kU64 ? DivideU64(a, b) : Divide(a, b, fn == kDivide && IsSigned(x.dtype));
}

}  // namespace

Array MapIntegers(MapFn fn, const Array& x, const Array& y) {
  if (x.dtype == kBool) {
    if (fn == kAnd || fn == kMinimum) return x & y;
    if (fn == kOr || fn == kMaximum) return x | y;
    if (fn == kXor) return x != y;
    return CastArray(MapWide(fn, Bits(x), Bits(y)), kBool);
  }
  if (fn == kMinimum || fn == kMaximum) {
    const Op op = fn == kMinimum ? Op::kMinimum : Op::kMaximum;
    if (OperatorOf(op).Takes(x.dtype)) return Apply(op, {x, y});
    return fn == kMinimum ? Where(x < y, x, y) : Where(x > y, x, y);
  }
  return MapWide(fn, x, y).Reinterpreted(x.dtype);
}

}  // namespace stillgraph::internal::ascend
