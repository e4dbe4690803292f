#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

using enum DType;

// clang-format off
std::vector<Case> GatherCases() {
  const std::string matrix = "i8 [[1, 2, 3], [4, 5, 6]]";
  const auto gather = OP(Gather(x[0], x[1]));
  std::vector<Case> cases = {
    {gather, {matrix, "i64 [[1], [-2]]"}, {"i8 [[[4, 5, 6]], [[1, 2, 3]]]"}, 0b10},
    {OP(Gather(x[0], x[1], {.axis = -1})), {matrix, "i32 [2, -3]"}, {"i8 [[3, 1], [6, 4]]"}, 0b01},
    {OP(Gather(x[0], -1, {.axis = 1})), {matrix}, {"i8 [3, 6]"}, 0b1},
    {gather, {"bool [0, 1]", "u8 1"}, {"bool 1"}},
    {gather, {matrix, "i32[0]"}, {"i8[0,3]"}},
    {gather, {"f32[0,2]", "i32[0]"}, {"f32[0,2]"}},
    {gather, {"f32[2,0]", "i32 [1]"}, {"f32[1,0]"}},
    {OP(Gather(ShapeOf(x[0]), 1)), {matrix}, {"i64 3"}},
    {OP(Gather(x[0] * 2, x[1] - 1) + 1), {"f32 [1, 2]", "i32 [0, 1, 2]"}, {"f32 [5, 3, 5]"}, 0b10},

    {OP(TakeAlongAxis(x[0], x[1])), {matrix, "i64 [[2, 0], [-2, 1]]"}, {"i8 [[3, 1], [5, 5]]"}, 0b11},
    {OP(TakeAlongAxis(x[0], x[1], {.axis = 0})), {matrix, "u8 [[1, 0, 1]]"}, {"i8 [[4, 2, 6]]"}, 0b10},
    {OP(TakeAlongAxis(x[0], x[1])), {matrix, "i16 [[-1]]"}, {"i8 [[3], [6]]"}, 0b01},
    {OP(TakeAlongAxis(x[0], x[1])), {"f16 [[7, 8]]", "i32 [[1], [0]]"}, {"f16 [[8], [7]]"}, 0b10},
    {OP(TakeAlongAxis(x[0], x[1])), {matrix, "i32[2,0]"}, {"i8[2,0]"}},

    {OP(WeightedGather(x[0], x[1], x[2])), {matrix, "i32 [[0, -1], [1, 1]]", "f32 [0.5, 2]"}, {"f32 [[8.5, 11, 13.5], [10, 12.5, 15]]"}, 0b010},
    {OP(WeightedGather(x[0], x[1], x[2], {.axis = 1})), {"f16 [[inf, 2, 4]]", "u8 [0, 2]", "f64 [0, 0.25]"}, {"f16 [1]"}, 0b001},
    {OP(WeightedGather(x[0], x[1], 1.0)), {"f32 [1, 2]", "i64[2,0]"}, {"f32 [0, 0]"}},

    {OP(OneHot(x[0], 3)), {"i8 [1, 2, 0]"}, {"f32 [[0, 1, 0], [0, 0, 1], [1, 0, 0]]"}, 0b1},
    {OP(OneHot(x[0], 3, {0, kBool})), {"u64 [2, 0]"}, {"bool [[0, 1], [0, 0], [1, 0]]"}},
    {OP(OneHot(x[0], x[1].shape()[0], {.dtype = kBF16})), {"i32 0", matrix}, {"bf16 [1, 0]"}},
    {OP(OneHot(x[0], 0)), {"i32[0]"}, {"f32[0,0]"}},

    {OP(NonZero(x[0])), {"f32 [0, -0.0, nan, 1e-45, -inf]"}, {"i64 [[2, 3, 4]]"}},
    {OP(NonZero(x[0])), {"bool [[0, 1, 0], [1, 0, 1]]"}, {"i64 [[0, 1, 1], [1, 0, 2]]"}},
    {OP(NonZero(x[0])), {"i64 [[[0, 4294967296]], [[-1, 0]]]"}, {"i64 [[0, 1], [0, 0], [1, 0]]"}},
    {OP(NonZero(x[0])), {"u8 [0, 0]"}, {"i64[1,0]"}},
    {OP(NonZero(x[0])), {"f16[2,0]"}, {"i64[2,0]"}},
    {OP(Reshape(NonZero(x[0], {.symbol = "n"}), {"n"})), {"u8 [3, 0, 3]"}, {"i64 [0, 2]"}},
    {OP(Mean(Gather(x[0], NonZero(x[0] > 2)))), {"f32 [1, 3, 2, 6]"}, {"f32 4.5"}},
    {OP(NonZero(x[0] > 1) + NonZero(x[0] < 1)), {"i32 [0, 2, 2, 0]"}, {"i64 [[1, 5]]"}},
  };
  for (const std::string t : {"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"}) {
    cases.push_back({gather, {"bf16 [nan, -0.0, 3]", t + " [2, 0, 1, 2]"}, {"bf16 [3, nan, -0.0, 3]"}, 0b10});
    if (t[0] == 'i') cases.push_back({gather, {"f64 [1, 2, 3]", t + " [-1, -3]"}, {"f64 [3, 1]"}, 0b10});
  }
  return ByRowsOnlyIfMarked(cases);
}

std::vector<Case> ScatterCases() {
  using enum ScatterMode;
  const std::string matrix = "i8 [[1, 2, 3], [4, 5, 6]]";
  const auto scatter = [](ScatterMode mode, int64_t axis = 0) { return OP(Scatter(x[0], x[1], x[2], {axis, mode})); };
  std::vector<Case> cases = {
    {scatter(kReplace), {"u8 [1, 2, 3]", "i32 [2, 0, -1]", "u8 [7, 8, 9]"}, {"u8 [8, 2, 9]"}},
    {scatter(kReplace), {matrix, "u8 1", "i8 [7, 8, 9]"}, {"i8 [[1, 2, 3], [7, 8, 9]]"}},
    {scatter(kReplace, -1), {matrix, "i64 [0, 2]", "i8 [[7], [8]]"}, {"i8 [[7, 2, 7], [8, 5, 8]]"}, 0b101},
    {scatter(kReplace), {"bool [0, 0, 1]", "i16 [[0], [2]]", "bool [[1], [0]]"}, {"bool [1, 0, 0]"}},
    {scatter(kReplace), {matrix, "i32[0]", "i8[0,3]"}, {matrix}},
    {scatter(kAdd), {"f32[0]", "i32[0]", "f32 1"}, {"f32[0]"}},
    {scatter(kAdd), {"u8 [250, 1]", "i32 [0, 0]", "u8 [3, 4]"}, {"u8 [1, 1]"}},
    {scatter(kMax), {"bool [0, 1]", "i32 [0, 1]", "bool [1, 0]"}, {"bool [1, 1]"}},
    {scatter(kMin), {"u64 [18446744073709551615, 1]", "i32 [0, 1]", "u64 [5, 9223372036854775808]"}, {"u64 [5, 1]"}},
    // In order: 2^24 + 1 + 1 stays 2^24, and 1 + 1 + 2^24 does not.
    {scatter(kAdd), {"f32 [0, 0]", "i32 [0, 0, 0, 1, 1, 1]", "f32 [16777216, 1, 1, 1, 1, 16777216]"}, {"f32 [16777216, 16777218]"}},
    {scatter(kAdd), {"f16 [2048]", "i32 [0, 0]", "f16 1"}, {"f16 [2050]"}},
    {OP(Scatter(x[0], -1, 0.5)), {"f16 [1, 2]"}, {"f16 [1, 0.5]"}},
    {OP(Out{Scatter(x[0] + 1, 0, 9), x[0] + 1, x[0]}), {"i32 [1, 2]"}, {"i32 [9, 3]", "i32 [2, 3]", "i32 [1, 2]"}},

    {OP(SegmentSum(x[0], x[1], 3)), {"i8 [[100, 1], [2, 3], [100, 4]]", "i32 [2, 0, 2]"}, {"i64 [[2, 3], [0, 0], [200, 5]]"}},
    {OP(SegmentSum(x[0], x[1], 2)), {"u8 [[255, 1], [2, 255]]", "u8 [[0, 1], [1, 0]]"}, {"u64 [510, 3]"}},
    {OP(SegmentSum(x[0], x[1], 2)), {"bool [1, 1, 0]", "i64 [1, 1, 0]"}, {"i64 [0, 2]"}},
    {OP(SegmentSum(x[0], x[1], 2)), {"f32 [16777216, 1, 1, inf, -inf]", "i32 [0, 0, 0, 1, 1]"}, {"f32 [16777218, nan]"}},
    {OP(SegmentSum(x[0], x[1], 1)), {"f16 [2048, 1, 1]", "i32 [0, 0, 0]"}, {"f16 [2050]"}},
    {OP(SegmentSum(x[0], 1, x[0].shape()[0])), {"f64 [1, 2]"}, {"f64 [[0, 0], [1, 2]]"}},
    {OP(SegmentSum(x[0], x[1], 2)), {"bf16[0]", "i32[0]"}, {"bf16 [0, 0]"}},

    {OP(Bincount(x[0], 4)), {"u8 [[1, 3], [1, 1]]"}, {"i64 [0, 3, 0, 1]"}},
    {OP(Bincount(x[0], 2)), {"i64 1"}, {"i64 [0, 1]"}},
    {OP(Bincount(x[0], 0)), {"i32[0]"}, {"i64[0]"}},
    {OP(Bincount(x[0], 2, x[1])), {"i32 [0, 0, 1]", "f32 [16777216, 1, nan]"}, {"f64 [16777217, nan]"}},
    {OP(Bincount(x[0], 2, x[1])), {"i32 [1, 1]", "i8 [-128, -128]"}, {"f64 [0, -256]"}},
  };
  for (const std::string t : {"f16 ", "bf16 ", "f32 ", "f64 "}) {
    const std::vector<std::string> inputs = {t + "[0, -0.0, nan, 1, 5]", "i32 [0, 1, 2, 3, 3, 4]", t + "[-0.0, 0, 1, nan, 2, 7]"};
    cases.push_back({scatter(kMin), inputs, {t + "[-0.0, -0.0, nan, nan, 5]"}});
    cases.push_back({scatter(kMax), inputs, {t + "[0, 0, nan, nan, 7]"}});
  }
  return ByRowsOnlyIfMarked(cases);
}

std::vector<Case> SortingCases() {
  const std::string matrix = "i8 [[3, -128, 3, 127], [1, 1, 9, 0]]";
  const auto sorted = [](SortOptions options) { return OP(Out{Sort(x[0], options), ArgSort(x[0], options)}); };
  std::vector<Case> cases = {
    {sorted({}), {matrix}, {"i8 [[-128, 3, 3, 127], [0, 1, 1, 9]]", "i64 [[1, 0, 2, 3], [3, 0, 1, 2]]"}, 0b1},
    {sorted({1, true}), {matrix}, {"i8 [[127, 3, 3, -128], [9, 1, 1, 0]]", "i64 [[3, 0, 2, 1], [2, 0, 1, 3]]"}, 0b1},
    {sorted({-2}), {matrix}, {"i8 [[1, -128, 3, 0], [3, 1, 9, 127]]", "i64 [[1, 0, 0, 1], [0, 1, 1, 0]]"}},
    {sorted({}), {"u64 [18446744073709551615, 0, 9223372036854775808]"}, {"u64 [0, 9223372036854775808, 18446744073709551615]", "i64 [1, 2, 0]"}},
    {sorted({0, true}), {"i64 [-9223372036854775808, 9007199254740992, 9007199254740993]"}, {"i64 [9007199254740993, 9007199254740992, -9223372036854775808]", "i64 [2, 1, 0]"}},
    {sorted({}), {"bool [1, 0, 1, 0]"}, {"bool [0, 0, 1, 1]", "i64 [1, 3, 0, 2]"}},
    {sorted({}), {"f32[2,0]"}, {"f32[2,0]", "i64[2,0]"}},
    {sorted({}), {"f32[0,2]"}, {"f32[0,2]", "i64[0,2]"}},

    {OP(TopK(x[0], 2)), {matrix}, {"i8 [[127, 3], [9, 1]]", "i64 [[3, 0], [2, 0]]"}, 0b1},
    {OP(TopK(x[0], 1, {.axis = 0, .smallest = true})), {matrix}, {"i8 [[1, -128, 3, 0]]", "i64 [[1, 0, 0, 1]]"}},
    {OP(TopK(x[0], 0)), {matrix}, {"i8[2,0]", "i64[2,0]"}},
    {OP(TopK(x[0], 9, {.at_most = true})), {"u8 [1, 2]"}, {"u8 [2, 1]", "i64 [1, 0]"}},
    {OP(TopK(x[0], 9, {.at_most = true})), {"u8[0]"}, {"u8[0]", "i64[0]"}},
    {OP(TopK(x[0], x[0].shape()[0] / 2)), {"u32 [1, 4000000000, 3, 2]"}, {"u32 [4000000000, 3]", "i64 [1, 2]"}},
  };
  for (const std::string t : {"f16 ", "bf16 ", "f32 ", "f64 "}) {
    const std::string row = t + "[[nan, 0, inf, -0.0, -nan, -inf, 0, -1]]";
    cases.insert(cases.end(), {
      {sorted({}), {row}, {t + "[[-inf, -1, 0, -0.0, 0, inf, nan, nan]]", "i64 [[5, 7, 1, 3, 6, 2, 0, 4]]"}, 0b1},
      {sorted({-1, true}), {row}, {t + "[[nan, nan, inf, 0, -0.0, 0, -1, -inf]]", "i64 [[0, 4, 2, 1, 3, 6, 7, 5]]"}, 0b1},
      {OP(TopK(x[0], 3)), {row}, {t + "[[nan, nan, inf]]", "i64 [[0, 4, 2]]"}, 0b1},
      {OP(TopK(x[0], 3, {.smallest = true})), {row}, {t + "[[-inf, -1, 0]]", "i64 [[5, 7, 1]]"}, 0b1},
    });
  }
  return ByRowsOnlyIfMarked(cases);
}
// clang-format on

}  // namespace stillgraph::test
