#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

// clang-format off
std::vector<Case> StatisticsCases() {
  const std::string matrix = "i8 [[1, 5, 3], [-4, 2, 6]]";
  const auto truths = OP(Out{Any(x[0], {.axes = {-1}}), All(x[0], {.axes = {-1}})});
  const auto spread = OP(Out{Var(x[0]), Std(x[0])});
  std::vector<Case> cases = {
    {OP(Prod(x[0])), {matrix}, {"i64 -720"}},
    {OP(Prod(x[0], {.axes = {0}})), {matrix}, {"i64 [-4, 10, 18]"}},
    {OP(Prod(x[0], {.axes = {-1}, .keepdims = true})), {matrix}, {"i64 [[15], [-48]]"}},
    {OP(Prod(x[0], {.axes = {}})), {"u8 [255, 2]"}, {"u64 [255, 2]"}},
    {OP(Prod(x[0])), {"u64 [4294967297, 4294967299]"}, {"u64 17179869187"}},
    {OP(Prod(x[0])), {"bool [1, 1]"}, {"i64 1"}},
    {OP(Prod(x[0], {.axes = {1}})), {"f32 [[0, inf], [-1, 0], [nan, 1], [3e38, -2]]"}, {"f32 [nan, -0.0, nan, -inf]"}},
    {OP(Prod(x[0])), {"f16 [1024, 1024, 0.0009765625]"}, {"f16 1024"}},
    {OP(Prod(x[0], {.axes = {0}})), {"bf16[0,2]"}, {"bf16 [1, 1]"}},
    {OP(Prod(x[0])), {"f64 -2.5"}, {"f64 -2.5"}},

    {truths, {"bool [[0, 0], [0, 1], [1, 1]]"}, {"bool [0, 1, 1]", "bool [0, 0, 1]"}},
    {truths, {"f32 [[-0.0, 0], [nan, 1e-45]]"}, {"bool [0, 1]", "bool [0, 1]"}},
    {truths, {"i64 [[4294967296, -9223372036854775808]]"}, {"bool [1]", "bool [1]"}},
    {truths, {"u8[2,0]"}, {"bool [0, 0]", "bool [1, 1]"}, kNotByRows},
    {OP(Out{Any(x[0]), All(x[0])}), {"f16 0.5"}, {"bool 1", "bool 1"}},
    {OP(All(x[0], {.keepdims = true})), {matrix}, {"bool [[1]]"}},

    {spread, {"bool [0, 1]"}, {"f64 0.25", "f64 0.5"}},
    {spread, {"i8 [-128, 127]"}, {"f64 16256.25", "f64 127.5"}},
    {spread, {"u16 [0, 65535]"}, {"f64 1073709056.25", "f64 32767.5"}},
    {spread, {"i16 [-32768, 32767]"}, {"f64 1073709056.25", "f64 32767.5"}},
    {spread, {"i64 [1000000000000001, 1000000000000005]"}, {"f64 4", "f64 2"}},
    {spread, {"f32 [16777215, 16777216]"}, {"f32 0.25", "f32 0.5"}},
    // The variance overflows, and its root does not.
    {spread, {"f16 [-1000, 1000]"}, {"f16 inf", "f16 1000"}},
    {spread, {"f32 [-3e38, 3e38]"}, {"f32 inf", "f32 3e38"}},
    {OP(Var(x[0], {.axes = {0}})), {matrix}, {"f64 [6.25, 2.25, 2.25]"}},
    {OP(Var(x[0], {.axes = {}})), {"f32 [3, inf]"}, {"f32 [0, nan]"}},
    {OP(Var(x[0], {.correction = 1.5})), {"f32 [1, 3]"}, {"f32 4"}},
    {OP(Var(x[0], {.axes = {1}, .correction = 3})), {"f64 [[1, 3], [2, 2]]"}, {"f64 [inf, nan]"}},
  };
  for (const std::string t : {"u8", "i16", "i32", "u64", "f16", "bf16", "f32", "f64"}) {
    const std::string result = t.find('f') == std::string::npos ? "f64" : t;
    cases.insert(cases.end(), {
      {spread, {t + " [2, 4, 4, 4, 5, 5, 7, 9]"}, {result + " 4", result + " 2"}},
      {spread, {t + " 7"}, {result + " 0", result + " 0"}},
      {spread, {t + "[0]"}, {result + " nan", result + " nan"}},
      {OP(Std(x[0], {{-1}, true, 1})), {t + " [[1, 4, 7], [9, 9, 9]]"}, {result + " [[3], [0]]"}},
    });
    if (result == t) cases.push_back({OP(Var(x[0], {.axes = {1}})), {t + " [[1, nan], [1, inf], [inf, inf], [1, 2]]"}, {t + " [nan, nan, nan, 0.25]"}});
  }
  return cases;
}

std::vector<Case> CumulativeCases() {
  const std::string matrix = "i8 [[1, 5, 3], [-4, 2, 100]]";
  const auto both = [](CumulativeOptions options) { return OP(Out{CumulativeSum(x[0], options), CumulativeProd(x[0], options)}); };
  return ByRowsOnlyIfMarked({
    {both({}), {matrix}, {"i64 [1, 6, 9, 5, 7, 107]", "i64 [1, 5, 15, -60, -120, -12000]"}},
    {both({0}), {matrix}, {"i64 [[1, 5, 3], [-3, 7, 103]]", "i64 [[1, 5, 3], [-4, 10, 300]]"}},
    {both({-1, true}), {matrix}, {"i64 [[0, 1, 6, 9], [0, -4, -2, 98]]", "i64 [[1, 1, 5, 15], [1, -4, -8, -800]]"}, 0b1},
    {both({}), {"u64 [18446744073709551615, 2]"}, {"u64 [18446744073709551615, 1]", "u64 [18446744073709551615, 18446744073709551614]"}},
    {both({}), {"bool [1, 1, 0, 1]"}, {"i64 [1, 2, 2, 3]", "i64 [1, 1, 0, 0]"}},
    {both({1}), {"f32 [[2, inf, -inf, 0], [1, nan, 1, 1]]"}, {"f32 [[2, inf, nan, nan], [1, nan, nan, nan]]", "f32 [[2, inf, -inf, nan], [1, nan, nan, nan]]"}, 0b1},
    {both({}), {"f64 [-0.0, -0.0, 0]"}, {"f64 [-0.0, -0.0, 0]", "f64 [-0.0, 0, 0]"}},
    {both({}), {"bf16 2.5"}, {"bf16 [2.5]", "bf16 [2.5]"}},
    {both({0}), {"f32[0,2]"}, {"f32[0,2]", "f32[0,2]"}},
    {both({0, true}), {"f16[0,2]"}, {"f16 [[0, 0]]", "f16 [[1, 1]]"}},
    // Each result is rounded, and the running total is not.
    {OP(CumulativeSum(x[0])), {"f16 [2048, 1, 1]"}, {"f16 [2048, 2048, 2050]"}},
    {OP(CumulativeSum(x[0])), {"f32 [16777216, 1, 1]"}, {"f32 [16777216, 16777216, 16777218]"}},
  });
}
// clang-format on

}  // namespace stillgraph::test
