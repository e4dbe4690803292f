#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

// clang-format off
// Only what IEEE 754 and C fix to the bit: special values, and results that are exact.
std::vector<Case> MathCases() {
  const auto gelus = OP(Out{Gelu(x[0]), Gelu(x[0], {.tanh = true})});
  std::vector<Case> cases = {
    {OP(Sqrt(x[0])), {"f32 [2]"}, {"f32 [1.4142135]"}},
    {OP(Sqrt(x[0])), {"f64 [2, 4.9406564584124654e-324]"}, {"f64 [1.4142135623730951, 2.2227587494850775e-162]"}},
    {OP(Sqrt(x[0])), {"i16 [16, -1]"}, {"f32 [4, nan]"}},
    {OP(Sqrt(x[0])), {"u64 18446744073709551615"}, {"f64 4294967296"}},
    {OP(Exp(x[0])), {"u8 [0, 255]"}, {"f32 [1, inf]"}},
    {OP(Exp(x[0])), {"f16 [12, -18]"}, {"f16 [inf, 0]"}},
    {OP(Log(x[0])), {"i32 [1, 0, -1]"}, {"f64 [0, -inf, nan]"}},
    {OP(Log2(x[0])), {"f32 [1e-45]"}, {"f32 [-149]"}},
    {OP(Tanh(x[0])), {"f32[2,0]"}, {"f32[2,0]"}, kNotByRows},
    {OP(Cos(x[0])), {"bf16 0"}, {"bf16 1"}},
    {OP(Hypot(x[0], 4)), {"u8 [3, 0]"}, {"f32 [5, 4]"}},
    {OP(Hypot(x[0], 0)), {"f32 [-3e38, 1e-45]"}, {"f32 [3e38, 1e-45]"}},
    {OP(Hypot(0, x[0])), {"f64 [1e308, -1e-300]"}, {"f64 [1e308, 1e-300]"}},
    {OP(Atan2(x[0], x[1])), {"f32 [0, -0.0, 1, -inf]", "f32 [-0.0, -1, 0, inf]"}, {"f32 [3.14159274, -3.14159274, 1.57079637, -0.785398185]"}},
    {OP(Atan2(x[0], x[1])), {"f64 [0, -1, inf]", "f64 [-1, -0.0, -inf]"}, {"f64 [3.141592653589793, -1.5707963267948966, 2.356194490192345]"}},
    {OP(Atan(x[0])), {"f32 [inf, -inf]"}, {"f32 [1.57079637, -1.57079637]"}},
    {gelus, {"i8 [0, 127]"}, {"f32 [0, 127]", "f32 [0, 127]"}},
    {gelus, {"f32 [3e38]"}, {"f32 [3e38]", "f32 [3e38]"}},
  };
  for (const std::string t : {"f16 ", "bf16 ", "f32 ", "f64 "}) {
    // Each function also gives NaN for NaN.
    const auto add = [&](const Op& op, const char* x, const char* y, std::source_location where = std::source_location::current()) {
      cases.push_back({.op = op, .inputs = {t + "[nan, " + x + "]"}, .outputs = {t + "[nan, " + y + "]"}, .where = where});
    };
    add(OP(Sqrt(x[0])), "0, -0.0, 6.25, inf, -1, -inf", "0, -0.0, 2.5, inf, nan, nan");
    add(OP(Exp(x[0])), "0, -0.0, inf, -inf, 1024, -1024", "1, 1, inf, 0, inf, 0");
    add(OP(Expm1(x[0])), "0, -0.0, inf, -inf, 1024, -1024", "0, -0.0, inf, -1, inf, -1");
    add(OP(Log(x[0])), "1, 0, -0.0, inf, -1, -inf", "0, -inf, -inf, inf, nan, nan");
    add(OP(Log1p(x[0])), "0, -0.0, -1, inf, -2, -inf", "0, -0.0, -inf, inf, nan, nan");
    add(OP(Log2(x[0])), "1, 8, 0.25, 0, inf, -1", "0, 3, -2, -inf, inf, nan");
    add(OP(Log10(x[0])), "1, 10, 100, 0, inf, -1", "0, 1, 2, -inf, inf, nan");
    add(OP(Sin(x[0])), "0, -0.0, inf, -inf", "0, -0.0, nan, nan");
    add(OP(Cos(x[0])), "0, -0.0, inf, -inf", "1, 1, nan, nan");
    add(OP(Tan(x[0])), "0, -0.0, inf, -inf", "0, -0.0, nan, nan");
    add(OP(Asin(x[0])), "0, -0.0, 1.5, -inf", "0, -0.0, nan, nan");
    add(OP(Acos(x[0])), "1, -1.5, inf", "0, nan, nan");
    add(OP(Atan(x[0])), "0, -0.0", "0, -0.0");
    add(OP(Sinh(x[0])), "0, -0.0, inf, -inf, -1024", "0, -0.0, inf, -inf, -inf");
    add(OP(Cosh(x[0])), "0, -0.0, inf, -inf, -1024", "1, 1, inf, inf, inf");
    add(OP(Tanh(x[0])), "0, -0.0, inf, -inf, 1024", "0, -0.0, 1, -1, 1");
    add(OP(Asinh(x[0])), "0, -0.0, inf, -inf", "0, -0.0, inf, -inf");
    add(OP(Acosh(x[0])), "1, inf, 0.5, -inf", "0, inf, nan, nan");
    add(OP(Atanh(x[0])), "0, -0.0, 1, -1, 2, -inf", "0, -0.0, inf, -inf, nan, nan");
    add(OP(Erf(x[0])), "0, -0.0, inf, -inf, 1024", "0, -0.0, 1, -1, 1");
    add(OP(Sigmoid(x[0])), "0, -0.0, inf, -inf, 1024, -1024", "0.5, 0.5, 1, 0, 1, 0");
    add(OP(Gelu(x[0])), "0, -0.0, inf, 1024, -1024", "0, -0.0, inf, 1024, -0.0");
    add(OP(Gelu(x[0], {.tanh = true})), "0, -0.0, inf, 1024, -1024", "0, -0.0, inf, 1024, -0.0");
    cases.insert(cases.end(), {
      {OP(Atan2(x[0], x[1])), {t + "[0, -0.0, -0.0, -1, nan, 1]", t + "[0, 0, 1, inf, 1, nan]"}, {t + "[0, -0.0, -0.0, -0.0, nan, nan]"}},
      {OP(Hypot(x[0], x[1])), {t + "[-3, -0.0, -inf, nan, nan]", t + "[4, -0.0, nan, inf, 1]"}, {t + "[5, 0, inf, inf, nan]"}},
    });
  }
  return cases;
}

// On inputs for which every step is exact.
std::vector<Case> LayerCases() {
  const auto product = OP(MatMul(x[0], x[1]));
  const auto both = OP(Out{Softmax(x[0]), LogSoftmax(x[0])});
  constexpr LayerNormOptions kExact{.epsilon = 0};
  std::vector<Case> cases = {
    {product, {"i32 [1, 2, 3]", "i32 [4, 5, 6]"}, {"i32 32"}},
    {product, {"i64 [1, 2]", "i64 [[1, 2, 3], [4, 5, 6]]"}, {"i64 [9, 12, 15]"}},
    {product, {"u32 [[1, 2], [3, 4], [5, 6]]", "u32 [1, 10]"}, {"u32 [21, 43, 65]"}, 0b01},
    {product, {"f32 [[[1, 2]], [[3, 4]]]", "f32 [[[1], [1]], [[2], [-1]]]"}, {"f32 [[[3]], [[2]]]"}, 0b11},
    {product, {"f32 [[[[1]]], [[[2]]]]", "f32 [[[3]], [[4]], [[5]]]"}, {"f32 [[[[3]], [[4]], [[5]]], [[[6]], [[8]], [[10]]]]"}, 0b01},
    {product, {"u8 [[200, 200]]", "u8 [[2], [1]]"}, {"u8 [[88]]"}, 0b01},
    {product, {"i16 [[-32768, 300]]", "i16 [[-1], [300]]"}, {"i16 [[-8304]]"}, 0b01},
    {product, {"u64 [4294967297, 1]", "u64 [4294967299, 1]"}, {"u64 17179869188"}},
    {product, {"f32[2,0]", "f32[0,3]"}, {"f32 [[0, 0, 0], [0, 0, 0]]"}},
    {product, {"f32[0,2]", "f32 [[1], [2]]"}, {"f32[0,1]"}},
    {product, {"i8[0]", "i8[0]"}, {"i8 0"}},
    // The sum is kept in f32, and rounded once.
    {product, {"f16 [2048, 1, 1]", "f16 [1, 1, 1]"}, {"f16 2050"}},
    {product, {"f16 [60000, 60000, -60000]", "f16 [2, 1, 2]"}, {"f16 60000"}},

    {both, {"f32[0,3]"}, {"f32[0,3]", "f32[0,3]"}},
    {both, {"f32[3,0]"}, {"f32[3,0]", "f32[3,0]"}},
    {both, {"f32 [3e38, -3e38]"}, {"f32 [1, 0]", "f32 [0, -inf]"}},
    // e^-40 is 4.25e-18, which would vanish beside 1 even in f64.
    {OP(Round(LogSoftmax(x[0]) * x[1])), {"f32 [[0, -40]]", "f32 [1e20, 1]"}, {"f32 [[-425, -40]]"}, 0b1},
    {OP(LayerNorm(x[0])), {"f32[2,0]"}, {"f32[2,0]"}},
    {OP(LayerNorm(x[0], 1, 0, kExact)), {"f32 [[16777214, 16777216]]"}, {"f32 [[-1, 1]]"}, 0b1},
  };
  for (const std::string t : {"f16 ", "bf16 ", "f32 ", "f64 "}) {
    cases.insert(cases.end(), {
      {product, {t + "[[1, 2, 3], [4, 5, 6]]", t + "[[1, -1], [0.5, 2], [0, 3]]"}, {t + "[[2, 12], [6.5, 24]]"}, 0b01},
      {product, {t + "[[inf, 1], [1, 1], [nan, 0]]", t + "[[0, 1], [1, 1]]"}, {t + "[[nan, inf], [1, 2], [nan, nan]]"}, 0b01},
      {OP(Softmax(x[0])), {t + "[[7, 7, 7, 7], [1024, -inf, 1024, 0]]"}, {t + "[[0.25, 0.25, 0.25, 0.25], [0.5, 0, 0.5, 0]]"}, 0b1},
      {OP(Softmax(x[0], {.axis = 0})), {t + "[[1, -inf], [1, 5]]"}, {t + "[[0.5, 0], [0.5, 1]]"}},
      {OP(LogSoftmax(x[0], {.axis = -2})), {t + "[[0, -inf], [-1024, 5]]"}, {t + "[[0, -inf], [-1024, 0]]"}},
      {both, {t + "[[nan, 1], [inf, 1], [-inf, -inf], [3, -inf]]"},
       {t + "[[nan, nan], [nan, nan], [nan, nan], [1, 0]]", t + "[[nan, nan], [nan, nan], [nan, nan], [0, -inf]]"}, 0b1},
      {OP(LayerNorm(x[0])), {t + "[[5, 5], [1, nan], [1, inf]]"}, {t + "[[0, 0], [nan, nan], [nan, nan]]"}, 0b1},
      {OP(LayerNorm(x[0], x[1], x[2], kExact)), {t + "[[1, 5], [8, 0]]", t + "[2, 3]", t + "[10, 20]"}, {t + "[[8, 23], [12, 17]]"}, 0b001},
      {OP(LayerNorm(x[0], std::nullopt, 1, {.epsilon = 3})), {t + "[0, 2]"}, {t + "[0.5, 1.5]"}},
      {OP(LayerNorm(x[0], 2, std::nullopt, {-2, 0})), {t + "[[[0, 0], [4, 4]]]"}, {t + "[[[-2, -2], [2, 2]]]"}, 0b1},
    });
  }
  return ByRowsOnlyIfMarked(cases);
}
// clang-format on

}  // namespace stillgraph::test
