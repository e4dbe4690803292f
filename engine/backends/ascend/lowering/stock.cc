#include "stillgraph/engine/backends/ascend/lowering/stock.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal::ascend {
namespace {

using enum DType;

constexpr int kMaxAxes = 8;
// Beyond this, some dtypes cannot be broadcast by an operator, but only by their strides.
constexpr int kMaxBroadcastAxes = 5;

Sizes CommonSizes(absl::Span<const Array> arrays) {
  Sizes common(std::ranges::max(arrays, {}, &Array::rank).rank(), 1);
  for (const Array& array : arrays) {
    for (int axis = 0; axis < array.rank(); ++axis) {
      int64_t& size = common[common.size() - array.rank() + axis];
      size = std::max(size, array.sizes[axis]);
    }
  }
  return common;
}

// An operator broadcasts an axis of size 1 in place, but first materialises one of stride 0.
void LeaveBroadcastToOperator(Array& array) {
  if (array.rank() > kMaxBroadcastAxes) return;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (array.strides[axis] == 0) array.sizes[axis] = array.strides[axis] = 1;
  }
}

Array Produce(Op op, std::vector<Array> inputs, DType dtype, const Sizes& sizes,
              bool option = false) {
  ScriptWriter& writer = *inputs[0].writer;
  Array result = writer.Temporary(dtype, sizes);
  writer.Add({op, std::move(inputs), {result}, option});
  return result;
}

Array AvoidingWeakI32(const Array& x) {
  return x.dtype == kI32 && x.writer->chip().has_weak_i32 ? StockCast(x, kI64) : x;
}

Array Compare(Op op, Term x, Term y) {
  return Apply(op, {AvoidingWeakI32(x.Beside(y)), AvoidingWeakI32(y.Beside(x))}, kBool);
}

// Past the limit on axes, the shortest are taken a position at a time.
void CopyMerged(const Array& to, Array from, int64_t calls) {
  if (to.rank() <= kMaxAxes) {
    LeaveBroadcastToOperator(from);
    return to.writer->Add({Op::kInplaceCopy, {std::move(from)}, {to}});
  }
  const int axis = static_cast<int>(std::ranges::min_element(to.sizes) - to.sizes.begin());
  calls *= to.sizes[axis];
  if (constexpr int64_t kMaxCalls = 1 << 16; calls > kMaxCalls) {
    return to.writer->Refuse(absl::StrCat("an operator takes ", kMaxAxes,
                                          " axes, and these strides would need too many calls"));
  }
  for (int64_t at = 0; at < to.sizes[axis] && to.writer->refusal().ok(); ++at) {
    Array parts[] = {to.Slice(axis, at, 1), from.Slice(axis, at, 1)};
    MergeAxes(absl::MakeSpan(parts));
    CopyMerged(parts[0], parts[1], calls);
  }
}

}  // namespace

Array Apply(Op op, std::vector<Array> operands, DType result_dtype) {
  ScriptWriter& writer = *operands[0].writer;
  const Sizes sizes = CommonSizes(operands);
  for (Array& operand : operands) operand = operand.BroadcastTo(sizes);
  // Axes along which every operand is broadcast are computed only once.
  Sizes distinct = sizes;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const auto repeats = [&](const Array& operand) { return operand.Repeats(axis); };
    if (std::ranges::all_of(operands, repeats)) distinct[axis] = 1;
  }
  for (Array& operand : operands) operand.sizes = distinct;
  MergeAxes(absl::MakeSpan(operands));
  if (operands[0].rank() > kMaxAxes) {
    for (Array& operand : operands) operand = operand.known ? operand : Copied(operand);
    MergeAxes(absl::MakeSpan(operands));
  }
  const Array result = writer.Temporary(result_dtype, operands[0].sizes);
  for (Array& operand : operands) LeaveBroadcastToOperator(operand);
  writer.Add({op, std::move(operands), {result}});
  return result.ViewAs(distinct)->BroadcastTo(sizes);
}

Array Apply(Op op, std::vector<Array> operands) {
  const DType dtype = operands.back().dtype;
  return Apply(op, std::move(operands), dtype);
}

Array StockCast(const Array& x, DType to) {
  if (x.dtype == to) return x;
  if (x.known) return x.writer->Number(*x.known, to).BroadcastTo(x.sizes);
  return Apply(Op::kCast, {x}, to);
}

Array Term::Beside(const Term& other) const {
  if (const auto* array = std::get_if<const Array*>(&value_)) return **array;
  return std::get<const Array*>(other.value_)->Like(std::get<Scalar>(value_));
}

Array operator+(Term x, Term y) { return Apply(Op::kAdd, {x.Beside(y), y.Beside(x)}); }
Array operator-(Term x, Term y) { return Apply(Op::kSub, {x.Beside(y), y.Beside(x)}); }
Array operator*(Term x, Term y) { return Apply(Op::kMul, {x.Beside(y), y.Beside(x)}); }
Array operator/(Term x, Term y) { return Apply(Op::kDiv, {x.Beside(y), y.Beside(x)}); }

// FloorDivide's kernel for i32 divides in f32, and so is inexact.
Array FloorQuotient(Term x, Term y) {
  const Array dividend = x.Beside(y);
  return Apply(Op::kDivMod, {StockCast(dividend, kI64), StockCast(y.Beside(x), kI64)})
      .Reinterpreted(dividend.dtype);
}

// Of the four ordering operators, these two support the most dtypes and chips.
Array operator>(Term x, Term y) { return Compare(Op::kGtTensor, x, y); }
Array operator<=(Term x, Term y) { return Compare(Op::kLeTensor, x, y); }
Array operator<(Term x, Term y) { return y > x; }
Array operator>=(Term x, Term y) { return y <= x; }

// CANN's equality of f64 is approximate, but its orderings are exact.
Array operator==(Term x, Term y) {
  const Array a = x.Beside(y), b = y.Beside(x);
  return a.dtype == kF64 ? (a <= b) & (b <= a) : Apply(Op::kEqTensor, {a, b}, kBool);
}

Array operator!=(Term x, Term y) {
  const Array a = x.Beside(y), b = y.Beside(x);
  return a.dtype == kF64 ? !(a == b) : Apply(Op::kNeTensor, {a, b}, kBool);
}

Array operator&(const Array& x, const Array& y) { return Apply(Op::kLogicalAnd, {x, y}); }
Array operator|(const Array& x, const Array& y) { return Apply(Op::kLogicalOr, {x, y}); }
Array operator!(const Array& x) { return Apply(Op::kLogicalNot, {x}); }

Array Where(const Array& condition, Term x, Term y) {
  const Array first = x.Beside(y);
  return Apply(Op::kSWhere, {condition, AvoidingWeakI32(first), AvoidingWeakI32(y.Beside(x))})
      .Reinterpreted(first.dtype);
}

// The copy is made as signed integers, which CANN can move under any strides.
void CopyInto(const Array& to, const Array& from) {
  Array both[] = {Bits(to), Bits(from).BroadcastTo(to.sizes)};
  MergeAxes(absl::MakeSpan(both));
  CopyMerged(both[0], both[1], 1);
}

Array Copied(const Array& x) {
  Array copy = x.writer->Temporary(x.dtype, x.sizes);
  CopyInto(copy, x);
  return copy;
}

Array Reshape(const Array& x, const Sizes& sizes) {
  std::optional<Array> view = x.ViewAs(sizes);
  return view ? *std::move(view) : *Copied(x).ViewAs(sizes);
}

Array Around(const Array& x, int axis) {
  const absl::Span<const int64_t> sizes = x.sizes;
  return Reshape(x, {CountOf(sizes.first(axis)), sizes[axis], CountOf(sizes.subspan(axis + 1))});
}

// aclnnCat has fewer dtypes, and no promise for views.
Array Concat(absl::Span<const Array> pieces, int axis) {
  Sizes sizes = pieces[0].sizes;
  for (const Array& piece : pieces.subspan(1)) sizes[axis] += piece.sizes[axis];
  Array whole = pieces[0].writer->Temporary(pieces[0].dtype, sizes);
  for (int64_t at = 0; const Array& piece : pieces) {
    if (piece.count() > 0) CopyInto(whole.Slice(axis, at, piece.sizes[axis]), piece);
    at += piece.sizes[axis];
  }
  return whole;
}

Array Forwards(Array x) {
  absl::InlinedVector<int, 6> reversed;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.strides[axis] >= 0) continue;
    x.offset += (x.sizes[axis] - 1) * x.strides[axis];
    x.strides[axis] = -x.strides[axis];
    if (x.sizes[axis] > 1) reversed.push_back(axis);
  }
  for (const int axis : reversed) {
    const int64_t size = x.sizes[axis];
    x = Reshape(TakeAlong(Around(x, axis), size - 1 - Iota(*x.writer, size)), x.sizes);
  }
  return x;
}

Array Iota(ScriptWriter& writer, int64_t count) {
  if (count == 1) return writer.Number(0, kI64).BroadcastTo({1});
  return writer.SharedIota(count, [&] {
    const auto counted = [&](int64_t length) {
      return ScanAlong(Op::kCumsum, writer.Number(1, kI64).BroadcastTo({1, length, 1}), kI64) - 1;
    };
    // A running sum is serial, so a long one counts only the rows and the columns.
    constexpr int64_t kColumns = 1024;
    if (count <= kColumns) return Reshape(counted(count), {count});
    const int64_t rows = DivideUp(count, kColumns);
    const Array grid = counted(rows) * kColumns + counted(kColumns).Arranged({1});
    return Reshape(grid, {rows * kColumns}).Slice(0, 0, count);
  });
}

Array SumAlong(const Array& x, DType dtype) {
  return Produce(Op::kReduceSum, {x}, dtype, {x.sizes[0], 1, x.sizes[2]});
}

Array ExtremeAlong(Op amin_or_amax, const Array& x) {
  const Array wide = AvoidingWeakI32(x);
  return Produce(amin_or_amax, {wide}, wide.dtype, {x.sizes[0], 1, x.sizes[2]})
      .Reinterpreted(x.dtype);
}

Array ScanAlong(Op cumsum_or_cumprod, const Array& x, DType dtype) {
  return Produce(cumsum_or_cumprod, {x}, dtype, x.sizes);
}

Array TakeAlong(const Array& x, const Array& positions) {
  const Array list =
      *(positions.is_dense() ? positions : Copied(positions)).ViewAs({positions.count()});
  return Produce(Op::kIndexSelect, {x, list}, x.dtype, {x.sizes[0], positions.count(), x.sizes[2]});
}

Sorted SortRows(const Array& x) {
  if (x.sizes[1] > INT32_MAX) x.writer->Refuse("aclnnSort counts positions in 32 bits");
  Sorted sorted{x.writer->Temporary(x.dtype, x.sizes), x.writer->Temporary(kI64, x.sizes)};
  x.writer->Add({Op::kSort, {x}, {sorted.values, sorted.positions}});
  return sorted;
}

Array SearchRows(const Array& table, const Array& values, bool right, DType result) {
  // A table of rank 1 serves all rows.
  return Produce(Op::kSearchSorted, {table.Repeats(0) ? table.Arranged({1}) : table, values},
                 result, values.sizes, right);
}

}  // namespace stillgraph::internal::ascend
