// The functions of a Map that are alike for all dtypes.
#include "stillgraph/engine/backends/ascend/lowering/formulas/bits.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"

namespace stillgraph::internal::ascend {

Array MapArrays(MapFn fn, absl::Span<const Array> operands) {
  const Array &x = operands.front(), &y = operands.back();
  const bool compares = IsPredicate(fn) && Lookup(fn).arity == 2;
  if (compares && IsFloat(x.dtype) && x.writer->target().avoids_float_operators()) {
    // NaN gets the greatest key on the left and the least on the right, so only NotEqual holds.
    return MapArrays(fn, {Keys(x), Keys(y, {.nan_is_least = true})});
  }
  // aclnn's comparisons take few unsigned dtypes, but for "greater".
  const bool is_unsigned = IsUnsigned(y.dtype);
  switch (fn) {
    case MapFn::kSelect:
      return Where(x, operands[1], y);
    case MapFn::kIsNan:
      return IsNan(x);
    case MapFn::kIsInf:
      return IsInf(x);
    case MapFn::kIsFinite:
      return IsFinite(x);
    case MapFn::kEqual:
      return is_unsigned ? Bits(x) == Bits(y) : x == y;
    case MapFn::kNotEqual:
      return is_unsigned ? Bits(x) != Bits(y) : x != y;
    case MapFn::kLess:
      return x < y;
    case MapFn::kLessEqual:
      return is_unsigned ? !(x > y) : x <= y;
    default:
      return IsFloat(x.dtype) ? MapFloats(fn, x, y) : MapIntegers(fn, x, y);
  }
}

}  // namespace stillgraph::internal::ascend
