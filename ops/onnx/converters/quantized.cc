// ONNX's ops on quantized tensors. Their sums are exact, in i32.

#include "stillgraph/ops/onnx/converters/quantized.h"

#include "stillgraph/ops/onnx/converters/qdq.h"
#include "stillgraph/ops/onnx/converters/windows.h"

namespace stillgraph::importer {
namespace {

QuantizeOptions BlocksOf(const NodeContext& n) {
  const int64_t block = n.Int("block_size", 0);
  if (block < 0) Malformed("block_size cannot be negative");
  if (block == 0 || Count(n.Input(1).shape()) == 1) return {};
  return {block, n.Axis(n.Input(0), 1)};
}

Value ParameterFor(const NodeContext& n, int input) {
  return BlocksOf(n).block_size ? n.Input(input)
                                : Along(n.Input(input), n.Input(0), n.Int("axis", 1));
}

Results ConvertDynamicQuantizeLinear(const NodeContext& n) {
  const auto [bytes, scale, zero_point] = QuantizeDynamically(n);
  return {bytes, scale, zero_point};
}

Value IntegerProduct(const NodeContext& n, const Value& y, int y_zero) {
  return IntegerMatMul(n.Input(0), y, ZeroPoint(n, 2, n.Input(0), -2), ZeroPoint(n, y_zero, y, -1));
}

Value IntegerConvOf(const NodeContext& n, int x, int x_zero, int weights, int weights_zero) {
  const auto list = [&](int i) { return n.Has(i) ? Operand(Flat(n.Input(i))) : std::nullopt; };
  if (n.Has(x_zero) && Rank(n.Input(x_zero)) == 1 && SizeOf(n.Input(x_zero), 0) != 1)
    Fail("x_zero_point must be one number");
  return IntegerConv(n.Input(x), n.Input(weights), list(x_zero), list(weights_zero),
                     ConvOptionsOf(n, n.Input(x), n.Input(weights)));
}

// The scales of the two factors are inputs 1 and 4, and run along these axes of `sums`.
Value QuantizedResult(const NodeContext& n, const Value& sums, int64_t first_axis,
                      int64_t second_axis) {
  const auto scale = [&](int i, int64_t axis) { return Along(Wide(n.Input(i)), sums, axis); };
  const Value first = scale(1, first_axis), second = scale(4, second_axis);
  return RoundSteps(Cast(sums, kF32) * (first * second / scale(6, first_axis)),
                    Along(n.Input(7), sums, first_axis));
}

constexpr Converter kConverters[] = {
    {"ConvInteger", 10, 4, kConvAttributes,
     [](const NodeContext& n) -> Results { return IntegerConvOf(n, 0, 2, 1, 3); }},
    {"DequantizeLinear", 10, 3, "axis block_size output_dtype", ConvertDequantizeLinear},
    {"DynamicQuantizeLinear", 11, 1, "", ConvertDynamicQuantizeLinear},
    {"MatMulInteger", 10, 4, "",
     [](const NodeContext& n) -> Results { return IntegerProduct(n, SecondFactor(n), 3); }},
    {"QLinearConv", 10, 9, kConvAttributes, ConvertQLinearConv},
    {"QLinearMatMul", 10, 8, "",
     [](const NodeContext& n) -> Results {
       return QuantizedResult(n, IntegerProduct(n, n.Input(3), 5), -2, -1);
     }},
    // `saturate` concerns only dtypes that are refused.
    {"QuantizeLinear", 10, 3, "axis block_size output_dtype precision saturate",
     ConvertQuantizeLinear},
};

}  // namespace

Value Along(const Value& parameter, const Value& x, int64_t axis) {
  if (Count(parameter.shape()) == 1) return Reshaped(parameter, {});
  return Rank(parameter) == 1 ? Trailing(parameter, Rank(x) - 1 - AxisIn(Rank(x), axis))
                              : parameter;
}

Operand ZeroPoint(const NodeContext& n, int zero_point, const Value& x, int64_t axis) {
  return n.Has(zero_point) ? Operand(Along(n.Input(zero_point), x, axis)) : std::nullopt;
}

Quantized QuantizeDynamically(const NodeContext& n) {
  const Value x = Wide(n.Input(0));
  if (n.own_scales == OwnScales::kNone) return DynamicQuantize(x);
  return DynamicQuantize(x,
                         {AxisRange(n.own_scales == OwnScales::kRows ? Rank(x) - 1 : 1, Rank(x))});
}

Value SecondFactor(const NodeContext& n) {
  // The sums would lack the last axis, which the scales have.
  if (n.own_scales != OwnScales::kNone && Rank(n.Input(1)) == 1)
    Refuse("row_scales, in a product by a vector,");
  return n.Input(1);
}

Results ConvertQuantizeLinear(const NodeContext& n) {
  const Value scale = ParameterFor(n, 1);
  const DType precision = n.Type("precision", IsFloat(scale.dtype()) ? scale.dtype() : kF32);
  const Value zero_point =
      n.Has(2) ? ParameterFor(n, 2) : Filled(n.builder, 0, n.Type("output_dtype", kU8));
  if (n.Type("output_dtype", zero_point.dtype()) != zero_point.dtype() ||
      !IsInteger(zero_point.dtype())) {
    Malformed("the result and the zero point must have one integer dtype");
  }
  const QuantizeOptions blocks = BlocksOf(n);
  const Value x = CastTo(n.Input(0), precision), divisor = CastTo(scale, precision);
  if (precision == kF32 && !blocks.block_size) return Requantize(x, divisor, zero_point);
  if (precision != kF16 && precision != kBF16)
    return QuantizeLinear(x, divisor, zero_point, blocks);
  // The quotient is rounded to 16 bits. Dequantizing ones spreads the scale over its blocks.
  const Value spread =
      DequantizeLinear(Filled(n.builder, 1, kU8, x.shape()), divisor, std::nullopt, blocks);
  return QuantizeLinear(x / spread, 1, zero_point, blocks);
}

Results ConvertDequantizeLinear(const NodeContext& n) {
  const Value scale = ParameterFor(n, 1);
  const DType dtype = n.Type("output_dtype", scale.dtype());
  const Operand zero_point = n.Has(2) ? Operand(ParameterFor(n, 2)) : std::nullopt;
  return CastTo(DequantizeLinear(n.Input(0), dtype == scale.dtype() ? scale : CastTo(scale, kF32),
                                 zero_point, BlocksOf(n)),
                dtype);
}

Results ConvertQLinearConv(const NodeContext& n) {
  const Value sums = IntegerConvOf(n, 0, 2, 3, 5);
  if (!n.Has(8)) return QuantizedResult(n, sums, 1, 1);
  const Value bias = RequireEqual(n.builder, SizeOf(n.Input(8, 1), 0), SizeOf(sums, 1), n.Input(8),
                                  "the bias must have one element for each filter");
  return QuantizedResult(n, sums + Along(bias, sums, 1), 1, 1);
}

Converters QuantizedConverters() { return kConverters; }

}  // namespace stillgraph::importer
