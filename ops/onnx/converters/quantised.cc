// ONNX's ops on quantised tensors. Their sums are exact, in i32.

#include "stillgraph/ops/onnx/converters/quantised.h"

#include "stillgraph/ops/onnx/converters/windows.h"

namespace stillgraph::importer {
namespace {

// One number, or one for each position on an axis of `x`, laid out to broadcast against it.
Value Along(const Value& parameter, const Value& x, int64_t axis) {
  if (Count(parameter.shape()) == 1) return Reshaped(parameter, {});
  return Rank(parameter) == 1 ? Trailing(parameter, Rank(x) - 1 - AxisIn(Rank(x), axis))
                              : parameter;
}

// The same by the node's attributes, which may also give one for each block of an axis.
Value ParameterFor(const NodeContext& n, int input) {
  const Value x = n.Input(0), parameter = n.Input(input);
  const int64_t block = n.Int("block_size", 0);
  if (block < 0) Malformed("block_size cannot be negative");
  if (block == 0 || Count(parameter.shape()) == 1) return Along(parameter, x, n.Int("axis", 1));
  const int axis = n.Axis(x, 1);
  return Gather(n.Input(input, Rank(x)), FloorDivide(Iota(n.builder, SizeOf(x, axis)), block),
                {.axis = axis});
}

// Rounds to even, and saturates.
Value Quantise(const Value& steps, const Value& zero_point) {
  return Cast(Wide(Round(steps)) + Cast(zero_point, Wide(steps).dtype()), zero_point.dtype());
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
  return Quantise(CastTo(n.Input(0), precision) / CastTo(scale, precision), zero_point);
}

Results ConvertDequantizeLinear(const NodeContext& n) {
  const Value scale = ParameterFor(n, 1);
  Value steps = CastTo(n.Input(0), kI32);
  if (n.Has(2)) steps = steps - CastTo(ParameterFor(n, 2), kI32);
  return CastTo(Cast(steps, kF32) * CastTo(scale, kF32), n.Type("output_dtype", scale.dtype()));
}

Results ConvertDynamicQuantizeLinear(const NodeContext& n) {
  const auto [bytes, scale, zero_point] = QuantiseDynamically(n.Input(0));
  return {bytes, scale, zero_point};
}

Value IntegerProduct(const NodeContext& n, int x, int x_zero, int y, int y_zero) {
  const Value left = Centred(n, n.Input(x), x_zero, -2);
  return MatMul(left, Centred(n, n.Input(y), y_zero, -1));
}

Value IntegerConv(const NodeContext& n, int x, int x_zero, int weights, int weights_zero,
                  const Operand& bias) {
  const Value images = Centred(n, n.Input(x), x_zero, 1),
              filters = Centred(n, n.Input(weights), weights_zero, 0);
  return Conv(images, filters, bias, ConvOptionsOf(n, images, filters));
}

// The scales of the two factors are inputs 1 and 4, and run along these axes of `sums`.
Value Requantised(const NodeContext& n, const Value& sums, int64_t first_axis,
                  int64_t second_axis) {
  const auto scale = [&](int i, int64_t axis) { return Along(Wide(n.Input(i)), sums, axis); };
  const Value first = scale(1, first_axis), second = scale(4, second_axis);
  return Quantise(Cast(sums, kF32) * (first * second / scale(6, first_axis)),
                  Along(n.Input(7), sums, first_axis));
}

constexpr Converter kConverters[] = {
    {"ConvInteger", 10, 4, kConvAttributes,
     [](const NodeContext& n) -> Results { return IntegerConv(n, 0, 2, 1, 3, std::nullopt); }},
    {"DequantizeLinear", 10, 3, "axis block_size output_dtype", ConvertDequantizeLinear},
    {"DynamicQuantizeLinear", 11, 1, "", ConvertDynamicQuantizeLinear},
    {"MatMulInteger", 10, 4, "",
     [](const NodeContext& n) -> Results { return IntegerProduct(n, 0, 2, 1, 3); }},
    {"QLinearConv", 10, 9, kConvAttributes,
     [](const NodeContext& n) -> Results {
       return Requantised(n, IntegerConv(n, 0, 2, 3, 5, n.Optional(8)), 1, 1);
     }},
    {"QLinearMatMul", 10, 8, "",
     [](const NodeContext& n) -> Results {
       return Requantised(n, IntegerProduct(n, 0, 2, 3, 5), -2, -1);
     }},
    // `saturate` concerns only dtypes that are refused.
    {"QuantizeLinear", 10, 3, "axis block_size output_dtype precision saturate",
     ConvertQuantizeLinear},
};

}  // namespace

Value Centred(const NodeContext& n, const Value& x, int zero_point, int64_t axis) {
  if (x.dtype() != kU8 && x.dtype() != kI8) Fail("the factors must be u8 or i8, not ", x.dtype());
  const Value wide = Cast(x, kI32);
  return n.Has(zero_point) ? wide - Cast(Along(n.Input(zero_point), x, axis), kI32) : wide;
}

Quantised QuantiseDynamically(const Value& x) {
  const Value low = Minimum(Min(x), 0), range = Maximum(Max(x), 0) - low;
  const Value scale = Where(range == 0, 1, range / 255);
  const Value zero_point = Cast(-low / scale, kU8, {.rounding = Rounding::kNearestEven});
  return {Quantise(x / scale, zero_point), scale, zero_point};
}

Converters QuantisedConverters() { return kConverters; }

}  // namespace stillgraph::importer
