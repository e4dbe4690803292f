#include "stillgraph/ops/layers.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/graph/apply.h"
#include "stillgraph/ops/axis_rules.h"
#include "stillgraph/ops/operands.h"
#include "stillgraph/ops/registry.h"

namespace stillgraph {
namespace internal {
namespace {

absl::Status RequireFloat(Expr x) {
  return IsFloat(x.dtype()) ? absl::OkStatus() : Invalid("x must be a float; convert it with Cast");
}

template <bool kLogarithm>
absl::StatusOr<Outputs> LowerSoftmax(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireFloat(op.input(0)));
  const Expr x = ForCompute(op.input(0));
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), -1));
  const AxisSet axes = AxisSet{1} << axis;
  const Expr shifted = x - KeepDims(x.Reduce(ReduceFn::kMax, axes), x, axes);
  const Expr weights = Map(MapFn::kExp, {shifted});
  Expr total = weights.Reduce(ReduceFn::kSum, axes);
  if (kLogarithm) total = Map(MapFn::kLog, {total});
  total = KeepDims(total.Cast(x.dtype()), x, axes);
  return (kLogarithm ? shifted - total : weights / total).Cast(op.input(0).dtype());
}

absl::StatusOr<Outputs> LowerLayerNorm(Lowering& op) {
  const DType dtype = op.input(0).dtype();
  SG_RETURN_IF_ERROR(RequireFloat(op.input(0)));
  const Expr x = ForCompute(op.input(0));
  SG_ASSIGN_OR_RETURN(const int first, AxisAttr(op, x.rank(), -1));
  const AxisSet axes = AllAxes(x.rank()) - AllAxes(first);
  const double epsilon = op.number("epsilon").value_or(LayerNormOptions().epsilon);
  if (!(epsilon >= 0)) return Invalid("epsilon cannot be negative or NaN");

  const Expr count = op.FromDims({ReducedCount(x, axes)}, {}).Cast(DType::kF64);
  const Expr deviation = Map(MapFn::kSqrt, {SpreadOf(x, axes) / count + count.Like(epsilon)});
  const auto for_row = [&](Expr value) { return KeepDims(value.Cast(x.dtype()), x, axes); };
  Expr result = (x - for_row(MeanOf(x, axes))) * for_row(count.Like(1) / deviation);
  for (const auto& [input, fn] : {std::pair(1, MapFn::kMultiply), {2, MapFn::kAdd}}) {
    if (!op.has_input(input)) continue;
    SG_RETURN_IF_ERROR(CommonDType(op, 0, input).status());
    SG_ASSIGN_OR_RETURN(Expr term, InputAs(op, input, x.dtype()));
    SG_ASSIGN_OR_RETURN(term, op.Broadcast(term, x.shape(), op.input_name(input)));
    result = Map(fn, {result, term});
  }
  return result.Cast(dtype);
}

absl::StatusOr<Outputs> LowerMatMul(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, 0, 1));
  SG_RETURN_IF_ERROR(RequireNumeric(dtype));
  if (op.input(0).rank() == 0 || op.input(1).rank() == 0) {
    return Invalid("neither input may have rank 0; use Multiply");
  }
  // The low bits of a product of integers do not depend on how wide it is.
  const DType wide = IsInteger(dtype) && ByteSize(dtype) < 4 ? DType::kI32 : ComputeDType(dtype);
  Expr x = op.input(0).Cast(wide), y = op.input(1).Cast(wide);
  if (x.rank() == 1) x = x.Reshape({1, x.shape()[0]});
  if (y.rank() == 1) y = y.Reshape({y.shape()[0], 1});
  const Dim rows = x.shape()[x.rank() - 2], depth = x.shape().back(), columns = y.shape().back();
  SG_RETURN_IF_ERROR(op.Require(depth, Guard::kEqual, y.shape()[y.rank() - 2],
                                "x must have a column for each row of y"));
  const Shape batches[] = {{x.shape().begin(), x.shape().end() - 2},
                           {y.shape().begin(), y.shape().end() - 2}};
  SG_RETURN_IF_ERROR(op.RequireBroadcast(batches[0], batches[1]));
  Shape shape = CommonShape(batches);
  const auto batch_of = [&](const Dim& height, const Dim& width) {
    Shape whole = shape;
    whole.insert(whole.end(), {height, width});
    return whole;
  };
  const Expr product = x.BroadcastTo(batch_of(rows, depth))
                           .Emit(prim::MatMul{}, {wide, batch_of(rows, columns)},
                                 {y.BroadcastTo(batch_of(y.shape()[y.rank() - 2], columns))});
  if (op.input(0).rank() > 1) shape.push_back(rows);
  if (op.input(1).rank() > 1) shape.push_back(columns);
  return product.Reshape(shape).Cast(dtype);
}

constexpr OpDef kMatMul = BinaryOp("MatMul", LowerMatMul,
                                   "The matrix product of the last two axes; the others broadcast. "
                                   "Of rank 1, x is a row and y a column. Integers wrap");
constexpr OpDef kSoftmax{
    "Softmax",
    {"x"},
    {"result"},
    {kAxisAttr},
    LowerSoftmax<false>,
    "e^x over its sum along `axis` (-1), for floats. Where the largest is not finite, NaN"};
constexpr OpDef kLogSoftmax{
    "LogSoftmax",       {"x"},
    {"result"},         {kAxisAttr},
    LowerSoftmax<true>, "The logarithm of `Softmax`, without its underflow"};
constexpr OpDef kLayerNorm{"LayerNorm",
                           {"x", "scale", "bias"},
                           {"result"},
                           {kAxisAttr, {"epsilon", AttrKind::kFloat}},
                           LowerLayerNorm,
                           "(x - mean) / sqrt(variance + `epsilon` (1e-5)) * scale + bias, over "
                           "the axes from `axis` (-1) on",
                           2};

constexpr const OpDef* kOps[] = {&kMatMul, &kSoftmax, &kLogSoftmax, &kLayerNorm};

}  // namespace

OpRegistry LayerOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value MatMul(const Operand& x, const Operand& y) { return Apply(internal::kMatMul, {&x, &y})[0]; }

Value Softmax(const Operand& x, const SoftmaxOptions& options) {
  return Apply(internal::kSoftmax, {&x}, {{"axis", options.axis}})[0];
}

Value LogSoftmax(const Operand& x, const SoftmaxOptions& options) {
  return Apply(internal::kLogSoftmax, {&x}, {{"axis", options.axis}})[0];
}

Value LayerNorm(const Operand& x, const Operand& scale, const Operand& bias,
                const LayerNormOptions& options) {
  return Apply(internal::kLayerNorm, {&x, &scale, &bias},
               {{"axis", options.axis}, {"epsilon", options.epsilon}})[0];
}

}  // namespace stillgraph
