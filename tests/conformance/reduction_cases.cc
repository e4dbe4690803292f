#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

using enum DType;

// clang-format off
std::vector<Case> ReductionCases() {
  const std::string matrix = "i32 [[1, 5, 3], [4, 2, 6]]";
  const auto extremes = OP(Out{Min(x[0]), Max(x[0]), ArgMin(x[0]), ArgMax(x[0])});
  return {
    {OP(Sum(x[0])), {matrix}, {"i64 21"}},
    {OP(Sum(x[0], {.axes = {0}})), {matrix}, {"i64 [5, 7, 9]"}},
    {OP(Sum(x[0], {.axes = {-1}, .keepdims = true})), {matrix}, {"i64 [[9], [12]]"}},
    {OP(Sum(x[0], {.axes = {}})), {matrix}, {"i64 [[1, 5, 3], [4, 2, 6]]"}},
    {OP(Sum(x[0], {.keepdims = true})), {matrix}, {"i64 [[21]]"}},
    {OP(Sum(x[0], {.axes = {2, 0}})), {"u8 [[[1, 2], [3, 4]], [[255, 255], [7, 8]]]"}, {"u64 [513, 22]"}, kNotByRows},
    {OP(Sum(x[0])), {"bool [1, 0, 1]"}, {"i64 2"}},
    {OP(Sum(x[0])), {"i64 [9223372036854775807, 1]"}, {"i64 -9223372036854775808"}},
    {OP(Sum(x[0])), {"f32 [16777216, 1, 1]"}, {"f32 16777218"}},
    {OP(Sum(x[0])), {"f16 [2048, 1, 1]"}, {"f16 2050"}},
    {OP(Sum(x[0])), {"f32 [inf, -inf]"}, {"f32 nan"}},
    {OP(Sum(x[0])), {"f64 2.5"}, {"f64 2.5"}},
    {OP(Sum(x[0], {.axes = {0}})), {"f32[0,2]"}, {"f32 [0, 0]"}},
    {OP(Sum(x[0], {.axes = {1}})), {"f32[0,2]"}, {"f32[0]"}},

    {OP(Mean(x[0], {.axes = {0}})), {matrix}, {"f64 [2.5, 3.5, 4.5]"}},
    {OP(Mean(x[0])), {"f32 [3e38, 3e38]"}, {"f32 3e38"}},
    {OP(Mean(x[0])), {"i64 [9223372036854775807, 9223372036854775807]"}, {"f64 9223372036854775808"}},
    {OP(Mean(x[0])), {"bool [1, 0, 0, 0]"}, {"f64 0.25"}},
    {OP(Mean(x[0])), {"f32[0]"}, {"f32 nan"}},
    {OP(x[0] - Mean(x[0], {.axes = {1}, .keepdims = true})), {"f32 [[1, 3], [10, 20]]"}, {"f32 [[-1, 1], [-5, 5]]"}},

    {extremes, {matrix}, {"i32 1", "i32 6", "i64 0", "i64 5"}},
    {extremes, {"u64 [7, 18446744073709551615, 1, 1, 18446744073709551615]"}, {"u64 1", "u64 18446744073709551615", "i64 2", "i64 1"}},
    {extremes, {"f32 [1, -nan, -inf, nan]"}, {"f32 nan", "f32 nan", "i64 1", "i64 1"}},
    {extremes, {"f32 [0, -0.0]"}, {"f32 -0.0", "f32 0", "i64 0", "i64 0"}},
    {extremes, {"bf16 [-0.0, 0]"}, {"bf16 -0.0", "bf16 0", "i64 0", "i64 0"}},
    {extremes, {"f64 [-inf, -inf]"}, {"f64 -inf", "f64 -inf", "i64 0", "i64 0"}},
    {extremes, {"bool [1, 0, 0]"}, {"bool 0", "bool 1", "i64 1", "i64 0"}},
    {extremes, {"i8 -5"}, {"i8 -5", "i8 -5", "i64 0", "i64 0"}},
    {OP(Out{Min(x[0]), Max(x[0])}), {"f16[0]"}, {"f16 inf", "f16 -inf"}},
    {OP(Out{Min(x[0]), Max(x[0])}), {"i16[3,0]"}, {"i16 32767", "i16 -32768"}},
    {OP(Out{Min(x[0]), Max(x[0])}), {"bool[0]"}, {"bool 1", "bool 0"}},
    {OP(Max(x[0], {.axes = {1}})), {matrix}, {"i32 [5, 6]"}},
    {OP(ArgMax(x[0], {.axis = 0})), {matrix}, {"i64 [1, 0, 1]"}},
    {OP(ArgMin(x[0], {.axis = -1, .keepdims = true})), {matrix}, {"i64 [[0], [1]]"}},
    {OP(ArgMin(x[0], {.axis = 1})), {"f32[0,2]"}, {"i64[0]"}},
  };
}

std::vector<Case> ImageCases() {
  using enum ImageDim;
  using enum ImageReduceKind;
  const auto sums = OP(Out{ChannelSum(x[0]), ChannelAbsSum(x[0]), ChannelSqrSum(x[0])});
  const std::string grey = "u8 [[1, 2, 3], [4, 5, 7]]";
  return {
    {sums, {"u8 [[[1, 2, 3], [4, 5, 6]]]"}, {"u64 [5, 7, 9]", "u64 [5, 7, 9]", "u64 [17, 29, 45]"}},
    {sums, {"f32 [[[-1, -2, -3], [-4, -5, -6]]]"}, {"f32 [-5, -7, -9]", "f32 [5, 7, 9]", "f32 [17, 29, 45]"}},
    {sums, {"f16 [[[60000], [-60000]]]"}, {"f32 [0]", "f32 [120000]", "f32 [7.2e9]"}, kNotByRows},
    {sums, {"u16 [[[[65535], [65535]]], [[[1], [2]]]]"}, {"u64 [[131070], [3]]", "u64 [[131070], [3]]", "u64 [[8589672450], [5]]"}},
    {OP(ChannelSum(x[0], {.dtype = kU8})), {"u8 [[[200, 1], [200, 2]]]"}, {"u8 [255, 3]"}},
    {OP(ChannelSum(x[0], {.dtype = kI8})), {"f32 [[[-200, 1.5], [-200, 2]]]"}, {"i8 [-128, 3]"}},
    {OP(ChannelSqrSum(x[0], {.dtype = kF16})), {"u8 [[[255, 1], [255, 2]]]"}, {"f16 [65504, 5]"}},
    {OP(ChannelSum(x[0], {.dtype = kF16})), {"f32 [[[-1e9, inf, nan]]]"}, {"f16 [-65504, inf, nan]"}},

    {OP(ImageReduce(x[0], {kHeight, kSum})), {grey}, {"u64 [5, 7, 10]"}},
    {OP(ImageReduce(x[0], {kWidth, kSum})), {grey}, {"u64 [6, 16]"}},
    {OP(ImageReduce(x[0], {kHeight, kMean})), {grey}, {"f32 [2.5, 3.5, 5]"}},
    {OP(ImageReduce(x[0], {kHeight, kMean, kU8})), {grey}, {"u8 [2, 3, 5]"}},
    {OP(ImageReduce(x[0], {kWidth, kMax})), {grey}, {"u8 [3, 7]"}},
    {OP(ImageReduce(x[0], {kWidth, kMin})), {"f16 [[[1, 9], [3, nan]]]"}, {"f16 [[1, nan]]"}},
    {OP(ImageReduce(x[0], {kHeight, kSum})), {"f32 [[[[1], [2]], [[3], [4]]]]"}, {"f32 [[[4], [6]]]"}},
    {OP(ImageReduce(x[0], {kWidth, kMax, kU8})), {"u16 [[[[1], [300]], [[3], [4]]]]"}, {"u8 [[[255], [4]]]"}},

    {OP(MinMax(x[0])), {grey}, {"u8 [1]", "u8 [7]"}},
    {OP(MinMaxLoc(x[0])), {"f32 [[1, 2, 3], [4, 5, 6]]"}, {"f32 [1]", "f32 [6]", "u32 [0, 0]", "u32 [1, 2]"}},
    {OP(MinMaxLoc(x[0])), {"u16 [[[5], [9]], [[2], [9]], [[2], [3]]]"}, {"u16 [2]", "u16 [9]", "u32 [1, 0]", "u32 [0, 1]"}},
    {OP(MinMaxLoc(x[0])), {"f16 [[1, 2], [nan, nan]]"}, {"f16 [nan]", "f16 [nan]", "u32 [1, 0]", "u32 [1, 0]"}},
    {OP(MinMaxLoc(x[0])), {"f32 [[-inf], [-inf]]"}, {"f32 [-inf]", "f32 [-inf]", "u32 [0, 0]", "u32 [0, 0]"}},
  };
}
// clang-format on

}  // namespace stillgraph::test
