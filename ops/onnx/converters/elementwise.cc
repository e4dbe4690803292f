// ONNX's ops that work element by element.
#include <algorithm>
#include <cmath>
#include <limits>

#include "stillgraph/ops/onnx/converters/activations.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

template <Value (*kOp)(const Operand&)>
Results Unary(const NodeContext& n) {
  const Value x = n.Input(0);
  return CastTo(kOp(x), x.dtype());
}

template <Value (*kOp)(const Operand&, const Operand&)>
Results Binary(const NodeContext& n) {
  return kOp(n.Input(0), n.Input(1));
}

template <Value (*kOp)(const Operand&, const Operand&)>
Results Variadic(const NodeContext& n) {
  Value result = n.Input(0);
  for (int i = 1; i < n.inputs.size(); ++i) result = kOp(result, n.Input(i));
  return result;
}

template <Value (*kFormula)(const NodeContext&, const Value&)>
Results Formula(const NodeContext& n) {
  return CastTo(kFormula(n, n.Input(0)), n.Input(0).dtype());
}

template <Value (*kFormula)(const NodeContext&, const Value&)>
constexpr auto kActivation = InF32<Formula<kFormula>>;

Value Celu(const NodeContext& n, const Value& x) {
  return formula::Elu(x, n.Real("alpha", 1), n.Real("alpha", 1));
}
Value Elu(const NodeContext& n, const Value& x) { return formula::Elu(x, n.Real("alpha", 1)); }
Value Selu(const NodeContext& n, const Value& x) {
  return n.Real("gamma", 1.05070102F) * formula::Elu(x, n.Real("alpha", 1.67326319F));
}
Value HardSigmoid(const NodeContext& n, const Value& x) {
  return formula::HardSigmoid(x, n.Real("alpha", 0.2F), n.Real("beta", 0.5F));
}
Value HardSwish(const NodeContext&, const Value& x) {
  return x * formula::HardSigmoid(x, 1.0 / 6, 0.5);
}
Value LeakyRelu(const NodeContext& n, const Value& x) {
  return formula::LeakyRelu(x, n.Real("alpha", 0.01F));
}
Value PRelu(const NodeContext& n, const Value& x) { return Where(x < 0, x * n.Input(1), x); }
Value Softplus(const NodeContext&, const Value& x) { return formula::Softplus(x); }
Value Mish(const NodeContext& n, const Value& x) { return x * Tanh(Softplus(n, x)); }
Value Softsign(const NodeContext&, const Value& x) { return formula::Softsign(x); }
Value Swish(const NodeContext& n, const Value& x) {
  return x * Sigmoid(Scaled(x, n.Real("alpha", 1)));
}
Value ThresholdedRelu(const NodeContext& n, const Value& x) {
  return formula::ThresholdedRelu(x, n.Real("alpha", 1));
}
Value Shrink(const NodeContext& n, const Value& x) {
  const double limit = n.Real("lambd", 0.5F), bias = n.Real("bias", 0);
  return Where(x < -limit, x + bias, Where(x > limit, x - bias, 0));
}

Value GeluOf(const NodeContext& n, const Value& x) {
  return Gelu(x, {.tanh = n.Choice("approximate", {"none", "tanh"}) == "tanh"});
}

// The activation of the first input is a gate on the second.
template <Value (*kGate)(const NodeContext&, const Value&)>
Value Gated(const NodeContext& n, const Value& x) {
  Value gated = n.Input(1, Rank(x));
  for (int axis = 0; axis < Rank(x); ++axis) {
    gated = RequireEqual(n.builder, SizeOf(x, axis), SizeOf(gated, axis), gated,
                         "the inputs must have one shape");
  }
  return kGate(n, x) * Reshaped(gated, x.shape());
}

Results ConvertDiv(const NodeContext& n) {
  const Value x = n.Input(0);
  return Divide(x, n.Input(1),
                {.mode = IsFloat(x.dtype()) ? DivideMode::kTrue : DivideMode::kTrunc});
}

Results ConvertMod(const NodeContext& n) {
  const Value x = n.Input(0), y = n.Input(1);
  if (!n.Flag("fmod")) return x % y;
  if (IsFloat(x.dtype())) return CopySign(Abs(x) % Abs(y), x);
  return x - ConvertDiv(n)[0] * y;
}

// Both are integers. A negative power is truncated, so it is 0 unless the base is 1 or -1.
Value IntegerPower(const Value& x, const Value& y) {
  // The exponent must keep its value, while the base and the result may wrap.
  const DType dtype = y.dtype() == x.dtype() || y.dtype() == kU64 ? y.dtype() : kI64;
  const Value exponent = CastTo(y, dtype);
  const Value power = Pow(CastTo(x, dtype), Where(y < 0, exponent & 1, exponent));
  return CastTo(Where((y < 0) & (Abs(x) != 1), 0, power), x.dtype());
}

// Whether the exponent can become a float of `dtype` without being rounded.
bool IsExactAs(const Value& y, DType dtype) {
  if (y.dtype() == dtype || ByteSize(y.dtype()) < ByteSize(dtype)) return true;
  const std::optional<std::vector<double>> known = KnownReals(y);
  return known && std::ranges::all_of(*known, [](double number) {
           return std::abs(number) < 0x1p24 && static_cast<float>(number) == number;
         });
}

Results ConvertPow(const NodeContext& n) {
  const Value x = n.Input(0), y = n.Input(1);
  // Exporters write squares and cubes as Pow, and multiplying is many times quicker.
  if (const auto power = Rank(y) <= Rank(x) ? KnownReals(y) : std::nullopt;
      power && power->size() == 1) {
    if (power->front() == 2) return Square(x);
    if (power->front() == 3) return Square(x) * x;
  }
  if (!IsFloat(x.dtype()) && !IsFloat(y.dtype())) return IntegerPower(x, y);
  if (IsFloat(x.dtype()) && IsExactAs(y, x.dtype())) return Pow(x, CastTo(y, x.dtype()));
  const Value base = CastTo(x, kF64), exponent = CastTo(y, kF64);
  if (!IsFloat(y.dtype())) {
    // Even f64 can round an odd exponent to an even one, so the sign comes from the integer.
    const Value magnitude = Pow(Abs(base), exponent);
    return CastTo(Where((y & 1) == 1, CopySign(magnitude, base), magnitude), x.dtype());
  }
  const Value power = Pow(base, exponent);
  if (IsFloat(x.dtype())) return CastTo(power, x.dtype());
  // A whole power of an integer is whole, and must not be truncated from just below.
  return Cast(Where(Floor(Abs(exponent)) == exponent, Round(power), power), x.dtype());
}

Results ConvertMean(const NodeContext& n) {
  return CastTo(Variadic<Add>(n)[0] / n.inputs.size(), n.Input(0).dtype());
}

Results ConvertOldClip(const NodeContext& n) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  return Clip(n.Input(0), n.Real("min", -kLargest), n.Real("max", kLargest));
}

Results ConvertClip(const NodeContext& n) {
  const auto bound = [&](int i) { return n.Has(i) ? Operand(n.Single(i)) : std::nullopt; };
  return Clip(n.Input(0), bound(1), bound(2));
}

Results ConvertIsInf(const NodeContext& n) {
  const Value x = n.Input(0);
  const bool below = n.Flag("detect_negative", true), above = n.Flag("detect_positive", true);
  if (below && above) return IsInf(x);
  return IsInf(x) & Where(x < 0, below, above);
}

Results ConvertBitShift(const NodeContext& n) {
  n.Text("direction");
  const bool left = n.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return (left ? BitwiseLeftShift : BitwiseRightShift)(n.Input(0), n.Input(1));
}

constexpr int kAny = Converter::kAny;

// `saturate` and `round_mode` concern only dtypes that are refused.
constexpr Converter kConverters[] = {
    {"Abs", 6, 1, "", Unary<Abs>},
    {"Acos", 7, 1, "", Unary<Acos>},
    {"Acosh", 9, 1, "", Unary<Acosh>},
    {"Add", 7, 2, "", Binary<Add>},
    {"And", 7, 2, "", Binary<LogicalAnd>},
    {"Asin", 7, 1, "", Unary<Asin>},
    {"Asinh", 9, 1, "", Unary<Asinh>},
    {"Atan", 7, 1, "", Unary<Atan>},
    {"Atanh", 9, 1, "", Unary<Atanh>},
    {"BitCast", 26, 1, "to",
     [](const NodeContext& n) -> Results { return BitCast(n.Input(0), n.Type("to")); }},
    {"BitShift", 11, 2, "direction", ConvertBitShift},
    {"BitwiseAnd", 18, 2, "", Binary<BitwiseAnd>},
    {"BitwiseNot", 18, 1, "", Unary<BitwiseInvert>},
    {"BitwiseOr", 18, 2, "", Binary<BitwiseOr>},
    {"BitwiseXor", 18, 2, "", Binary<BitwiseXor>},
    {"Cast", 6, 1, "to saturate round_mode",
     [](const NodeContext& n) -> Results { return CastTo(n.Input(0), n.Type("to")); }},
    {"CastLike", 15, 2, "saturate round_mode",
     [](const NodeContext& n) -> Results { return CastTo(n.Input(0), n.Input(1).dtype()); }},
    {"Ceil", 6, 1, "", Unary<Ceil>},
    {"Celu", 12, 1, "alpha", kActivation<Celu>},
    {"Clip", 6, 1, "min max", ConvertOldClip},
    {"Clip", 11, 3, "", ConvertClip},
    {"Cos", 7, 1, "", Unary<Cos>},
    {"Cosh", 9, 1, "", Unary<Cosh>},
    {"Div", 7, 2, "", ConvertDiv},
    {"Elu", 6, 1, "alpha", kActivation<Elu>},
    {"Equal", 7, 2, "", Binary<Equal>},
    {"Erf", 9, 1, "", Unary<Erf>},
    {"Exp", 6, 1, "", Unary<Exp>},
    {"Expm1", 29, 1, "", Unary<Expm1>},
    {"Floor", 6, 1, "", Unary<Floor>},
    {"GeGLU", 29, 2, "approximate", kActivation<Gated<GeluOf>>},
    {"Gelu", 20, 1, "approximate", Formula<GeluOf>},
    {"Greater", 7, 2, "", Binary<Greater>},
    {"GreaterOrEqual", 12, 2, "", Binary<GreaterEqual>},
    {"HardSigmoid", 6, 1, "alpha beta", kActivation<HardSigmoid>},
    {"HardSwish", 14, 1, "", kActivation<HardSwish>},
    {"Identity", 1, 1, "", [](const NodeContext& n) -> Results { return n.Input(0); }},
    {"IsInf", 10, 1, "detect_negative detect_positive", ConvertIsInf},
    {"IsNaN", 9, 1, "", [](const NodeContext& n) -> Results { return IsNan(n.Input(0)); }},
    {"LeakyRelu", 6, 1, "alpha", kActivation<LeakyRelu>},
    {"Less", 7, 2, "", Binary<Less>},
    {"LessOrEqual", 12, 2, "", Binary<LessEqual>},
    {"Log", 6, 1, "", Unary<Log>},
    {"Log1p", 29, 1, "", Unary<Log1p>},
    {"Max", 6, kAny, "", Variadic<Maximum>},
    {"Mean", 6, kAny, "", InF32<ConvertMean>},
    {"Min", 6, kAny, "", Variadic<Minimum>},
    {"Mish", 18, 1, "", kActivation<Mish>},
    {"Mod", 10, 2, "fmod", ConvertMod},
    {"Mul", 7, 2, "", Binary<Multiply>},
    {"Neg", 6, 1, "", Unary<Negative>},
    {"Not", 1, 1, "", Unary<LogicalNot>},
    {"Or", 7, 2, "", Binary<LogicalOr>},
    {"PRelu", 7, 2, "", kActivation<PRelu>},
    {"Pow", 7, 2, "", InF32<ConvertPow>},
    {"Reciprocal", 6, 1, "", Unary<Reciprocal>},
    {"Relu", 6, 1, "", Unary<Relu>},
    {"Round", 11, 1, "", Unary<Round>},
    {"Selu", 6, 1, "alpha gamma", kActivation<Selu>},
    {"Shrink", 9, 1, "bias lambd", kActivation<Shrink>},
    {"Sigmoid", 6, 1, "", Unary<Sigmoid>},
    {"Sign", 9, 1, "", Unary<Sign>},
    {"Sin", 7, 1, "", Unary<Sin>},
    {"Sinh", 9, 1, "", Unary<Sinh>},
    {"Softplus", 1, 1, "", kActivation<Softplus>},
    {"Softsign", 1, 1, "", kActivation<Softsign>},
    {"Sqrt", 6, 1, "", Unary<Sqrt>},
    {"Sub", 7, 2, "", Binary<Subtract>},
    {"Sum", 6, kAny, "", InF32<Variadic<Add>>},
    {"SwiGLU", 28, 2, "alpha", kActivation<Gated<Swish>>},
    {"Swish", 24, 1, "alpha", kActivation<Swish>},
    {"Tan", 7, 1, "", Unary<Tan>},
    {"Tanh", 6, 1, "", Unary<Tanh>},
    {"ThresholdedRelu", 10, 1, "alpha", kActivation<ThresholdedRelu>},
    {"Where", 9, 3, "",
     [](const NodeContext& n) -> Results { return Where(n.Input(0), n.Input(1), n.Input(2)); }},
    {"Xor", 7, 2, "", Binary<LogicalXor>},
};

}  // namespace

Converters ElementwiseConverters() { return kConverters; }

}  // namespace stillgraph::importer
