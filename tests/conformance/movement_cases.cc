#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

// clang-format off
std::vector<Case> ViewCases() {
  const std::string matrix = "i8 [[1, 2, 3], [4, 5, 6]]", five = "f16 [0, 1, 2, 3, 4]";
  return ByRowsOnlyIfMarked({
    {OP(BroadcastTo(x[0], {2, 2})), {"f32 [-0.0, nan]"}, {"f32 [[-0.0, nan], [-0.0, nan]]"}},
    {OP(BroadcastTo(x[0], {x[0].shape()[0], 3})), {"bool [[1], [0]]"}, {"bool [[1, 1, 1], [0, 0, 0]]"}, 0b1},
    {OP(BroadcastTo(x[0], {3})), {"u8 [7]"}, {"u8 [7, 7, 7]"}},
    {OP(BroadcastTo(x[0], {0, 2})), {"u8 7"}, {"u8[0,2]"}},
    {OP(BroadcastTo(x[0], {})), {"u8 7"}, {"u8 7"}},
    {OP(Sum(BroadcastTo(x[0], {1000, 2, 3}))), {matrix}, {"i64 21000"}},

    {OP(Transpose(x[0])), {matrix}, {"i8 [[1, 4], [2, 5], [3, 6]]"}},
    {OP(Transpose(x[0], {0, -1, 1})), {"bf16 [[[1, 2], [3, 4]]]"}, {"bf16 [[[1, 3], [2, 4]]]"}, 0b1},
    {OP(Transpose(x[0], {1, 2, 0})), {"u64 [[[1, 2, 3]], [[4, 5, 6]]]"}, {"u64 [[[1, 4], [2, 5], [3, 6]]]"}},
    {OP(Reshape(Transpose(x[0] + 1), {-1})), {matrix}, {"i8 [2, 5, 3, 6, 4, 7]"}},
    {OP(x[0] - Transpose(x[0])), {"f32 [[1, 2], [5, 9]]"}, {"f32 [[0, -3], [3, 0]]"}},
    {OP(Transpose(x[0])), {"f32 1"}, {"f32 1"}},
    {OP(Transpose(x[0])), {"f32[0,2,3]"}, {"f32[3,2,0]"}},

    {OP(ExpandDims(x[0], -1)), {"u8 [1, 2]"}, {"u8 [[1], [2]]"}, 0b1},
    {OP(ExpandDims(x[0], -2)), {"u8 [1, 2]"}, {"u8 [[1, 2]]"}},
    {OP(ExpandDims(x[0], 0)), {"u8 1"}, {"u8 [1]"}},
    {OP(Squeeze(x[0], -1)), {"u8 [[1], [2]]"}, {"u8 [1, 2]"}, 0b1},
    {OP(Squeeze(x[0], 0)), {"u8 [1]"}, {"u8 1"}},
    {OP(Squeeze(x[0], 0)), {"u8[1,0]"}, {"u8[0]"}},

    {OP(Slice(x[0], {.begin = 1, .end = -1})), {five}, {"f16 [1, 2, 3]"}},
    {OP(Slice(x[0], {.begin = -99, .end = 99, .step = 2})), {five}, {"f16 [0, 2, 4]"}},
    {OP(Slice(x[0], {.step = -2})), {five}, {"f16 [4, 2, 0]"}},
    {OP(Slice(x[0], {.begin = 3, .end = 0, .step = -1})), {five}, {"f16 [3, 2, 1]"}},
    {OP(Slice(x[0], {.begin = 3, .end = -1, .step = -1})), {five}, {"f16[0]"}},
    {OP(Slice(x[0], {.begin = 4, .end = 2})), {five}, {"f16[0]"}},
    {OP(Slice(x[0], {.begin = INT64_MAX, .end = INT64_MIN, .step = INT64_MIN})), {five}, {"f16 [4]"}},
    {OP(Slice(x[0], {.begin = x[0].shape()[0] / 2})), {five}, {"f16 [2, 3, 4]"}},
    {OP(Slice(x[0], {.end = x[1].shape()[0]})), {five, matrix}, {"f16 [0, 1]"}},
    {OP(Slice(x[0], {.begin = 1}) - Slice(x[0], {.end = -1})), {"i32 [1, 4, 9]"}, {"i32 [3, 5]"}},
    {OP(Slice(x[0], {.axis = -1, .begin = 1})), {matrix}, {"i8 [[2, 3], [5, 6]]"}, 0b1},
    {OP(Slice(x[0], {.step = -1})), {"f32[0,2]"}, {"f32[0,2]"}},

    {OP(Flip(x[0])), {matrix}, {"i8 [[6, 5, 4], [3, 2, 1]]"}},
    {OP(Flip(x[0], {-1})), {matrix}, {"i8 [[3, 2, 1], [6, 5, 4]]"}, 0b1},
    {OP(Flip(x[0], {})), {matrix}, {matrix}},
    {OP(Flip(x[0])), {"f32 1"}, {"f32 1"}},
    {OP(Flip(x[0])), {"f32[0,2]"}, {"f32[0,2]"}},

    {OP(Tile(x[0], {2})), {matrix}, {"i8 [[1, 2, 3, 1, 2, 3], [4, 5, 6, 4, 5, 6]]"}, 0b1},
    {OP(Tile(x[0], {2, 2})), {"u8 [1, 2]"}, {"u8 [[1, 2, 1, 2], [1, 2, 1, 2]]"}},
    {OP(Tile(x[0], {x[0].shape()[0]})), {"u8 [1, 2]"}, {"u8 [1, 2, 1, 2]"}},
    {OP(Tile(x[0], {0, 1})), {matrix}, {"i8[0,3]"}},
    {OP(Tile(x[0], {3})), {"bool 1"}, {"bool [1, 1, 1]"}},
    {OP(Tile(x[0], {})), {"bool 1"}, {"bool 1"}},
  });
}

std::vector<Case> PieceCases() {
  using enum PadMode;
  const std::string matrix = "i8 [[1, 2, 3], [4, 5, 6]]", three = "bf16 [1, 2, 3]";
  return ByRowsOnlyIfMarked({
    {OP(Split(x[0], 2)), {matrix}, {"i8 [[1, 2, 3]]", "i8 [[4, 5, 6]]"}},
    {OP(Split(x[0], 3, {.axis = -1})), {matrix}, {"i8 [[1], [4]]", "i8 [[2], [5]]", "i8 [[3], [6]]"}, 0b1},
    {OP(Split(x[0], 1)), {three}, {three}},
    {OP(Split(x[0], 2)), {"f32[0]"}, {"f32[0]", "f32[0]"}},
    {OP(SplitAt(x[0], {1, 9})), {three}, {"bf16 [1]", "bf16 [2, 3]", "bf16[0]"}},
    {OP(SplitAt(x[0], {-1, 1})), {three}, {"bf16 [1, 2]", "bf16[0]", "bf16 [2, 3]"}},
    {OP(SplitAt(x[0], {x[0].shape()[0] - 1})), {three}, {"bf16 [1, 2]", "bf16 [3]"}},
    {OP(SplitAt(x[0], {})), {three}, {three}},

    {OP(Concat(x)), {"f32 [nan]", "f32[0]", "f32 [-0.0, 2]"}, {"f32 [nan, -0.0, 2]"}},
    {OP(Concat(x, {.axis = -1})), {matrix, "i8 [[7], [8]]"}, {"i8 [[1, 2, 3, 7], [4, 5, 6, 8]]"}, 0b11},
    {OP(Concat({x[0] + 1, x[0], x[0] + 1}) * 2), {"u8 [1, 2]"}, {"u8 [4, 6, 2, 4, 4, 6]"}},
    {OP(Concat(Split(x[0], 2), {.axis = 1})), {matrix}, {"i8 [[1, 2, 3, 4, 5, 6]]"}},
    {OP(Concat(x)), {"bool [1]"}, {"bool [1]"}},
    {OP(Concat(x)), {"u8[2,0]", "u8[1,0]"}, {"u8[3,0]"}},
    {OP(Stack(x)), {"u64 [1, 2]", "u64 [3, 4]"}, {"u64 [[1, 2], [3, 4]]"}},
    {OP(Stack(x, {.axis = -1})), {"u64 [1, 2]", "u64 [3, 4]"}, {"u64 [[1, 3], [2, 4]]"}, 0b11},
    {OP(Stack({1, x[0], 0.5})), {"f16 2"}, {"f16 [1, 2, 0.5]"}},
    {OP(Stack(x)), {"f32[0]", "f32[0]"}, {"f32[2,0]"}},

    {OP(Pad(x[0], {{2}, {1}})), {three}, {"bf16 [0, 0, 1, 2, 3, 0]"}},
    {OP(Pad(x[0], {{4}, {2}, kEdge})), {three}, {"bf16 [1, 1, 1, 1, 1, 2, 3, 3, 3]"}},
    {OP(Pad(x[0], {{2}, {2}, kReflect})), {three}, {"bf16 [3, 2, 1, 2, 3, 2, 1]"}},
    {OP(Pad(x[0], {{3}, {2}, kSymmetric})), {three}, {"bf16 [3, 2, 1, 1, 2, 3, 3, 2]"}},
    {OP(Pad(x[0], {{2}, {3}, kWrap})), {three}, {"bf16 [2, 3, 1, 2, 3, 1, 2, 3]"}},
    {OP(Pad(x[0], {{0, 1}, {0, 1}, kConstant, -1})), {matrix}, {"i8 [[-1, 1, 2, 3, -1], [-1, 4, 5, 6, -1]]"}, 0b1},
    {OP(Pad(x[0], {{1, 0}, {0, 1}, kReflect})), {matrix}, {"i8 [[4, 5, 6, 5], [1, 2, 3, 2], [4, 5, 6, 5]]"}},
    {OP(Pad(x[0], {{0}, {5 - x[0].shape()[0]}, kConstant, x[1]})), {three, "bf16 -inf"}, {"bf16 [1, 2, 3, -inf, -inf]"}},
    {OP(Pad(x[0], {{0}, {3 - x[0].shape()[0]}, kEdge})), {three}, {three}},
    {OP(Pad(x[0], {{1}, {1}, kConstant, 0.1})), {"f32[0]"}, {"f32 [0.1, 0.1]"}},
    {OP(Pad(x[0], {{0, 1}, {0, 1}, kEdge})), {"f32[0,2]"}, {"f32[0,4]"}},
    {OP(Pad(x[0], {})), {"f32 1"}, {"f32 1"}},
  });
}
// clang-format on

}  // namespace stillgraph::test
