#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

// clang-format off
std::vector<Case> ConvolutionCases() {
  const std::string line = "f32 [[[1, 2, 3, 4, 5]]]", taps = "f32 [[[1, 10]]]";
  const std::string square = "f32 [[[[1, 2, 3], [4, 5, 6], [7, 8, 9]]]]";
  const auto none = std::nullopt;
  return ByRowsOnlyIfMarked({
    {OP(Conv(x[0], x[1])), {line, taps}, {"f32 [[[21, 32, 43, 54]]]"}, 0b01},
    {OP(Conv(x[0], x[1], x[2], {.stride = {2}, .before = {1}})), {line, taps, "f32 [100]"}, {"f32 [[[110, 132, 154]]]"}},
    {OP(Conv(x[0], x[1], none, {.dilation = {3}, .after = {1}})), {line, taps}, {"f32 [[[41, 52, 3]]]"}},
    {OP(Conv(x[0], x[1])), {square, "f32 [[[[1, 0], [0, -1]]], [[[0, 2], [0, 0]]]]"},
     {"f32 [[[[-4, -4], [-4, -4]], [[4, 6], [10, 12]]]]"}, 0b01},
    {OP(Conv(x[0], x[1], none, {.stride = {1, 2}})), {square, "f32 [[[[2]]]]"}, {"f32 [[[[2, 6], [8, 12], [14, 18]]]]"}},
    {OP(Conv(x[0], x[1])), {"f16 [[[1, 2], [3, 4]]]", "f16 [[[1], [10]]]"}, {"f16 [[[31, 42]]]"}},
    {OP(Conv(x[0], x[1], none, {.groups = 2})), {"i32 [[[1, 2], [3, 4]]]", "i32 [[[1, 1]], [[1, -1]]]"}, {"i32 [[[3], [-1]]]"}},
    {OP(Conv(x[0], x[1])), {"i32 [[[255, 255]]]", "i32 [[[127, 127]]]"}, {"i32 [[[64770]]]"}},
    {OP(Conv(x[0], x[1])), {"u8 [[[255, 255]]]", "u8 [[[127, 127]]]"}, {"u8 [[[2]]]"}},
    {OP(Conv(x[0], x[1])), {"f32[0,1,5]", taps}, {"f32[0,1,4]"}},
    {OP(Conv(x[0], x[1], x[2])), {"f32[1,0,2]", "f32[1,0,2]", "f32 [7]"}, {"f32 [[[7]]]"}},

    {OP(ConvTranspose(x[0], x[1])), {"f32 [[[1, 2, 3]]]", taps}, {"f32 [[[1, 12, 23, 30]]]"}, 0b01},
    {OP(ConvTranspose(x[0], x[1], none, {.stride = {3}})), {"f32 [[[1, 2]]]", taps}, {"f32 [[[1, 10, 0, 2, 20]]]"}},
    {OP(ConvTranspose(x[0], x[1], x[2], {.stride = {2}, .before = {2}, .after = {-1}})),
     {"f32 [[[1, 2]]]", taps, "f32 [100]"}, {"f32 [[[102, 120, 100]]]"}},
    {OP(ConvTranspose(x[0], x[1])), {"f32 [[[1], [2]]]", "f32 [[[1], [2], [3]], [[10], [20], [30]]]"}, {"f32 [[[21], [42], [63]]]"}},
    {OP(ConvTranspose(x[0], x[1], none, {.groups = 2})), {"i32 [[[1], [2]]]", "i32 [[[1], [2]], [[10], [20]]]"},
     {"i32 [[[1], [2], [20], [40]]]"}},
    // A weight reaches only the results that its own products go to. PyTorch and ONNX Runtime give these.
    {OP(ConvTranspose(x[0], x[1])), {"f32 [[[1, 2]]]", "f32 [[[inf, 10]]]"}, {"f32 [[[inf, inf, 20]]]"}},
    {OP(ConvTranspose(x[0], x[1], none, {.stride = {3}})), {"f32 [[[1, -2]]]", "f32 [[[inf, 10]]]"}, {"f32 [[[inf, 10, 0, -inf, -20]]]"}},
    {OP(ConvTranspose(x[0], x[1], none, {.stride = {2}})), {"f32 [[[1, 2]]]", "f32 [[[1, nan]]]"}, {"f32 [[[1, nan, 2, nan]]]"}},
    // Taps that reach no pixel of x add nothing, not even 0 times an infinity.
    {OP(ConvTranspose(x[0], x[1])), {"f32 [[[1, -2]]]", "f32 [[[inf, -inf, 1, inf, inf, 2, 3, nan, 4]]]"},
     {"f32 [[[inf, -inf, inf, inf, nan, -inf, -1, nan, nan, -8]]]"}},
    {OP(ConvTranspose(x[0], x[1])), {"f32 [[[0, inf]]]", "f32 [[[inf, 1, -inf, 1, 0, 1, 1, 1, -1]]]"},
     {"f32 [[[nan, inf, nan, -inf, inf, nan, inf, inf, inf, -inf]]]"}},
  });
}

std::vector<Case> PoolingCases() {
  const std::string rows = "f32 [[1, 5, 2, 4, 3], [-1, -5, -2, -4, -3]]";
  return ByRowsOnlyIfMarked({
    {OP(Windows(x[0], 3)), {"i8 [1, 2, 3, 4]"}, {"i8 [[1, 2, 3], [2, 3, 4]]"}},
    {OP(Windows(x[0], 2, {.axis = 0, .stride = 2, .dilation = 2})), {"bool [[1], [0], [0], [0], [1]]"}, {"bool [[[1, 0]], [[0, 1]]]"}},
    {OP(Sum(Windows(x[0] * 2, 2), {.axes = {-1}})), {rows}, {"f32 [[12, 14, 12, 14], [-12, -14, -12, -14]]"}, 0b1},

    {OP(MaxPool(x[0], {2})), {rows}, {"f32 [[5, 4], [-1, -2]]"}, 0b1},
    {OP(MaxPool(x[0], {2}, {.ceil = true})), {rows}, {"f32 [[5, 4, 3], [-1, -2, -3]]"}, 0b1},
    {OP(MaxPool(x[0], {2}, {.before = {1}, .after = {1}, .ceil = true})), {rows}, {"f32 [[1, 5, 4], [-1, -2, -3]]"}},
    {OP(MaxPool(x[0], {2, 2}, {.stride = {1}, .dilation = {1, 3}})), {rows}, {"f32 [[4, 5]]"}},
    {OP(MaxPool(x[0], {9}, {.stride = {1}, .before = {8}})), {"i8 [-128, -3, -7]"}, {"i8 [-128, -3, -3]"}},
    {OP(MaxPool(x[0], {6})), {rows}, {"f32[2,0]"}},
    {OP(AveragePool(x[0], {10}, {.stride = {5}})), {rows}, {"f32[2,0]"}},
    {OP(MaxPool(x[0], {2})), {"f32 [nan, 1, -0.0, 0]"}, {"f32 [nan, 0]"}},

    {OP(AveragePool(x[0], {2}, {.ceil = true})), {rows}, {"f32 [[3, 3, 3], [-3, -3, -3]]"}, 0b1},
    {OP(AveragePool(x[0], {2}, {.before = {1}})), {"f16 [4, 1, 2]"}, {"f16 [4, 1.5]"}},
    {OP(AveragePool(x[0], {2}, {.before = {1}, .ceil = true, .count_margins = true})), {"f32 [4, 1, 2, 6]"}, {"f32 [2, 1.5, 6]"}},
    {OP(AveragePool(x[0], {10}, {.stride = {1}, .after = {9}})), {"f32 [1, 3]"}, {"f32 [2, 3]"}},
    {OP(AveragePool(x[0], {2, 2})), {"f32 [[1, 2], [3, 6]]"}, {"f32 [[3]]"}},
  });
}

std::vector<Case> ResizeCases() {
  using enum Filter;
  return ByRowsOnlyIfMarked({
    {OP(Resize(x[0], {4})), {"f32 [0, 4]"}, {"f32 [0, 1, 3, 4]"}},
    {OP(Resize(x[0], {3}, {.align_corners = true})), {"f32 [0, 4]"}, {"f32 [0, 2, 4]"}},
    {OP(Resize(x[0], {1, 1})), {"u8 [[0, 1], [4, 5]]"}, {"u8 [[2]]"}},
    {OP(Resize(x[0], {5}, {kNearest})), {"bool [1, 0]"}, {"bool [1, 1, 0, 0, 0]"}},
    {OP(Resize(x[0], {2}, {kNearest})), {"i64 [1, 2, 3, 4]"}, {"i64 [2, 4]"}},
    {OP(Resize(x[0], {1})), {"f32 [8, 0, 0, 8]"}, {"f32 [0]"}},
    // Weights of 5, 7, 7 and 5 twenty-fourths.
    {OP(Resize(x[0], {1}, {.antialias = true})), {"u8 [24, 0, 0, 24]"}, {"u8 [10]"}},
    // The overshoot saturates.
    {OP(Resize(x[0], {4}, {kCubic})), {"u8 [0, 255]"}, {"u8 [0, 58, 197, 255]"}},
    {OP(Resize(x[0], {0})), {"f32[0]"}, {"f32[0]"}},

    {OP(Interpolate(x[0], x[1])), {"f32 [[0, 8, 4]]", "f32 [-3, 0.25, 1.5, 7]"}, {"f32 [[0, 2, 6, 4]]"}, 0b01},
    {OP(Interpolate(x[0], x[1])), {"u8 [0, 255]", "f64 [0.5]"}, {"f32 [127.5]"}},
    {OP(Interpolate(x[0], x[1])), {"f32 [1, inf]", "f32 [0, nan]"}, {"f32 [1, nan]"}},
    {OP(Interpolate(x[0], x[1], {.filter = kCubic, .slope = -0.5})), {"f32 [0, 16, 0, 0]", "f32 [1.5, 2.5]"}, {"f32 [9, -1]"}},
    {OP(Interpolate(x[0], x[1], {.skip_outside = true})), {"f32 [2, 4]", "f32 [-0.5, 5]"}, {"f32 [2, 0]"}},
    {OP(Interpolate(x[0], x[1], {.width = 2, .widest = 2})), {"f32 [4, 8, 0]", "f32 [1]"}, {"f32 [5]"}},
  });
}

std::vector<Case> ProductAndNormCases() {
  const std::string matrix = "f32 [[1, 2], [3, 4]]", zeros = "f32 [[0], [0]]";
  const auto none = std::nullopt;
  return ByRowsOnlyIfMarked({
    {OP(Einsum("ij,jk->ki", {x[0], x[0]})), {matrix}, {"f32 [[7, 15], [10, 22]]"}},
    {OP(Einsum("ij,kl,jk->il", {x[0], x[0], x[0]})), {matrix}, {"f32 [[37, 54], [81, 118]]"}},
    {OP(Einsum("ij,jk,k->i", {x[0], x[0], x[1]})), {matrix, "f32 [1, 10]"}, {"f32 [107, 235]"}},
    {OP(Einsum("ji", {x[0]})), {matrix}, {"f32 [[1, 3], [2, 4]]"}},
    {OP(Einsum("ii", {x[0]})), {matrix}, {"f32 5"}},
    {OP(Einsum("...i, ...i -> ...", {x[0], x[1]})), {matrix, "f32 [1, 10]"}, {"f32 [21, 43]"}, 0b01},
    {OP(Einsum("i,j,->ij", {x[0], x[0], 2})), {"u8 [3, 16]"}, {"u8 [[18, 96], [96, 0]]"}},
    {OP(Einsum(",i", {2, x[0]})), {"f32 [0.5, 2]"}, {"f32 [1, 4]"}},
    {OP(Einsum("ij,ij->ij", {x[0], x[1]})), {matrix, "f32 [[1, 10]]"}, {"f32 [[1, 20], [3, 40]]"}},

    {OP(Attention(x[0], x[0], x[1])), {zeros, matrix}, {"f32 [[2, 3], [2, 3]]"}},
    {OP(Attention(x[0], x[0], x[1], none, {.causal = true})), {zeros, matrix}, {"f32 [[1, 2], [2, 3]]"}},
    {OP(Attention(x[0], x[1], x[2], none, {.causal = true})), {"f32 [[0]]", zeros, matrix}, {"f32 [[2, 3]]"}},
    {OP(Attention(x[0], x[0], x[1], x[2])), {zeros, matrix, "bool [0, 1]"}, {"f32 [[3, 4], [3, 4]]"}},
    {OP(Attention(x[0], x[1], x[2], none, {.scale = 1000})), {"f32 [[[1]], [[-1]], [[1]], [[-1]]]", "f32 [[[1], [0]], [[0], [1]]]", "f32 [[[1], [2]], [[3], [4]]]"},
     {"f32 [[[1]], [[2]], [[4]], [[3]]]"}},
    // A query that sees no key.
    {OP(Attention(x[0], x[0], x[1], x[2])), {zeros, matrix, "bool [[0, 0], [1, 1]]"}, {"f32 [[0, 0], [2, 3]]"}},
    {OP(Attention(x[0], x[0], x[1], x[2])), {zeros, matrix, "f32 [[0, -inf], [-inf, -inf]]"}, {"f32 [[1, 2], [0, 0]]"}},
    {OP(Attention(x[0], x[0], x[1], x[2])), {zeros, matrix, "bool 0"}, {"f32 [[0, 0], [0, 0]]"}},
    {OP(Attention(x[0], x[0], x[1], x[2], {.causal = true})), {zeros, matrix, "bool [0, 1]"}, {"f32 [[0, 0], [3, 4]]"}},
    {OP(Attention(x[0], x[0], x[1], x[2], {.causal = true})), {zeros, matrix, "f32 [-inf, 0]"}, {"f32 [[0, 0], [3, 4]]"}},
    {OP(Attention(x[0], x[1], x[2], none, {.causal = true})), {"f32 [[0], [0], [0]]", zeros, matrix}, {"f32 [[0, 0], [1, 2], [2, 3]]"}},
    {OP(Attention(x[0], x[1], x[2], x[3])), {"f32 [[[0]], [[0]], [[0]], [[0]]]", "f32 [[[0]], [[0]]]", "f32 [[[1]], [[2]]]", "bool [[[1]], [[0]], [[0]], [[1]]]"},
     {"f32 [[[1]], [[0]], [[0]], [[2]]]"}},
    {OP(Attention(x[0], x[1], x[2])), {zeros, "f32[0,1]", "f32[0,2]"}, {"f32 [[0, 0], [0, 0]]"}},
    {OP(Attention(x[0], x[1], x[1], x[2], {.causal = true})), {zeros, "f32[0,1]", "bool[0]"}, {zeros}},
    {OP(Attention(x[0], x[1], x[2], x[3])), {"f32[0,1]", zeros, matrix, "bool[0,2]"}, {"f32[0,2]"}},
    {OP(Attention(x[0], x[0], x[1])), {"f32[2,0]", matrix}, {"f32 [[2, 3], [2, 3]]"}},
    // A finite mask hides nothing, and a NaN that is seen stays.
    {OP(Attention(x[0], x[0], x[1], x[2])), {zeros, matrix, "f32 [[-1e30, -1e30], [nan, -inf]]"}, {"f32 [[2, 3], [nan, nan]]"}},
    {OP(Attention(x[0], x[1], x[2], x[3])), {"f32 [[nan], [nan]]", zeros, matrix, "bool [[0, 0], [0, 1]]"}, {"f32 [[0, 0], [nan, nan]]"}},
    // Scores, sums and squares that are beyond f16.
    {OP(Attention(x[0], x[0], x[1])), {"f16 [[300], [-300]]", "f16 [[1], [2]]"}, {"f16 [[1], [2]]"}},
    {OP(RmsNorm(x[0])), {"f16 [60000, -60000]"}, {"f16 [1, -1]"}},
    {OP(GroupNorm(x[0], 1)), {"f16 [[60000, 40000]]"}, {"f16 [[1, -1]]"}},
    {OP(BatchNorm(x[0], x[1], x[2], none, none, {.epsilon = 0})), {"f16 [[40000]]", "f16 [-40000]", "f16 [16]"}, {"f16 [[20000]]"}},

    // The squares of 2^70 and 2^-90 are beyond f32.
    {OP(RmsNorm(x[0], none, {.epsilon = 0})), {"f32 [[1.1805916e21, -1.1805916e21], [8.0779357e-28, -8.0779357e-28]]"},
     {"f32 [[1, -1], [1, -1]]"}, 0b1},
    {OP(RmsNorm(x[0], x[1], {.epsilon = 0})), {"f32 [[2, -2], [4, 4]]", "f32 [1, 3]"}, {"f32 [[1, -3], [1, 3]]"}, 0b01},
    {OP(BatchNorm(x[0], x[1], x[2], x[1], 1, {.epsilon = 1})), {"f32 [[[3, 5], [6, 10]]]", "f32 [1, 2]", "f32 [3, 15]"},
     {"f32 [[[2, 3], [3, 5]]]"}, 0b001},
    {OP(GroupNorm(x[0], 2, x[1], none, {.epsilon = 0})), {"f32 [[1, 3, 8, 0]]", "f32 [1, 2, 3, 4]"}, {"f32 [[-1, 2, 3, -4]]"}, 0b01},
  });
}

std::vector<Case> ControlCases() {
  return ByRowsOnlyIfMarked({
    {OP(If(x[0], x[1], x[2])), {"bool 1", "f32 [1, 2]", "f32 [3]"}, {"f32 [1, 2]"}},
    {OP(If(x[0], x[1], x[2]) * 2), {"bool [0]", "f32 [1, 2]", "f32 [3]"}, {"f32 [6]"}, kNotByRows, 0b001},
    {OP(If(x[0], x[1], 7)), {"bool 0", "u8 [1, 2]"}, {"u8 7"}},
    {OP(If(Any(x[0] > 1), Sum(x[0]), -1) + 1), {"i64 [1, 2]"}, {"i64 4"}},
    {OP(Assert(x[0] > 0, x[0], "must be positive")), {"i8 [1, 2]"}, {"i8 [1, 2]"}, 0b1},
    {OP(ReshapeTo(x[0], x[1])), {"i8 [1, 2, 3, 4]", "i32 [-1, 2]"}, {"i8 [[1, 2], [3, 4]]"}, kNotByRows, 0b10},
    {OP(Sum(BroadcastToSizes(x[0], x[1] + 1))), {"i8 [1, 2]", "i64 [2, 1]"}, {"i64 9"}, kNotByRows, 0b10},

    {OP(BitCast(x[0], DType::kI32)), {"f32 [1, -0.0, 1e-45]"}, {"i32 [1065353216, -2147483648, 1]"}, 0b1},
    {OP(BitCast(x[0] + 1, DType::kF64) * 2), {"u64 [4607182418800017407]"}, {"f64 [2]"}, 0b1},
    {OP(BitCast(x[0], DType::kU16)), {"f16 [1, -2]"}, {"u16 [15360, 49152]"}, 0b1},
    {OP(BitCast(x[0], DType::kBF16)), {"f16 [2]"}, {"bf16 [2]"}, 0b1},
    {OP(BitCast(x[0], DType::kI8)), {"u8 [255]"}, {"i8 [-1]"}},

    {OP(Scatter(x[0], x[1], x[2], {.mode = ScatterMode::kMultiply})), {"f32 [1, 2, 3]", "i32 [2, 0, -1]", "f32 [5, 7, 0.5]"}, {"f32 [7, 2, 7.5]"}},
    {OP(Scatter(x[0], x[1], 65535, {.mode = ScatterMode::kMultiply})), {"u16 [65535, 2]", "i32 [0]"}, {"u16 [1, 2]"}},
  });
}

std::vector<Case> BoxCases() {
  // Each of the first three overlaps the next by a third. The last has its corners the other way.
  const std::string boxes = "f32 [[0, 0, 2, 2], [1, 0, 3, 2], [2, 0, 4, 2], [2, 2, 0, 0]]";
  return ByRowsOnlyIfMarked({
    {OP(NonMaxSuppression(x[0], x[1], 0.3)), {boxes, "f32 [[4, 3, 2, 1], [3, 4, 2, 1], [1, 1, 1, 1]]"},
     {"bool [[1, 0, 1, 0], [0, 1, 0, 0], [1, 0, 1, 0]]"}, 0b10},
    {OP(NonMaxSuppression(x[0], x[1], x[2])), {boxes, "f16 [1, 2, 3, 4]", "f32 0.5"}, {"bool [0, 1, 1, 1]"}},
    {OP(NonMaxSuppression(x[0], x[1], 1)), {boxes, "f32 [1, 2, 3, 4]"}, {"bool [1, 1, 1, 1]"}},
    {OP(NonMaxSuppression(x[0], x[1], 0.5, {.above = 3})), {boxes, "f32 [1, 2, 3, 4]"}, {"bool [0, 0, 0, 1]"}},
    {OP(NonMaxSuppression(x[0], x[1], 0.5, {.most = x[2]})), {boxes, "f32 [1, 2, 3, 4]", "u8 2"}, {"bool [0, 0, 1, 1]"}},
    {OP(NonMaxSuppression(x[0], x[1], 0.5, {.most = -1})), {boxes, "f32 [1, 2, 3, 4]"}, {"bool [0, 0, 0, 0]"}},
    {OP(NonMaxSuppression(x[0], x[1], 0.5)), {"f32[0,4]", "f32[0]"}, {"bool[0]"}},
  });
}

std::vector<ErrorCase> WindowErrors() {
  const std::string x3 = "f32[1,4,5]", matrix = "f32[2,3]";
  const auto none = std::nullopt;
  return {
    {OP(Conv(x[0], x[1])), {x3, "f32[2,3,1]"}, "Conv: the channels of x must be axis 1 of weights, times groups"},
    {OP(Conv(x[0], x[1])), {x3, "f32[2,4,6]"}, "Conv: a window that spans 6 does not fit its axis, with the margins", 0b10},
    {OP(Conv(x[0], x[1])), {x3, "f32[2,4,0]"}, "Conv: a window cannot be empty"},
    {OP(Conv(x[0], x[1])), {matrix, matrix}, "Conv: x must be [batch, channels, ...]"},
    {OP(Conv(x[0], x[1])), {x3, "f16[2,4,1]"}, "Conv: x and weights must have the same dtype; convert weights to f32"},
    {OP(Conv(x[0], x[1])), {"u8[1,1,4]", "f32[1,1,3]"}, "Conv: x and weights must have the same dtype; convert x to f32 with Cast"},
    {OP(Conv(x[0], x[1], x[2])), {"u8[1,1,4]", "i8[1,1,3]", "i32[1]"}, "; convert x and weights to i32 with Cast"},
    {OP(Attention(x[0], x[0], x[0], x[1])), {"f16[1,1]", "f32[1]"}, "Attention: query and mask must have the same dtype; convert them all to f32"},
    {OP(Attention(x[0], x[0], x[0], x[1])), {"f32[1,1]", "i64[1]"}, "Attention: mask must be bool or a float"},
    {OP(Conv(x[0], x[1], x[2])), {x3, "f32[2,4,1]", "f32[3]"}, "Conv: bias must have one element for each channel"},
    {OP(Conv(x[0], x[1], none, {.groups = 2})), {x3, "f32[3,2,1]"}, "Conv: groups must divide the first axis of weights"},
    {OP(Conv(x[0], x[1], none, {.stride = {0}})), {x3, "f32[2,4,1]"}, "Conv: a stride or a dilation must be from 1 to 2^24, not 0"},
    {OP(Conv(x[0], x[1], none, {.before = {1, 1}})), {x3, "f32[2,4,1]"}, "Conv: before has 2 numbers, but the window has rank 1"},
    {OP(ConvTranspose(x[0], x[1], none, {.after = {5}})), {x3, "f32[4,1,1]"}, "ConvTranspose: the margins leave nothing of the result"},
    {OP(MaxPool(x[0], {2, 2, 2})), {matrix}, "MaxPool: size must have an entry for each axis that slides"},
    {OP(MaxPool(x[0], {2}, {.before = {-1}})), {matrix}, "MaxPool: a margin cannot be negative"},
    {OP(MaxPool(x[0], {5}, {.stride = {1}})), {matrix}, "MaxPool: a window that spans 5 does not fit its axis"},
    {OP(AveragePool(x[0], {2})), {"u8[4]"}, "AveragePool: x must be a float"},
    {OP(Windows(x[0], 4)), {matrix}, "Windows: a window that spans 4 does not fit its axis"},
    {OP(Resize(x[0], {4})), {matrix}, "Resize: shape must have a size for each axis"},
    {OP(Resize(x[0], {4})), {"f32[0]"}, "Resize: an empty axis cannot be sampled"},
    {OP(Einsum("ij,jk", {x[0], x[0]})), {matrix}, "Einsum: the axes named j must have one size"},
    {OP(Einsum("ij->ik", {x[0]})), {matrix}, "Einsum: the result may name k once, and only if an operand does"},
    {OP(Einsum("i", {x[0]})), {matrix}, "Einsum: \"i\" does not fit the rank of operands[0]"},
    {OP(Einsum("i.j", {x[0]})), {matrix}, "Einsum: \"i.j\" in the equation must be letters"},
    {OP(Attention(x[0], x[1], x[1])), {"f32[3,1,1]", "f32[2,1,1]"}, "Attention: the query's heads must be a multiple of those of key and value"},
    {OP(GroupNorm(x[0], 3)), {x3}, "GroupNorm: groups must be at least 1, and divide the channels"},
    {OP(NonMaxSuppression(x[0], x[1], 0.5)), {matrix, "f32[2]"}, "NonMaxSuppression: boxes must end in [n, 4]", 0b01},
    {OP(BitCast(x[0], DType::kF64)), {matrix}, "BitCast: f64 does not have the width of x"},
    {OP(BitCast(x[0], DType::kBool)), {"u8 2"}, "BitCast: most bytes are not a bool"},
    {OP(If(x[0], x[1], x[1])), {"bool[2]", matrix}, "If: condition must have one element"},
    {OP(-If(x[0], x[1], 0)), {"bool 1", matrix}, "Negative: the rank of x depends on a branch"},
  };
}
// clang-format on

}  // namespace stillgraph::test
