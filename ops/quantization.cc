#include "stillgraph/ops/quantization.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/matmul_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/window_rules.h"

namespace stillgraph {
namespace internal {
namespace {

using enum DType;

constexpr int64_t kMaxBlockSize = int64_t{1} << 31;

absl::StatusOr<int64_t> BlockSizeOf(const Lowering& op, int64_t usual) {
  const int64_t block = op.attr<int64_t>("block_size").value_or(usual);
  if (block < 1 || block > kMaxBlockSize) return Invalid("block_size must be from 1 to 2^31");
  return block;
}

// Repeats each position of an axis `block` times, and keeps the first `length`.
Expr ForEachOfBlock(Expr values, int axis, int64_t block, const Dim& length) {
  if (values.shape()[axis] == 1) return values;
  Shape apart = values.shape(), joined = values.shape();
  apart.insert(apart.begin() + axis + 1, 1);
  const Expr column = values.Reshape(apart);
  apart[axis + 1] = block;
  joined[axis] = joined[axis] * block;
  return column.BroadcastTo(apart).Reshape(joined).Slice(axis, 0, length);
}

// Input `index` as `dtype`, with one element for each of x.
absl::StatusOr<Expr> ParameterOf(Lowering& op, int index, DType dtype) {
  const Shape& shape = op.input(0).shape();
  SG_ASSIGN_OR_RETURN(Expr values, InputAs(op, index, dtype));
  if (op.attr<int64_t>("block_size") && values.rank() > 0) {
    SG_ASSIGN_OR_RETURN(const int64_t block, BlockSizeOf(op, 1));
    SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, static_cast<int>(shape.size()), -1));
    const std::string rule = absl::StrCat(
        op.input_name(index), " must have the rank of x, and an element for each block of ", block);
    if (values.rank() != shape.size()) return Invalid(rule);
    SG_RETURN_IF_ERROR(
        op.Require(values.shape()[axis], Guard::kEqual, (shape[axis] + block - 1) / block, rule));
    values = ForEachOfBlock(values, axis, block, shape[axis]);
  }
  return op.Broadcast(values, shape, op.input_name(index));
}

Expr Quantize(Expr x, Expr scale, Expr zero_point, DType dtype) {
  return (Map(MapFn::kRoundEven, {x / scale}) + zero_point).Cast(dtype);
}

absl::StatusOr<Outputs> LowerQuantizeLinear(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireFloat(op, 0));
  SG_RETURN_IF_ERROR(RequireOneFloat(op, {0, 1}));
  const DType dtype = op.input(2).dtype();
  if (!IsInteger(dtype) || op.scalar(2))
    return Invalid("zero_point must be a tensor of the result's integer dtype");
  const Expr x = ForCompute(op.input(0));
  SG_ASSIGN_OR_RETURN(const Expr scale, ParameterOf(op, 1, x.dtype()));
  SG_ASSIGN_OR_RETURN(const Expr zero_point, ParameterOf(op, 2, x.dtype()));
  return Quantize(x, scale, zero_point, dtype);
}

absl::StatusOr<Outputs> LowerDequantizeLinear(Lowering& op) {
  const DType dtype = op.scalar(1) ? kF32 : op.input(1).dtype(), wide = ComputeDType(dtype);
  Expr steps = op.input(0);
  if (!IsInteger(steps.dtype())) return Invalid("x must be of an integer dtype");
  if (!IsFloat(dtype)) return Invalid("scale must be a float");
  SG_RETURN_IF_ERROR(RequireOneDType(op, {0, 2}));
  // Narrow integers are exact as floats, in which the CPU's chains keep them in registers.
  steps = steps.Cast(ByteSize(steps.dtype()) <= 2 ? wide : op.has_input(2) ? kI64 : steps.dtype());
  if (op.has_input(2)) {
    SG_RETURN_IF_ERROR(InputInto(op, 2, op.input(0).dtype()).status());
    SG_ASSIGN_OR_RETURN(const Expr zero_point, ParameterOf(op, 2, steps.dtype()));
    steps = steps - zero_point;
  }
  SG_ASSIGN_OR_RETURN(const Expr scale, ParameterOf(op, 1, wide));
  return (steps.Cast(wide) * scale).Cast(dtype);
}

absl::StatusOr<Outputs> LowerDynamicQuantize(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireFloat(op, 0));
  const Expr x = ForCompute(op.input(0)), zero = x.Like(0);
  const auto listed = op.attr<std::vector<int64_t>>("axes");
  SG_ASSIGN_OR_RETURN(const AxisSet axes, listed ? AxesOf(*listed, x.rank()) : AllAxes(x.rank()));
  const Expr low = Map(MapFn::kMinimum, {x.Reduce(ReduceFn::kMin, axes), zero});
  const Expr range = Map(MapFn::kMaximum, {x.Reduce(ReduceFn::kMax, axes), zero}) - low;
  const Expr scale = Select(range == zero, x.Like(1), range / x.Like(255));
  const Expr zero_point = Map(MapFn::kRoundEven, {(zero - low) / scale}).Cast(kU8);
  const auto kept = [&](Expr value) { return listed ? KeepDims(value, x, axes) : value; };
  return Outputs{Quantize(x, kept(scale), kept(zero_point.Cast(x.dtype())), kU8), kept(scale),
                 kept(zero_point)};
}

// Doubles the last axis.
Expr NibblesOf(Expr bytes) {
  Shape shape = bytes.shape();
  shape.push_back(1);
  const Expr column = bytes.Reshape(shape), four = bytes.Like(4);
  shape.pop_back();
  shape.back() = shape.back() * 2;
  return Concat({Map(MapFn::kShiftRight, {Map(MapFn::kShiftLeft, {column, four}), four}),
                 Map(MapFn::kShiftRight, {column, four})},
                bytes.rank())
      .Reshape(shape);
}

absl::StatusOr<Outputs> LowerUnpackNibbles(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireBytes(op, 0));
  const Shape shape = *op.sizes("shape");
  for (const Dim& size : shape)
    SG_RETURN_IF_ERROR(op.Require(0, Guard::kAtMost, size, "a size cannot be negative"));
  SG_RETURN_IF_ERROR(CheckType({kU8, shape}));
  const Dim count = ElementCount(shape), bytes = ElementCount(op.input(0).shape());
  SG_RETURN_IF_ERROR(op.Require(bytes, Guard::kEqual, (count + 1) / 2,
                                "x must have a byte for each two elements of the shape"));
  return NibblesOf(op.input(0).Reshape({bytes})).Slice(0, 0, count).Reshape(shape);
}

// The shape without one of its last two axes.
Shape Without(Shape shape, int from_end) {
  shape.erase(shape.end() - from_end);
  return shape;
}

// The shape with size 1 on one of its last two axes.
Shape Narrowed(Shape shape, int from_end) {
  shape.end()[-from_end] = 1;
  return shape;
}

// The operands are the two factors and their zero points. Both factors are laid out along the
// depth, since that is how hardware multiplies bytes.
Expr DecomposedIntegerMatMul(absl::Span<const Expr> in) {
  const auto transposed = [](Expr y) { return y.MoveAxis(y.rank() - 1, y.rank() - 2); };
  const auto sums = [](Expr lines) {
    const AxisSet depth = AxisSet{1} << (lines.rank() - 1);
    return KeepDims(lines.Reduce(ReduceFn::kSum, depth), lines, depth);
  };
  const Expr rows = SignedBytes(in[0]), columns = SignedBytes(transposed(in[1]));
  const Expr product = EmitMatMul(rows.Cast(DType::kI32), transposed(columns.Cast(DType::kI32)));
  return LessZeroPoints(
      product, rows.shape().back(), in[2].Reshape(Narrowed(in[0].shape(), 1)),
      in[3].Reshape(Narrowed(in[1].shape(), 2)), transposed(sums(columns)),
      [&](Expr zero) { return sums(rows).BroadcastTo(product.shape()).Cast(DType::kI32) * zero; });
}

absl::StatusOr<Outputs> LowerIntegerMatMul(Lowering& op) {
  SG_ASSIGN_OR_RETURN(Expr x_zero, ZeroPointOf(op, 0, 2));
  SG_ASSIGN_OR_RETURN(Expr y_zero, ZeroPointOf(op, 1, 3));
  Expr x = op.input(0), y = op.input(1);
  if (x.rank() == 0 || y.rank() == 0) return Invalid("neither factor may have rank 0");
  if (x.rank() == 1) x = x.Reshape({1, x.shape()[0]});
  if (y.rank() == 1) y = y.Reshape({y.shape()[0], 1});
  SG_RETURN_IF_ERROR(op.Require(x.shape().back(), Guard::kEqual, y.shape()[y.rank() - 2],
                                "x must have a column for each row of y"));
  SG_RETURN_IF_ERROR(op.RequireBroadcast(BatchOf(x), BatchOf(y)));
  if (y.rank() > 2) std::tie(x, y) = InOneBatch(x, y);
  const auto spread = [&](Expr zero, Expr factor, int summed, int input) -> absl::StatusOr<Expr> {
    SG_ASSIGN_OR_RETURN(zero,
                        op.Broadcast(zero, Narrowed(factor.shape(), summed), op.input_name(input)));
    return zero.At(factor.rank() - summed, 0);
  };
  SG_ASSIGN_OR_RETURN(x_zero, spread(x_zero, x, 1, 2));
  SG_ASSIGN_OR_RETURN(y_zero, spread(y_zero, y, 2, 3));
  const Expr product = EmitComposite({"matmul_integer", prim::Composite::kProduct},
                                     {x, y, x_zero, y_zero}, DecomposedIntegerMatMul);
  Shape shape = product.shape();
  if (op.input(0).rank() == 1) shape = Without(shape, 2);
  if (op.input(1).rank() == 1) shape = Without(shape, 1);
  return product.Reshape(shape);
}

// The weights of a QuantizedMatMul. With rank 3 they and their parameters begin with the columns,
// and with rank 2 they end with them.
struct BlockedWeights {
  int64_t bits, block;
  Dim depth, columns;
};

// Rounds each block of a row to 127 steps either way.
Expr RoundBlocks(Expr x, int64_t block) {
  const int last = x.rank() - 1;
  const Dim depth = x.shape()[last], blocks = (depth + block - 1) / block;
  Shape apart = x.shape();
  apart.back() = blocks;
  apart.push_back(block);
  const Expr padded = WithPadding(x, last, 0, blocks * block - depth, x.Like(0)),
             parts = padded.Reshape(apart);
  const AxisSet within = AxisSet{1} << x.rank();
  const Expr scale =
      KeepDims(Map(MapFn::kAbs, {parts}).Reduce(ReduceFn::kMax, within), parts, within) /
      x.Like(127);
  return (Map(MapFn::kRoundEven, {parts / scale}).Cast(kI8).Cast(x.dtype()) * scale)
      .Reshape(padded.shape())
      .Slice(last, 0, depth);
}

// `operands` are the weights, the scales and perhaps the zero points. It gives [depth, columns].
Expr DequantizedWeights(const BlockedWeights& form, absl::Span<const Expr> operands, DType dtype) {
  const bool by_columns = operands[0].rank() == 3;
  const auto numbers = [&](Expr values, const Dim& count) {
    const bool is_packed = form.bits == 4 && IsInteger(values.dtype());
    return (is_packed ? NibblesOf(values).Slice(values.rank() - 1, 0, count) : values).Cast(dtype);
  };
  const auto spread = [&](Expr values) {
    return ForEachOfBlock(by_columns ? values.MoveAxis(0, 1) : values, 0, form.block, form.depth);
  };
  const Dim blocks = operands[1].shape()[by_columns ? 1 : 0];
  Expr steps = numbers(operands[0], by_columns ? form.block : form.columns);
  if (by_columns)
    steps =
        steps.Reshape({form.columns, blocks * form.block}).Slice(1, 0, form.depth).MoveAxis(0, 1);
  const Expr zero_points = operands.size() > 2
                               ? spread(numbers(operands[2], by_columns ? blocks : form.columns))
                               : steps.Like(operands[0].dtype() == kU8 ? 1 << (form.bits - 1) : 0);
  return (steps - zero_points) * spread(operands[1].Cast(dtype));
}

// `operands` are x, and then those of DequantizedWeights.
Expr EmitPackedProduct(const BlockedWeights& form, absl::Span<const Expr> operands,
                       bool quantize_x) {
  const auto decompose = [&](absl::Span<const Expr> in) {
    if (!quantize_x)
      return EmitMatMul(in[0], DequantizedWeights(form, in.subspan(1), in[0].dtype()));
    std::vector<Expr> rounded(in.begin(), in.end());
    rounded[0] = RoundBlocks(in[0], form.block);
    return EmitPackedProduct(form, rounded, false);
  };
  if (operands[0].dtype() != kF32) return decompose(operands);
  return EmitComposite(
      {"matmul_quantized",
       prim::Composite::kProduct,
       {{"bits", form.bits}, {"block_size", form.block}, {"quantize_x", quantize_x}}},
      operands, decompose);
}

absl::Status RequireShape(Lowering& op, int index, const Shape& shape) {
  const std::string rule =
      absl::StrCat(op.input_name(index), " must have the shape ", FormatShape(shape));
  if (op.input(index).rank() != shape.size()) return Invalid(rule);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    SG_RETURN_IF_ERROR(op.Require(op.input(index).shape()[axis], Guard::kEqual, shape[axis], rule));
  return absl::OkStatus();
}

absl::StatusOr<Outputs> LowerQuantizedMatMul(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireFloat(op, 0));
  SG_RETURN_IF_ERROR(RequireBytes(op, 1));
  SG_RETURN_IF_ERROR(RequireFloat(op, 2));
  const int64_t bits = op.attr<int64_t>("bits").value_or(4);
  if (bits != 4 && bits != 8) return Invalid("bits must be 4 or 8");
  SG_ASSIGN_OR_RETURN(const int64_t block, BlockSizeOf(op, 32));
  // The sum of a block must fit an i32.
  if (op.flag("quantize_x") && block > 1 << 15)
    return Invalid("with quantize_x, block_size cannot be above 32768");
  const Expr x = ForCompute(op.input(0));
  if (x.rank() == 0) return Invalid("x cannot have rank 0");
  if (op.input(2).rank() != 2) return Invalid("scales must have rank 2");
  const bool by_columns = op.input(1).rank() != 2;
  const BlockedWeights form{bits, block, x.shape().back(), op.input(2).shape()[by_columns ? 0 : 1]};
  const Dim blocks = (form.depth + block - 1) / block;
  const auto bytes = [&](const Dim& count) { return bits == 8 ? count : (count + 1) / 2; };
  SG_RETURN_IF_ERROR(RequireShape(op, 1,
                                  by_columns ? Shape{form.columns, blocks, bytes(block)}
                                             : Shape{form.depth, bytes(form.columns)}));
  Shape parameters = by_columns ? Shape{form.columns, blocks} : Shape{blocks, form.columns};
  SG_RETURN_IF_ERROR(RequireShape(op, 2, parameters));
  std::vector<Expr> operands = {x.rank() == 1 ? x.Reshape({1, form.depth}) : x, op.input(1),
                                op.input(2)};
  if (op.has_input(3)) {
    const DType dtype = operands.emplace_back(op.input(3)).dtype();
    if (!IsFloat(dtype) && dtype != op.input(1).dtype())
      return Invalid("zero_points must be floats, or be packed in the dtype of weights");
    if (!IsFloat(dtype)) parameters.back() = bytes(parameters.back());
    SG_RETURN_IF_ERROR(RequireShape(op, 3, parameters));
  }
  const Expr product = EmitPackedProduct(form, operands, op.flag("quantize_x"));
  return (x.rank() == 1 ? product.Reshape({form.columns}) : product).Cast(op.input(0).dtype());
}

constexpr AttrDef kBlockSize{"block_size", AttrKind::kInt};

constexpr OpDef kQuantizeLinear{
    "QuantizeLinear",
    {"x", "scale", "zero_point"},
    {"result"},
    {kBlockSize, kAxisAttr},
    LowerQuantizeLinear,
    "x / scale, rounded to even, plus zero_point, to whose dtype it saturates. Those two "
    "broadcast, or have an element for each `block_size` of `axis` (-1)"};
constexpr OpDef kDequantizeLinear{"DequantizeLinear",
                                  {"x", "scale", "zero_point"},
                                  {"result"},
                                  {kBlockSize, kAxisAttr},
                                  LowerDequantizeLinear,
                                  "Likewise (x - zero_point) * scale, in the dtype of scale",
                                  1};
constexpr OpDef kDynamicQuantize{
    "DynamicQuantize",
    {"x"},
    {"integers", "scale", "zero_point"},
    {kAxesAttr},
    LowerDynamicQuantize,
    "x as u8, over its range extended to include 0. With `axes` the range is taken along those, "
    "which the other results keep with size 1"};
constexpr OpDef kUnpackNibbles{"UnpackNibbles",
                               {"x"},
                               {"result"},
                               {{"shape", AttrKind::kDims, true}},
                               LowerUnpackNibbles,
                               "The 4-bit integers of u8 or i8, the low half of each byte first, "
                               "in that dtype and this `shape`"};
constexpr OpDef kIntegerMatMul{
    "IntegerMatMul",
    {"x", "y", "x_zero", "y_zero"},
    {"result"},
    {},
    LowerIntegerMatMul,
    "`MatMul` of x - x_zero by y - y_zero, each u8 or i8, with exact sums in i32. A zero point "
    "broadcasts, and is the same along the axis that is summed",
    2};
constexpr OpDef kQuantizedMatMul{
    "QuantizedMatMul",
    {"x", "weights", "scales", "zero_points"},
    {"result"},
    {{"bits", AttrKind::kInt}, kBlockSize, {"quantize_x", AttrKind::kBool}},
    LowerQuantizedMatMul,
    "Floats times [packed weights](quantization.md#packed-weights) of 4 or 8 `bits` (4), with a "
    "scale for each `block_size` (32). With `quantize_x`, each block of x is rounded to 8 bits "
    "first",
    1};

constexpr const OpDef* kOps[] = {&kQuantizeLinear, &kDequantizeLinear, &kDynamicQuantize,
                                 &kUnpackNibbles,  &kIntegerMatMul,    &kQuantizedMatMul};

std::vector<Attr> AttrsOf(const QuantizeOptions& options) {
  if (!options.block_size) return {};
  return {{"block_size", *options.block_size}, {"axis", options.axis}};
}

}  // namespace

OpRegistry QuantizationOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value QuantizeLinear(const Operand& x, const Operand& scale, const Operand& zero_point,
                     const QuantizeOptions& options) {
  return Apply(internal::kQuantizeLinear, {&x, &scale, &zero_point}, internal::AttrsOf(options))[0];
}

Value DequantizeLinear(const Operand& x, const Operand& scale, const Operand& zero_point,
                       const QuantizeOptions& options) {
  return Apply(internal::kDequantizeLinear, {&x, &scale, &zero_point},
               internal::AttrsOf(options))[0];
}

Quantized DynamicQuantize(const Operand& x, const DynamicQuantizeOptions& options) {
  std::vector<internal::Attr> attrs;
  if (options.axes) attrs.push_back({"axes", *options.axes});
  const std::vector<Value> results = Apply(internal::kDynamicQuantize, {&x}, std::move(attrs));
  return {results[0], results[1], results[2]};
}

Value UnpackNibbles(const Operand& x, const Shape& shape) {
  return Apply(internal::kUnpackNibbles, {&x}, {internal::SizesAttr("shape", shape)})[0];
}

Value IntegerMatMul(const Operand& x, const Operand& y, const Operand& x_zero,
                    const Operand& y_zero) {
  return Apply(internal::kIntegerMatMul, {&x, &y, &x_zero, &y_zero})[0];
}

Value QuantizedMatMul(const Operand& x, const Operand& weights, const Operand& scales,
                      const Operand& zero_points, const QuantizedMatMulOptions& options) {
  return Apply(internal::kQuantizedMatMul, {&x, &weights, &scales, &zero_points},
               internal::Flags({{"quantize_x", options.quantize_x}},
                               {{"bits", options.bits}, {"block_size", options.block_size}}))[0];
}

}  // namespace stillgraph
