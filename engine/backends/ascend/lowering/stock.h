// CANN's stock operators as functions on arrays. They have CANN's semantics, from which formulas/
// builds ours, and they work around its limits on ranks and strides. Only Reshape and Concat accept
// empty arrays.
#pragma once

#include <cstdint>
#include <type_traits>
#include <variant>
#include <vector>

#include "stillgraph/engine/backends/ascend/lowering/script_writer.h"

namespace stillgraph::internal::ascend {

// Element by element, with broadcasting. The result has the last operand's dtype.
Array Apply(Op op, std::vector<Array> operands);
Array Apply(Op op, std::vector<Array> operands, DType result);
// Right only for values that `to` can hold, or that round once to it.
Array StockCast(const Array& x, DType to);

// An array, or a number that takes the dtype of the array beside it.
class Term {
 public:
  Term(const Array& array) : value_(&array) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Term(T number) : value_(Scalar(number)) {}

  Array Beside(const Term& other) const;

 private:
  std::variant<const Array*, Scalar> value_;
};

// Of the integer dtypes, only i32 and i64 are trusted to wrap around.
Array operator+(Term x, Term y);
Array operator-(Term x, Term y);
Array operator*(Term x, Term y);
// Floats only, since aclnn divides integers in f32.
Array operator/(Term x, Term y);
// For i32 and i64. The quotient must exist and fit.
Array FloorQuotient(Term x, Term y);

Array operator==(Term x, Term y);
Array operator!=(Term x, Term y);
Array operator<(Term x, Term y);
Array operator>(Term x, Term y);
Array operator<=(Term x, Term y);
Array operator>=(Term x, Term y);
// For bools.
Array operator&(const Array& x, const Array& y);
Array operator|(const Array& x, const Array& y);
Array operator!(const Array& x);
Array Where(const Array& condition, Term x, Term y);

// `from` is broadcast.
void CopyInto(const Array& to, const Array& from);
// A contiguous copy in a new buffer.
Array Copied(const Array& x);
Array Reshape(const Array& x, const Sizes& sizes);
// Reshapes to [outer, n, inner], where n is the size of `axis`.
Array Around(const Array& x, int axis);
Array Concat(absl::Span<const Array> pieces, int axis);
// The same elements with no negative stride, which CANN does not accept.
Array Forwards(Array x);

// i64 0, 1, 2 and so on.
Array Iota(ScriptWriter& writer, int64_t count);

// These work along the middle axis of [outer, n, inner]. The sums convert first.
Array SumAlong(const Array& x, DType dtype);
Array ExtremeAlong(Op amin_or_amax, const Array& x);
Array ScanAlong(Op cumsum_or_cumprod, const Array& x, DType dtype);
// The positions, of any shape, must be in range. Gives [outer, their count, inner].
Array TakeAlong(const Array& x, const Array& positions);

// These work on [rows, n], of integers.
struct Sorted {
  Array values, positions;
};
Sorted SortRows(const Array& x);
Array SearchRows(const Array& table, const Array& values, bool right, DType result);

}  // namespace stillgraph::internal::ascend
