#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"

#include <cmath>

#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::internal::ascend {
namespace {

using enum DType;

int64_t Most(const Array& integers) { return -1 - Least(integers); }

// Read as integers, negative floats are in reverse order. This function corrects that, and is its
// own inverse.
Array Unfolded(const Array& bits, bool zeros_tie) {
  const Array negated = Least(bits) - bits;
  return Where(bits < 0, zeros_tie ? negated : negated - 1, bits);
}

}  // namespace

int64_t Least(const Array& integers) { return INT64_MIN >> (64 - 8 * ByteSize(integers.dtype)); }

Array Widened(const Array& x) {
  if (x.dtype == kU64 && !x.known) return Bits(x);
  return StockCast(x, ByteSize(x.dtype) < 4 || x.dtype == kI32 ? kI32 : kI64);
}

// A chip that saturates is not trusted to compare what it cannot compute.
Array IsNan(const Array& x) {
  if (!x.writer->chip().saturates) return x != x;  // NOLINT(misc-redundant-expression)
  const Array bits = Bits(x);
  return (bits > Bits(x.Like(INFINITY))) | ((bits < 0) & (bits > Bits(x.Like(-INFINITY))));
}

Array IsInf(const Array& x) {
  if (!x.writer->chip().saturates && x.dtype != kF64) return Apply(Op::kIsInf, {x}, kBool);
  const Array bits = Bits(x);
  return (bits == Bits(x.Like(INFINITY))) | (bits == Bits(x.Like(-INFINITY)));
}

Array IsFinite(const Array& x) {
  if (!x.writer->chip().saturates) return Apply(Op::kIsFinite, {x}, kBool);
  const Array bits = Bits(x);
  return Where(bits < 0, bits < Bits(x.Like(-INFINITY)), bits < Bits(x.Like(INFINITY)));
}

Array IsNonZero(const Array& x) {
  const Array bits = Bits(x);
  if (!IsFloat(x.dtype)) return bits != 0;
  return x.writer->chip().saturates ? (bits != 0) & (bits != Least(bits)) : x != 0;
}

Array CopySign(const Array& magnitude, const Array& sign) {
  const Array bits = Bits(magnitude);
  // Adding the least integer flips the top bit.
  return Where((bits < 0) != (Bits(sign) < 0), bits + Least(bits), bits)
      .Reinterpreted(magnitude.dtype);
}

Array Keys(const Array& x, Order order) {
  if (x.dtype == kBool) return Bits(x);
  if (x.dtype == kU64) return Bits(x) + INT64_MIN;
  if (IsInteger(x.dtype)) return x.dtype == kU16 || x.dtype == kU32 ? Widened(x) : x;
  const Array bits = Bits(x);
  return Where(IsNan(x), order.nan_is_least ? Least(bits) : Most(bits),
               Unfolded(bits, order.zeros_tie));
}

Array FromKeys(const Array& keys, DType dtype) {
  if (dtype == kU64) return (keys + INT64_MIN).Reinterpreted(dtype);
  return (IsFloat(dtype) ? Unfolded(keys, /*zeros_tie=*/false) : keys).Reinterpreted(dtype);
}

}  // namespace stillgraph::internal::ascend
