#include "stillgraph/ops/search.h"

#include <limits>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

// The narrowest dtype that a search runs in and that holds every value of both.
absl::StatusOr<DType> KeyDType(DType a, DType b) {
  for (const DType dtype : {a, b}) {
    if (IsFloat(dtype) || ByteSize(dtype) >= 4) continue;
    return Invalid(dtype, " is not supported; the dtypes are f16, bf16, f32, f64, i32, i64, u32 ",
                   "and u64");
  }
  if (ComputeDType(a) == ComputeDType(b)) return ComputeDType(a);
  const auto either = [&](DType dtype) { return a == dtype || b == dtype; };
  if (IsFloat(a) || IsFloat(b)) {
    if (!either(DType::kI64) && !either(DType::kU64)) return DType::kF64;
  } else if (!either(DType::kU64)) {
    return DType::kI64;
  } else if (either(DType::kU32)) {
    return DType::kU64;
  }
  return Invalid("no dtype holds both ", a, " and ", b,
                 " exactly; convert both to f64 with Cast, which rounds integers above 2^53");
}

absl::Status CheckShapes(Lowering& op, Expr table, Expr values, std::string_view table_name) {
  if (table.rank() == 0 || (table.rank() != 1 && table.rank() != values.rank())) {
    return Invalid(table_name, " must have rank 1, or else the rank of values and not 0");
  }
  for (int axis = 0; axis < table.rank() - 1; ++axis) {
    SG_RETURN_IF_ERROR(op.Require(table.shape()[axis], Guard::kEqual, values.shape()[axis],
                                  "leading dimensions must match"));
  }
  if (!op.flag("out_int32")) return absl::OkStatus();
  return op.Require(
      table.shape().back(), Guard::kAtMost, std::numeric_limits<int32_t>::max() - 1,
      absl::StrCat("with out_int32 the last dimension of ", table_name, " must be below 2^31-1"));
}

absl::StatusOr<Outputs> LowerSearch(Lowering& op, int table_index, int values_index) {
  const Expr table = op.input(table_index);
  Expr values = op.input(values_index);
  if (op.scalar(values_index)) {
    // Otherwise a scalar that does not fit would advise a dtype that is not supported either.
    if (IsInteger(values.dtype()))
      SG_RETURN_IF_ERROR(KeyDType(table.dtype(), table.dtype()).status());
    SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, table_index, values_index));
    SG_ASSIGN_OR_RETURN(values, InputAs(op, values_index, dtype));
  }
  SG_ASSIGN_OR_RETURN(const DType key, KeyDType(table.dtype(), values.dtype()));
  SG_RETURN_IF_ERROR(CheckShapes(op, table, values, op.input_name(table_index)));

  const absl::Span<const Dim> shape = values.shape();
  const Dim rows = ElementCount(shape.first(table.rank() - 1));
  const Dim per_row = ElementCount(shape.subspan(table.rank() - 1));
  const DType index_dtype = op.flag("out_int32") ? DType::kI32 : DType::kI64;
  const Expr indices = table.Cast(key)
                           .Reshape({rows, table.shape().back()})
                           .Emit(prim::Search{op.flag("right")}, {index_dtype, {rows, per_row}},
                                 {values.Cast(key).Reshape({rows, per_row})});
  return indices.Reshape(values.shape());
}

absl::StatusOr<Outputs> LowerSearchSorted(Lowering& op) { return LowerSearch(op, 0, 1); }

absl::StatusOr<Outputs> LowerBucketize(Lowering& op) {
  if (op.input(1).rank() != 1) return Invalid("edges must have rank 1; SearchSorted takes batches");
  return LowerSearch(op, 1, 0);
}

constexpr AttrDef kRight{"right", AttrKind::kBool};
constexpr AttrDef kOutInt32{"out_int32", AttrKind::kBool};

constexpr OpDef kSearchSorted{
    "SearchSorted",
    {"sorted", "values"},
    {"indices"},
    {kRight, kOutInt32},
    LowerSearchSorted,
    "For each value, [how many elements of the table are below it](op-rules.md#search)"};
constexpr OpDef kBucketize{"Bucketize",    {"values", "edges"},
                           {"indices"},    {kRight, kOutInt32},
                           LowerBucketize, "As `SearchSorted`, for a table of rank 1"};

constexpr const OpDef* kOps[] = {&kSearchSorted, &kBucketize};

std::vector<Attr> AttrsOf(const SearchOptions& options) {
  return Flags({{"right", options.right}, {"out_int32", options.out_int32}});
}

}  // namespace

OpRegistry SearchOps() { return kOps; }

}  // namespace internal

Value SearchSorted(const Operand& sorted, const Operand& values, const SearchOptions& options) {
  return Apply(internal::kSearchSorted, {&sorted, &values}, internal::AttrsOf(options))[0];
}

Value Bucketize(const Operand& values, const Operand& edges, const SearchOptions& options) {
  return Apply(internal::kBucketize, {&values, &edges}, internal::AttrsOf(options))[0];
}

}  // namespace stillgraph
