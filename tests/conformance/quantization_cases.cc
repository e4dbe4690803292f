#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

// clang-format off
std::vector<Case> QuantizationCases() {
  using std::nullopt;
  return ByRowsOnlyIfMarked({
    {OP(QuantizeLinear(x[0], 2, x[1])), {"f32 [-300, -3, 1, 3, 5, 999]", "u8 10"}, {"u8 [0, 8, 10, 12, 12, 255]"}, 0b01},
    {OP(QuantizeLinear(x[0], x[1], x[2])), {"f16 [[1, 300], [-2, -300]]", "f16 [0.5, 2]", "i8 [1, 0]"}, {"i8 [[3, 127], [-3, -128]]"}, 0b001},
    {OP(QuantizeLinear(x[0], x[1], x[2], {2})), {"f32 [[4, 8, 8]]", "f32 [[1, 4]]", "i16 [[0, 100]]"}, {"i16 [[4, 8, 102]]"}},
    {OP(DequantizeLinear(x[0], 0.5, x[1])), {"u8 [0, 7, 255]", "u8 128"}, {"f32 [-64, -60.5, 63.5]"}, 0b01},
    {OP(DequantizeLinear(x[0], x[1])), {"i32 [[100000, -3]]", "f32 [2, 0.25]"}, {"f32 [[200000, -0.75]]"}, 0b01},
    {OP(DequantizeLinear(x[0], x[1], x[2], {2, 0})), {"i8 [[1], [2], [3]]", "f16 [[2], [10]]", "i8 [[0], [-1]]"}, {"f16 [[2], [4], [40]]"}},
    {OP(DynamicQuantize(x[0])), {"f32 [-10, 0, 3.25, 117.5]"}, {"u8 [0, 20, 26, 255]", "f32 0.5", "u8 20"}},
    {OP(DynamicQuantize(x[0], {{{1}}})), {"f32 [[255, 2], [0, 0], [-510, -3]]"}, {"u8 [[255, 2], [0, 0], [0, 253]]", "f32 [[1], [1], [2]]", "u8 [[0], [0], [255]]"}, 0b1},
    {OP(UnpackNibbles(x[0], {3})), {"u8 [241, 9]"}, {"u8 [1, 15, 9]"}},
    {OP(UnpackNibbles(x[0], {2, 2})), {"i8 [-15, 120]"}, {"i8 [[1, -1], [-8, 7]]"}},
    // A pair of these products does not fit 16 bits.
    {OP(IntegerMatMul(x[0], x[1])), {"u8 [[255, 255], [1, 2]]", "i8 [[-128, 127], [-128, 127]]"}, {"i32 [[-65280, 64770], [-384, 381]]"}, 0b01},
    {OP(IntegerMatMul(x[0], x[1], x[2], x[3])), {"i8 [[-128, 0], [5, 7]]", "u8 [[0, 9], [255, 8]]", "i8 [[127], [4]]", "u8 [255, 10]"}, {"i32 [[65025, 509], [-255, -7]]"}, 0b0101},
    {OP(IntegerMatMul(x[0], x[1], 1)), {"u8 [2, 4]", "u8 [[[1], [2]], [[3], [0]]]"}, {"i32 [[7], [3]]"}},
    {OP(IntegerMatMul(x[0], x[1])), {"i8[2,0]", "i8[0,1]"}, {"i32 [[0], [0]]"}},
    // The margin stands for a real 0, which is the zero point.
    {OP(IntegerConv(x[0], x[1], x[2], x[3], {.before = {1}})), {"u8 [[[10, 12, 255]]]", "i8 [[[2, 3]], [[-128, 0]]]", "u8 10", "i8 [1, 0]"}, {"i32 [[[0, 4, 492], [0, 0, -256]]]"}, 0b0001},
    {OP(IntegerConv(x[0], x[1], x[2], nullopt, {.groups = 2})), {"i8 [[[1, 2], [3, 4]], [[1, 2], [3, 4]]]", "u8 [[[200]], [[1]]]", "i8 [0, -1]"}, {"i32 [[[200, 400], [3, 4]], [[400, 600], [4, 5]]]"}},
    // The weights are 1, -8, 7 and 0, 0, -1, in blocks of two.
    {OP(QuantizedMatMul(x[0], x[1], x[2], nullopt, {4, 2})), {"f32 [[1, 2, 4]]", "u8 [[[9], [15]], [[136], [7]]]", "f32 [[1, 0.5], [3, 2]]"}, {"f32 [[-1, -8]]"}, 0b001},
    {OP(QuantizedMatMul(x[0], x[1], x[2], x[3], {4, 2})), {"f16 [1, 2, 4]", "u8 [[[33], [3]]]", "f16 [[1, 10]]", "u8 [[16]]"}, {"f16 [85]"}},
    {OP(QuantizedMatMul(x[0], x[1], x[2], x[3], {8, 2})), {"f32 [[1, 2]]", "i8 [[-128, 1], [127, 2]]", "f32 [[1, 2]]", "f32 [[0.5, 0]]"}, {"f32 [[124.5, 10]]"}, 0b0001},
    // 1.4 becomes one step of 1.
    {OP(QuantizedMatMul(x[0], x[1], x[2], nullopt, {8, 2, true})), {"f32 [[127, 1.4], [0, 0]]", "u8 [[[129, 138]]]", "f32 [[2]]"}, {"f32 [[274], [0]]"}, 0b001},
  });
}

std::vector<ErrorCase> QuantizationErrors() {
  using std::nullopt;
  const std::string x3 = "f32[2,64]", packed = "u8[5,2,16]", scales = "f32[5,2]";
  return {
    {OP(QuantizeLinear(x[0], 1, 0)), {"f32[2]"}, "zero_point must be a tensor of the result's integer dtype"},
    {OP(QuantizeLinear(x[0], x[1], x[2])), {"f32[2,3]", "f32[2]", "u8 0"}, "scale must broadcast to", 0b011},
    {OP(DequantizeLinear(x[0], x[1], nullopt, {4})), {"u8[2,9]", "f32[2,2]"}, "scale must have the rank of x, and an element for each block of 4"},
    {OP(DequantizeLinear(x[0], x[1], nullopt, {0})), {"u8[2]", "f32[2]"}, "block_size must be from 1 to 2^31"},
    {OP(DequantizeLinear(x[0], 1, 300)), {"u8[2]"}, "300"},
    {OP(DequantizeLinear(x[0], 1)), {"f32[2]"}, "x must be of an integer dtype"},
    {OP(UnpackNibbles(x[0], {7})), {"u8[3]"}, "x must have a byte for each two elements of the shape"},
    {OP(IntegerMatMul(x[0], x[1])), {"u8[2,3]", "i32[3,2]"}, "y must be u8 or i8"},
    {OP(IntegerMatMul(x[0], x[1])), {"u8[2,3]", "i8[2,2]"}, "x must have a column for each row of y"},
    {OP(IntegerMatMul(x[0], x[1], x[2])), {"u8[2,3]", "i8[3,2]", "i8 0"}, "x_zero must have the dtype of x"},
    {OP(IntegerMatMul(x[0], x[1], x[2])), {"u8[2,3]", "i8[3,2]", "u8[3]"}, "x_zero must broadcast to", 0b101},
    {OP(IntegerConv(x[0], x[1], nullopt, x[2])), {"u8[1,1,4]", "i8[2,1,3]", "i8[3]"}, "weights_zero must broadcast to [2]", 0b110},
    {OP(QuantizedMatMul(x[0], x[1], x[2], nullopt, {3})), {x3, packed, scales}, "bits must be 4 or 8"},
    {OP(QuantizedMatMul(x[0], x[1], x[2], nullopt, {8})), {x3, packed, scales}, "weights must have the shape [5,2,32]", 0b110},
    {OP(QuantizedMatMul(x[0], x[1], x[2])), {x3, packed, "f32[5,3]"}, "scales must have the shape [5,2]", 0b110},
    {OP(QuantizedMatMul(x[0], x[1], x[2], x[3])), {x3, packed, scales, "u8[5,2]"}, "zero_points must have the shape [5,1]", 0b1110},
  };
}
// clang-format on

}  // namespace stillgraph::test
