#include "stillgraph/ops/sparse.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/engine/graph/internal/lowering.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/shape_input.h"

namespace stillgraph {
namespace internal {
namespace {

using Details = absl::Span<const Tensor>;

// The graph only detects that a rule is broken. These functions find out which, from the values,
// for the message.

std::string DescribeShape(int64_t, Details details) {
  const Sizes shape = IntegersOf(details[0]);
  const auto negative = std::ranges::find_if(shape, [](int64_t size) { return size < 0; });
  if (negative == shape.end()) {
    return absl::StrCat("the dense size of shape ", FormatList(shape), " overflows 64 bits");
  }
  return absl::StrCat("shape ", FormatList(shape), " has the negative size ", *negative,
                      " at position ", negative - shape.begin());
}

std::string DescribeNewShape(int64_t, Details details) {
  const Sizes shape = IntegersOf(details[0]);
  const std::string subject = "new_shape " + FormatList(shape);
  std::vector<size_t> unknown;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == -1) unknown.push_back(i);
    if (shape[i] >= -1) continue;
    return absl::StrCat(subject, " has the negative size ", shape[i], " at position ", i);
  }
  if (unknown.size() > 1) {
    return absl::StrCat(subject, " has -1 at positions ", unknown[0], " and ", unknown[1],
                        ", but only one size can be inferred");
  }
  if (std::ranges::count(shape, 0) > 0) {
    return absl::StrCat(subject, " has -1 beside a 0, so the size cannot be inferred: any size ",
                        "would give 0 elements");
  }
  return absl::StrCat("the dense size of ", subject, " overflows 64 bits");
}

std::string DescribeMismatch(int64_t, Details details) {
  const Sizes new_shape = IntegersOf(details[1]);
  const int64_t total = IntegersOf(details[2])[0];
  const int64_t given = IntegersOf(details[3])[0];
  const std::string subject = absl::StrCat("cannot reshape ", FormatList(IntegersOf(details[0])),
                                           " to ", FormatList(new_shape), ": ");
  if (std::ranges::count(new_shape, -1) == 0) {
    return absl::StrCat(subject, "the dense sizes ", total, " and ", given, " differ");
  }
  if (total % given != 0) {
    return absl::StrCat(subject, "the dense size ", total, " is not a multiple of ", given);
  }
  return absl::StrCat(subject, "the inferred size ", total / given, " overflows i32; use i64");
}

std::string DescribeOutside(int64_t entry, Details details) {
  const int64_t rank = details[0].sizes()[1];
  std::vector<std::string> index(rank);
  for (int64_t i = 0; i < rank; ++i) index[i] = ScalarAt(details[0], entry * rank + i).ToString();
  return absl::StrCat("entry ", entry, ", [", absl::StrJoin(index, ","), "], is outside shape ",
                      FormatList(IntegersOf(details[1])));
}

absl::Status CheckTypes(Lowering& op, Expr indices, Expr shape, Expr new_shape) {
  const DType dtype = indices.dtype();
  if ((dtype != DType::kI32 && dtype != DType::kI64) || shape.dtype() != dtype ||
      new_shape.dtype() != dtype) {
    return Invalid("the inputs must all be i32 or all be i64");
  }
  if (indices.rank() != 2) return Invalid("indices must have rank 2");
  if (shape.rank() != 1 || new_shape.rank() != 1) {
    return Invalid("shape and new_shape must have rank 1");
  }
  return op.Require(indices.shape()[1], Guard::kEqual, shape.shape()[0],
                    "indices must have a column for each size in shape");
}

// The first `length` elements of a rank-1 tensor, each as an i64 of rank 0.
absl::StatusOr<std::vector<Expr>> Unpack(Expr vector, std::optional<int64_t> length) {
  if (!length || *length > kMaxRank) {
    return Invalid("the lengths of shape and new_shape must be numbers, not symbols, and at most ",
                   kMaxRank);
  }
  std::vector<Expr> elements(*length);
  for (int i = 0; i < *length; ++i) elements[i] = vector.At(0, i).Cast(DType::kI64);
  return elements;
}

struct Product {
  Expr value;
  Expr invalid;  // A factor is negative, or the product overflows.
};

Product Multiply(Emitter& emit, absl::Span<const Expr> factors) {
  const Expr zero = emit.Constant(0, DType::kI64);
  const Expr largest = zero.Like(std::numeric_limits<int64_t>::max());
  Expr product = zero.Like(1);
  Expr negative = emit.Constant(false, DType::kBool);
  Expr overflowed = negative;
  Expr no_zero = negative.Like(true);
  for (const Expr& factor : factors) {
    negative = negative | (factor < zero);
    no_zero = no_zero & (factor != zero);
    overflowed = overflowed | (largest / factor < product);
    product = product * factor;
  }
  return {product, negative | (overflowed & no_zero)};
}

// Checks the two shapes, and returns the size that a -1 in the new one stands for.
absl::StatusOr<Expr> InferSize(Lowering& op, absl::Span<const Expr> sizes,
                               absl::Span<const Expr> new_sizes) {
  const Product total = Multiply(op, sizes);
  SG_RETURN_IF_ERROR(op.Check(total.invalid, {op.input(1)}, DescribeShape));

  const Expr zero = total.value.Like(0);
  Expr unknowns = zero;
  std::vector<Expr> given_sizes;
  for (const Expr& size : new_sizes) {
    const Expr unknown = size == zero.Like(-1);
    unknowns = unknowns + unknown.Cast(DType::kI64);
    given_sizes.push_back(Select(unknown, zero.Like(1), size));
  }
  const Product given = Multiply(op, given_sizes);
  const Expr infers = zero < unknowns;
  const Expr ambiguous = (zero.Like(1) < unknowns) | (infers & (given.value == zero));
  SG_RETURN_IF_ERROR(op.Check(given.invalid | ambiguous, {op.input(2)}, DescribeNewShape));

  const Expr inferred = Select(infers, total.value / given.value, zero.Like(1));
  const Expr narrowed = inferred.Cast(op.input(0).dtype()).Cast(DType::kI64);
  SG_RETURN_IF_ERROR(op.Check((inferred * given.value != total.value) | (narrowed != inferred),
                              {op.input(1), op.input(2), total.value, given.value},
                              DescribeMismatch));
  return inferred;
}

// Each entry's row-major position, as u64[nnz, 1].
absl::StatusOr<Expr> Flatten(Lowering& op, Expr indices, Expr shape, absl::Span<const Expr> sizes) {
  const Shape column_shape = {indices.shape()[0], 1};
  if (sizes.empty()) return op.Constant(0, DType::kU64).BroadcastTo(column_shape);
  Expr flat, outside;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    // Read as unsigned, a negative index is beyond every size.
    const Expr index = indices.At(1, axis).Reshape(column_shape).Cast(DType::kU64);
    const Expr size = sizes[axis].Cast(DType::kU64);
    outside = axis == 0 ? size <= index : outside | (size <= index);
    flat = axis == 0 ? index : flat * size + index;
  }
  SG_RETURN_IF_ERROR(op.Check(outside, {indices, shape}, DescribeOutside));
  return flat;
}

Expr Split(Expr flat, absl::Span<const Expr> sizes, DType dtype) {
  if (sizes.empty()) return flat.Cast(dtype).BroadcastTo({flat.shape()[0], 0});
  std::vector<Expr> columns(sizes.size());
  for (size_t axis = sizes.size() - 1; axis > 0; --axis) {
    const Expr size = sizes[axis].Cast(DType::kU64);
    const Expr rest = flat / size;
    columns[axis] = (flat - rest * size).Cast(dtype);
    flat = rest;
  }
  columns[0] = flat.Cast(dtype);
  return Concat(columns, 1);
}

absl::StatusOr<Outputs> LowerSparseReshape(Lowering& op) {
  const Expr indices = op.input(0), shape = op.input(1), new_shape = op.input(2);
  SG_RETURN_IF_ERROR(CheckTypes(op, indices, shape, new_shape));
  const Dim& rank = shape.shape()[0].size() ? shape.shape()[0] : indices.shape()[1];
  SG_ASSIGN_OR_RETURN(const std::vector<Expr> sizes, Unpack(shape, rank.size()));
  SG_ASSIGN_OR_RETURN(std::vector<Expr> new_sizes, Unpack(new_shape, new_shape.shape()[0].size()));
  SG_ASSIGN_OR_RETURN(const Expr inferred, InferSize(op, sizes, new_sizes));
  const auto resolve = [&](Expr size) {
    return Select(size == size.Like(-1), inferred.Cast(size.dtype()), size);
  };
  std::ranges::transform(new_sizes, new_sizes.begin(), resolve);
  SG_ASSIGN_OR_RETURN(const Expr flat, Flatten(op, indices, shape, sizes));
  return Outputs{Split(flat, new_sizes, indices.dtype()), resolve(new_shape)};
}

absl::StatusOr<Outputs> LowerSparseToDense(Lowering& op) {
  const Expr indices = op.input(0);
  if (!IsInteger(indices.dtype()) || indices.rank() != 2) {
    return Invalid("indices must be integers of rank 2");
  }
  SG_ASSIGN_OR_RETURN(const Shape shape, RequestedShape(op, 3));
  SG_RETURN_IF_ERROR(RequireOneDType(op, {1, 2}));
  SG_ASSIGN_OR_RETURN(const DType dtype, !op.scalar(1) || !op.has_input(2) ? op.input(1).dtype()
                                         : op.scalar(2)                    ? CommonDType(op, 1, 2)
                                                                           : op.input(2).dtype());
  SG_RETURN_IF_ERROR(CheckType({dtype, shape}));
  SG_RETURN_IF_ERROR(op.Require(indices.shape()[1], Guard::kEqual, shape.size(),
                                "indices must have a column for each size in shape"));
  SG_ASSIGN_OR_RETURN(Expr values, InputInto(op, 1, dtype));
  SG_ASSIGN_OR_RETURN(const Expr fill, op.has_input(2) ? InputInto(op, 2, dtype) : values.Like(0));
  if (fill.rank() != 0) return Invalid("fill must have rank 0");
  SG_ASSIGN_OR_RETURN(values, op.Broadcast(ForCompute(values), {indices.shape()[0]}, "values"));

  const Expr all_sizes = op.FromDims({shape.begin(), shape.end()}, {shape.size()});
  SG_ASSIGN_OR_RETURN(const std::vector<Expr> sizes, Unpack(all_sizes, shape.size()));
  SG_ASSIGN_OR_RETURN(const Expr flat, Flatten(op, indices, all_sizes, sizes));
  const Expr base = ForCompute(fill).BroadcastTo({ElementCount(shape)});
  return ScatterInto(base, 0, flat, values, ScatterFn::kReplace).Reshape(shape).Cast(dtype);
}

constexpr OpDef kSparseToDense{
    "SparseToDense",
    {"indices", "values", "fill", "shape"},
    {"dense"},
    {kShapeAttr},
    LowerSparseToDense,
    "A tensor of fill (0), with values [nnz] or one value at indices [nnz,R]. Of repeats the last "
    "wins; an index outside the shape is an error",
    2};
constexpr OpDef kSparseReshape{
    "SparseReshape",
    {"indices", "shape", "new_shape"},
    {"new_indices", "resolved_shape"},
    {},
    LowerSparseReshape,
    "Each entry's indices [after a dense reshape](op-rules.md#sparsereshape)"};

constexpr const OpDef* kOps[] = {&kSparseReshape, &kSparseToDense};

}  // namespace

OpRegistry SparseOps() { return kOps; }

}  // namespace internal

SparseReshapeResult SparseReshape(const Operand& indices, const Operand& shape,
                                  const Operand& new_shape) {
  const std::vector<Value> outputs =
      Apply(internal::kSparseReshape, {&indices, &shape, &new_shape});
  return {outputs[0], outputs[1]};
}

Value SparseToDense(const Operand& indices, const Operand& values, const Shape& shape,
                    const Operand& fill) {
  return Apply(internal::kSparseToDense, {&indices, &values, &fill},
               {internal::SizesAttr("shape", shape)})[0];
}

}  // namespace stillgraph
