// Doubles that are close, infinite or NaN. A device whose equality has a tolerance gets these wrong
// in every op that tests for a tie, for zero or for NaN.
#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

// clang-format off
std::vector<Case> EqualityCases() {
  using enum DType;
  const auto equality = OP(Out{x[0] == x[1], x[0] != x[1]});
  const auto extremes = OP(Out{Minimum(x[0], x[1]), Maximum(x[0], x[1])});
  const auto reduced = OP(Out{Min(x[0], {.axes = {1}}), Max(x[0], {.axes = {1}}), ArgMin(x[0], {.axis = 1}), ArgMax(x[0], {.axis = 1})});
  const auto search = OP(Out{SearchSorted(x[0], x[1]), SearchSorted(x[0], x[1], {.right = true})});
  const auto scatter = [](ScatterMode mode) { return OP(Scatter(x[0], x[1], x[2], {0, mode})); };
  const std::string mixed = "f64 [inf, 10000000001, nan, -inf, 1e10, 1]";
  return {
    {equality, {"f64 [1e10, 1, 0, 1e308, 1e10, 0]", "f64 [10000000001, 1.0000000000000002, 5e-324, 1.0000000000000002e308, 1e10, -0.0]"},
     {"bool [false, false, false, false, true, true]", "bool [true, true, true, true, false, false]"}},
    {equality, {"f64 [inf, -inf, inf, 1, 0, nan, nan]", "f64 [inf, -inf, -inf, inf, -inf, nan, inf]"},
     {"bool [true, true, false, false, false, false, false]", "bool [false, false, true, true, true, true, true]"}},
    {OP(x[0] == 1e10), {"f64 [1e10, 10000000001, inf]"}, {"bool [true, false, false]"}},
    // 2^53 + 1 rounds to 2^53, and 2^53 + 2 is the next double.
    {OP(Out{Cast(x[0], kF64) == Cast(x[1], kF64), x[0] == x[1]}),
     {"i64 [10000000000, 9007199254740992, 9007199254740992]", "i64 [10000000001, 9007199254740993, 9007199254740994]"},
     {"bool [false, true, false]", "bool [false, false, false]"}},
    {OP(Cast(Maximum(Cast(x[0], kF64), Cast(x[1], kF64)), kI64)), {"i64 [-10000000001, 10000000000]", "i64 [-10000000000, 10000000001]"},
     {"i64 [-10000000000, 10000000001]"}},
    {OP(IsNan(x[0])), {"f64 [inf, -inf, nan, 1e308, -0.0]"}, {"bool [false, false, true, false, false]"}},
    {OP(Cast(x[0], kBool)), {"f64 [inf, -inf, nan, 5e-324, 0, -0.0]"}, {"bool [true, true, true, true, false, false]"}},
    {OP(NonZero(x[0])), {"f64 [0, inf, -0.0, -inf, 5e-324]"}, {"i64 [[1, 3, 4]]"}},

    {extremes, {"f64 [-1e10, -1.0000000000000002, 1e10, 0, -0.0]", "f64 [-10000000001, -1, 10000000001, -0.0, 0]"},
     {"f64 [-10000000001, -1.0000000000000002, 1e10, -0.0, -0.0]", "f64 [-1e10, -1, 10000000001, 0, 0]"}},
    {extremes, {"f64 [-inf, -1, inf, -inf, inf, nan]", "f64 [-1, -inf, inf, inf, nan, -inf]"},
     {"f64 [-inf, -inf, inf, -inf, nan, nan]", "f64 [-1, -1, inf, inf, nan, nan]"}},
    {OP(Clip(x[0], x[1], x[2])), {"f64 [-inf, -10000000001, inf]", "f64 [-1e10, -1e10, -1e10]", "f64 [-1, -1, -1]"}, {"f64 [-1e10, -1e10, -1]"}},
    {reduced, {"f64 [[1, inf, -inf], [-1e10, -10000000001, -9999999999], [inf, nan, -inf]]"},
     {"f64 [-inf, -10000000001, nan]", "f64 [inf, -9999999999, nan]", "i64 [2, 1, 1]", "i64 [1, 2, 1]"}},
    {OP(MaxPool(x[0], {2})), {"f64 [-inf, 1, inf, 1, -10000000001, -1e10]"}, {"f64 [1, inf, -1e10]"}, kNotByRows},
    {scatter(ScatterMode::kMax), {"f64 [-inf, -10000000001]", "i64 [0, 1, 0]", "f64 [-2, -1e10, -inf]"}, {"f64 [-2, -1e10]"}, kNotByRows},
    {scatter(ScatterMode::kMin), {"f64 [-1, -1e10]", "i64 [0, 1, 0]", "f64 [inf, -10000000001, -inf]"}, {"f64 [-inf, -10000000001]"}, kNotByRows},

    {OP(Out{Sort(x[0]), ArgSort(x[0])}), {mixed}, {"f64 [-inf, 1, 1e10, 10000000001, inf, nan]", "i64 [3, 5, 4, 1, 0, 2]"}, kNotByRows},
    {OP(TopK(x[0], 3)), {mixed}, {"f64 [nan, inf, 10000000001]", "i64 [2, 0, 1]"}, kNotByRows},
    {search, {"f64 [-inf, 1, 1e10, 10000000001, inf, nan]", mixed}, {"i64 [4, 3, 5, 0, 2, 1]", "i64 [5, 4, 6, 1, 3, 2]"}, 0b10},

    {OP(x[0] % x[1]), {"f64 [-1, 1, 1, -0.0]", "f64 [inf, -inf, inf, inf]"}, {"f64 [inf, -inf, 1, 0]"}},
    {OP(Expm1(x[0])), {"f64 [inf, -inf, 1e-300, -0.0]"}, {"f64 [inf, -1, 1e-300, -0.0]"}},
  };
}
// clang-format on

}  // namespace stillgraph::test
