#include "stillgraph/ops/indexing.h"

#include <cmath>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/shape_input.h"

namespace stillgraph {
namespace internal {
namespace {

absl::StatusOr<Outputs> GatherOrFill(Lowering& op, int axis, double fill) {
  const Expr x = op.input(0), given = op.input(1);
  if (op.flag("refuse_negative")) return Invalid("fill and refuse_negative exclude each other");
  if (!IsInteger(given.dtype())) return Invalid("indices must be integers");
  if (!Fits(fill, x.dtype())) return Invalid("fill, ", fill, ", does not fit ", x.dtype());
  if (IsInteger(x.dtype()) && std::abs(fill) >= 0x1p53)
    return Invalid("fill is a float, so an integer must be below 2^53 in size; use Where");
  SG_RETURN_IF_ERROR(CheckType({x.dtype(), GatheredShape(x, axis, given)}));
  const Expr ids = CastClampingIntegers(given, DType::kI64), position = ids.Cast(DType::kU64);
  const Expr is_there = position < NumberLike(position, x.shape()[axis]);
  return Select(WithTrailing(is_there, x.rank() - axis - 1), Take(x, ids, axis), x.Like(fill));
}

absl::StatusOr<Outputs> LowerGather(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), 0));
  if (const std::optional<double> fill = op.number("fill")) return GatherOrFill(op, axis, *fill);
  SG_ASSIGN_OR_RETURN(const Expr indices,
                      CheckedIndices(op, 1, x.shape()[axis], !op.flag("refuse_negative")));
  SG_RETURN_IF_ERROR(CheckType({x.dtype(), GatheredShape(x, axis, indices)}));
  return Take(x, indices, axis);
}

absl::StatusOr<Outputs> LowerWeightedGather(Lowering& op) {
  const Expr x = op.input(0);
  SG_RETURN_IF_ERROR(RequireNumeric(x.dtype()));
  SG_RETURN_IF_ERROR(RequireFloat(op, 2));
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), 0));
  SG_ASSIGN_OR_RETURN(const Expr indices, CheckedIndices(op, 1, x.shape()[axis]));
  if (indices.rank() == 0) return Invalid("indices must have a last axis to sum over");
  Shape shape = GatheredShape(x, axis, indices);
  SG_RETURN_IF_ERROR(CheckType({DType::kF64, shape}));
  shape.erase(shape.begin() + axis + indices.rank() - 1);
  const DType dtype = QuotientDType(x.dtype());
  SG_ASSIGN_OR_RETURN(const Expr weights, op.Broadcast(op.input(2).Cast(ComputeDType(dtype)),
                                                       indices.shape(), "weights"));
  const Shape terms = {ElementCount(absl::MakeConstSpan(indices.shape()).first(indices.rank() - 1)),
                       indices.shape().back()};
  return TakeWeighted(x, indices.Cast(DType::kI64).Reshape(terms), weights.Reshape(terms), axis)
      .Cast(dtype)
      .Reshape(shape);
}

absl::StatusOr<Outputs> LowerTakeAlongAxis(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), -1));
  if (op.input(1).rank() != x.rank()) return Invalid("indices must have the rank of x");
  SG_ASSIGN_OR_RETURN(const Expr indices, CheckedIndices(op, 1, x.shape()[axis]));
  Shape others = x.shape();
  others[axis] = 1;
  SG_RETURN_IF_ERROR(op.RequireBroadcast(others, indices.shape()));
  const Shape shape = CommonShape({indices.shape(), others});
  // A gather repeats an axis that is declared as 1, but not one that only turns out to be.
  Shape stretched = x.shape();
  for (int other = 0; other < x.rank(); ++other) {
    if (others[other] != 1) stretched[other] = shape[other];
  }
  return TakeAlong(x.BroadcastTo(stretched), indices.BroadcastTo(shape), axis);
}

absl::StatusOr<Outputs> LowerScatter(Lowering& op) {
  const Expr x = op.input(0);
  const auto fn = op.choice<ScatterFn>("mode");
  SG_RETURN_IF_ERROR(RequireOneDType(op, {0, 2}));
  if (fn == ScatterFn::kAdd || fn == ScatterFn::kMultiply)
    SG_RETURN_IF_ERROR(RequireNumeric(x.dtype()));
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), 0));
  SG_ASSIGN_OR_RETURN(const Expr indices, CheckedIndices(op, 1, x.shape()[axis]));
  const Shape shape = GatheredShape(x, axis, indices);
  SG_RETURN_IF_ERROR(CheckType({x.dtype(), shape}));
  SG_ASSIGN_OR_RETURN(Expr updates, InputInto(op, 2, x.dtype()));
  // 16-bit floats that are only replaced move as integers, which spares widening all of x.
  const bool as_bits = fn == ScatterFn::kReplace && IsHalf(x.dtype());
  const auto convert = [&](Expr value, DType to) {
    return as_bits ? value.Emit(prim::Map{MapFn::kBitCast}, {to, value.shape()}) : value.Cast(to);
  };
  const DType dtype = as_bits ? DType::kI16 : ComputeDType(x.dtype());
  SG_ASSIGN_OR_RETURN(updates, op.Broadcast(convert(updates, dtype), shape, "updates"));
  return convert(ScatterInto(convert(x, dtype), axis, indices, updates, fn), x.dtype());
}

// Sums the slices of `data` by id, in the dtype of a Sum. The leading axes of `data` are those of
// `ids`.
absl::StatusOr<Expr> SumById(Lowering& op, Expr data, Expr ids, const Dim& count,
                             std::string_view name) {
  const std::string rule = absl::StrCat("the shape of ", name, " must begin with that of ids");
  if (data.rank() < ids.rank()) return Invalid(rule);
  for (int axis = 0; axis < ids.rank(); ++axis) {
    SG_RETURN_IF_ERROR(op.Require(data.shape()[axis], Guard::kEqual, ids.shape()[axis], rule));
  }
  Shape shape = {count};
  shape.insert(shape.end(), data.shape().begin() + ids.rank(), data.shape().end());
  const DType total = TotalDType(data.dtype());
  SG_RETURN_IF_ERROR(CheckType({total, shape}));
  return ScatterInto(op.Constant(0, total).BroadcastTo(shape), 0, ids,
                     IsFloat(total) ? ForCompute(data) : data.Cast(total), ScatterFn::kAdd);
}

absl::StatusOr<Outputs> LowerSegmentSum(Lowering& op) {
  const Expr data = op.input(0);
  SG_ASSIGN_OR_RETURN(const Dim count, RequestedSize(op, "count"));
  SG_ASSIGN_OR_RETURN(const Expr ids, CheckedIndices(op, 1, count, /*from_end=*/false));
  SG_ASSIGN_OR_RETURN(const Expr sums, SumById(op, data, ids, count, "data"));
  return IsFloat(data.dtype()) ? sums.Cast(data.dtype()) : sums;
}

absl::StatusOr<Outputs> LowerBincount(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Dim count, RequestedSize(op, "count"));
  SG_ASSIGN_OR_RETURN(const Expr ids, CheckedIndices(op, 0, count, /*from_end=*/false));
  if (!op.has_input(1)) {
    SG_RETURN_IF_ERROR(CheckType({DType::kI64, {count}}));
    const Expr narrowest =
        IsUnsigned(op.input(0).dtype()) && ids.dtype() == DType::kI32 ? op.input(0) : ids;
    return CountIds(narrowest.Reshape({1, ElementCount(ids.shape()), 1}), count).Reshape({count});
  }
  const Expr weights = op.input(1);
  if (weights.rank() != ids.rank()) return Invalid("weights must have the shape of ids");
  return SumById(op, IsFloat(weights.dtype()) ? weights : weights.Cast(DType::kF64), ids, count,
                 "weights");
}

absl::StatusOr<Outputs> LowerOneHot(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Dim count, RequestedSize(op, "count"));
  SG_ASSIGN_OR_RETURN(const Expr indices, CheckedIndices(op, 0, count, /*from_end=*/false));
  const int rank = indices.rank();
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, rank + 1, -1));
  Shape shape = indices.shape(), along(rank + 1 - axis, 1);
  shape.insert(shape.begin() + axis, 1);
  along[0] = count;
  const Expr hot = indices.Reshape(shape) == op.Iota(count).Cast(indices.dtype()).Reshape(along);
  return hot.Cast(op.attr<DType>("dtype").value_or(OneHotOptions().dtype));
}

absl::StatusOr<Outputs> LowerNonZero(Lowering& op) {
  const Expr x = op.input(0);
  if (x.rank() == 0) return Invalid("x cannot have rank 0");
  const Expr mask = x.Cast(DType::kBool);
  const Dim size = ElementCount(x.shape());
  SG_ASSIGN_OR_RETURN(const Dim count,
                      op.Measure(mask.Reduce(ReduceFn::kSum, AllAxes(x.rank())), size));
  Expr rest =
      mask.Reshape({size}).Emit(prim::NonZero{}, {DType::kI64, {count}}).Reshape({1, count});
  std::vector<Expr> rows(x.rank());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const Expr length = op.FromDims({x.shape()[axis]}, {});
    const Expr outer = rest / length;
    rows[axis] = rest - outer * length;
    rest = outer;
  }
  rows[0] = rest;
  return Concat(rows, 0);
}

constexpr AttrDef kCount{"count", AttrKind::kSize, true};
constexpr AttrDef kMode{
    "mode", AttrKind::kString, false, {"replace", "add", "min", "max", "multiply"}};

constexpr OpDef kGather{
    "Gather",
    {"x", "indices"},
    {"result"},
    {kAxisAttr, {"fill", AttrKind::kFloat}, {"refuse_negative", AttrKind::kBool}},
    LowerGather,
    "The slices of x at indices on `axis` (0), whose axes take its place: NumPy's `take`. With "
    "`fill`, an index that is negative or too large gives that"};
constexpr OpDef kWeightedGather{
    "WeightedGather",
    {"x", "indices", "weights"},
    {"sums"},
    {kAxisAttr},
    LowerWeightedGather,
    "`Gather` on `axis` (0), times the weights and summed over the last axis of indices. A weight "
    "of 0 leaves its slice out. Integers give floats, as in a division"};
constexpr OpDef kTakeAlongAxis{"TakeAlongAxis",
                               {"x", "indices"},
                               {"result"},
                               {kAxisAttr},
                               LowerTakeAlongAxis,
                               "An element of x for each index, which gives its position on `axis` "
                               "(-1). The other axes broadcast"};
constexpr OpDef kScatter{"Scatter",
                         {"x", "indices", "updates"},
                         {"result"},
                         {kAxisAttr, kMode},
                         LowerScatter,
                         "x, with updates put where `Gather` would read, in order. They broadcast "
                         "to the shape that it would give"};
constexpr OpDef kSegmentSum{
    "SegmentSum",
    {"data", "ids"},
    {"sums"},
    {kCount},
    LowerSegmentSum,
    "`count` sums of the slices of data that share an id, with the dtypes of `Sum`. The shape of "
    "data begins with that of ids, which may be in any order. A negative id is an error"};
constexpr OpDef kBincount{"Bincount",
                          {"ids", "weights"},
                          {"counts"},
                          {kCount},
                          LowerBincount,
                          "How often each id below `count` occurs, as i64; or the sums of their "
                          "weights, as f64. A negative id is an error",
                          1};
constexpr OpDef kOneHot{"OneHot",
                        {"indices"},
                        {"result"},
                        {kCount, kAxisAttr, {"dtype", AttrKind::kDType}},
                        LowerOneHot,
                        "A new `axis` (-1) of `count` zeros, with a one at each index, as `dtype` "
                        "(f32). A negative index is an error"};
constexpr OpDef kNonZero{
    "NonZero",
    {"x"},
    {"positions"},
    {kSymbolAttr},
    LowerNonZero,
    "The positions of the elements that are not zero, in row-major order, as i64 [rank, count]. "
    "The count is [a new symbol](op-rules.md#sizes-that-depend-on-values)"};

constexpr const OpDef* kOps[] = {&kGather,     &kWeightedGather, &kTakeAlongAxis, &kScatter,
                                 &kSegmentSum, &kBincount,       &kOneHot,        &kNonZero};

}  // namespace

OpRegistry IndexingOps() { return kOps; }

}  // namespace internal

using internal::Apply;
using internal::SizeAttr;

static std::vector<internal::Attr> AttrsOf(const GatherOptions& options) {
  auto attrs =
      internal::Flags({{"refuse_negative", options.refuse_negative}}, {{"axis", options.axis}});
  if (options.fill) attrs.push_back({"fill", *options.fill});
  return attrs;
}

Value Gather(const Operand& x, const Operand& indices, const GatherOptions& options) {
  return Apply(internal::kGather, {&x, &indices}, AttrsOf(options))[0];
}

Value Value::operator[](const Operand& indices) const {
  return Gather(indices.Beside(*this), indices);
}

Value WeightedGather(const Operand& x, const Operand& indices, const Operand& weights,
                     const GatherOptions& options) {
  return Apply(internal::kWeightedGather, {&x, &indices, &weights}, AttrsOf(options))[0];
}

Value TakeAlongAxis(const Operand& x, const Operand& indices, const TakeAlongAxisOptions& options) {
  return Apply(internal::kTakeAlongAxis, {&x, &indices}, {{"axis", options.axis}})[0];
}

Value Scatter(const Operand& x, const Operand& indices, const Operand& updates,
              const ScatterOptions& options) {
  return Apply(internal::kScatter, {&x, &indices, &updates},
               {{"axis", options.axis}, ChoiceAttr(internal::kMode, options.mode)})[0];
}

Value SegmentSum(const Operand& data, const Operand& ids, const Dim& count) {
  return Apply(internal::kSegmentSum, {&data, &ids}, {SizeAttr("count", count)})[0];
}

Value Bincount(const Operand& ids, const Dim& count, const Operand& weights) {
  return Apply(internal::kBincount, {&ids, &weights}, {SizeAttr("count", count)})[0];
}

Value OneHot(const Operand& indices, const Dim& count, const OneHotOptions& options) {
  return Apply(internal::kOneHot, {&indices},
               {SizeAttr("count", count), {"axis", options.axis}, {"dtype", options.dtype}})[0];
}

Value NonZero(const Operand& x, const NonZeroOptions& options) {
  return Apply(internal::kNonZero, {&x}, internal::SymbolAttrs(options.symbol))[0];
}

}  // namespace stillgraph
