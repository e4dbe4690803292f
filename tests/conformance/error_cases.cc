#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

using enum DType;

// The inputs of SparseReshape whose lengths it must know.
constexpr int kShapes = 0b110;

// clang-format off
std::vector<ErrorCase> TypeErrors() {
  const auto search = OP(SearchSorted(x[0], x[1]));
  const auto sparse = OP(SparseReshape(x[0], x[1], x[2]));
  const std::string general = " (for other tensors use Sum, Mean, Min, Max, ArgMin or ArgMax); image is ";
  return {
    {OP(x[0] + x[1]), {"f32[2]", "f64[2]"}, "Add: x and y must have the same dtype; convert x to f64 with Cast; x is f32["},
    {OP(x[0] + x[1]), {"u8 1", "i8 1"}, "; convert x and y to i16 with Cast;"},
    {OP(x[0] + x[1]), {"i32 1", "u32 1"}, "; convert x and y to i64 with Cast;"},
    {OP(x[0] + x[1]), {"f16 1", "bf16 1"}, "; convert x and y to f32 with Cast;"},
    {OP(x[0] + x[1]), {"f16 1", "i16 1"}, "; convert x and y to f32 with Cast;"},
    {OP(x[0] + x[1]), {"f16 1", "u8 1"}, "; convert y to f16 with Cast;"},
    {OP(x[0] + x[1]), {"f32 1", "i32 1"}, "; convert x and y to f64 with Cast;"},
    {OP(x[0] + x[1]), {"f32 1", "i64 1"}, "; convert x and y to f64 with Cast, which rounds integers above 2^53"},
    {OP(x[0] & x[1]), {"u64 1", "i8 1"}, "must have the same dtype; no dtype holds both u64 and negative integers"},
    {OP(x[0] & x[1]), {"u8 1", "f32 1"}, "BitwiseAnd: takes integers or bools"},
    {OP(Clip(x[0], x[1], x[2])), {"u8 1", "i8 1", "f32 1"}, "; convert x and min to f32 with Cast;"},
    {OP(LayerNorm(x[0], x[1])), {"u8[2]", "i16[2]"}, "LayerNorm: x must be a float; convert x and scale to f32 with Cast"},
    {OP(x[0] * x[1]), {"f32[2,3]", "f32[2]"},
     "Multiply: shapes do not broadcast: counted from the last axis, sizes must be equal or 1; x is f32[2,3], y is f32[2]"},
    {OP(x[0] + 256), {"u8 1"}, "Add: 256 does not fit u8; widen the tensor to u16 with Cast; x is u8[], y is the scalar 256"},
    {OP(-1 - x[0]), {"u64 1"}, "Subtract: -1 does not fit u64"},
    {OP(x[0] + x[0]), {"bool 1"}, "Add: there is no arithmetic on bool; convert it to i32 with Cast"},
    {OP(x[0] * 0.5), {"bool 1"}, "Multiply: there is no arithmetic on bool"},
    {OP(Abs(x[0])), {"bool 1"}, "Abs: there is no arithmetic on bool"},
    {OP(Divide(x[0], 300, {.mode = DivideMode::kFloor})), {"u8 1"}, "Divide: 300 does not fit u8"},
    {OP(Divide(x[0], 0, {.mode = DivideMode::kTrunc})), {"i32 1"}, "Divide: integer division by zero; x is i32[], y is the scalar 0"},
    {OP(Divide(x[0], 2, {.dtype = kI32})), {"i32 1"}, "Divide: dtype must be a float, not i32"},
    {OP(Divide(x[0], 2, {DivideMode::kFloor, kF32})), {"i32 1"}, "Divide: dtype goes only with mode \"true\""},
    {OP(x[0] < x[1]), {"i32 1", "u32 1"}, "Less: x and y must have the same dtype"},
    {OP(Where(x[0], 1, 0)), {"u8 1"}, "Where: condition must be bool"},
    {OP(Where(x[0] > 0, x[0], -1)), {"u8 1"}, "Where: -1 does not fit u8"},
    {OP(Where(x[0], x[1], x[2])), {"bool[1]", "f32[3]", "f32[4]"}, "Where: shapes do not broadcast"},

    {OP(-x[0]), {"bool 1"}, "Negative: there is no arithmetic on bool"},
    {OP(Sign(x[0])), {"bool 1"}, "Sign: there is no arithmetic on bool"},
    {OP(Square(x[0])), {"bool 1"}, "Square: there is no arithmetic on bool"},
    {OP(Round(x[0])), {"bool 1"}, "Round: there is no arithmetic on bool"},
    {OP(Reciprocal(x[0])), {"bool 1"}, "Reciprocal: there is no arithmetic on bool"},
    {OP(Exp(x[0])), {"bool 1"}, "Exp: there is no arithmetic on bool"},
    {OP(Relu(x[0])), {"bool 1"}, "Relu: there is no arithmetic on bool"},
    {OP(Gelu(x[0])), {"bool 1"}, "Gelu: there is no arithmetic on bool"},
    {OP(Pow(x[0], 2)), {"bool 1"}, "Pow: there is no arithmetic on bool"},
    {OP(Pow(x[0], -1)), {"i32 1"}, "Pow: a negative power of an integer; x is i32[], y is the scalar -1"},
    {OP(Pow(x[0], -1)), {"u8 1"}, "Pow: -1 does not fit u8"},
    {OP(x[0] % 0), {"u8 1"}, "Remainder: integer division by zero; x is u8[], y is the scalar 0"},
    {OP(x[0] % 256), {"u8 1"}, "Remainder: 256 does not fit u8"},
    {OP(FloorDivide(x[0], 0)), {"i64 1"}, "FloorDivide: integer division by zero"},
    {OP(Atan2(x[0], x[1])), {"f32 1", "f16 1"}, "Atan2: x and y must have the same dtype"},
    {OP(Hypot(x[0], x[1])), {"f32[2]", "f32[3]"}, "Hypot: shapes do not broadcast"},
    {OP(Minimum(x[0], 256)), {"u8 1"}, "Minimum: 256 does not fit u8"},
    {OP(Maximum(x[0], x[1])), {"i8 1", "u8 1"}, "Maximum: x and y must have the same dtype"},
    {OP(Maximum(x[0], x[1])), {"i8[2]", "i8[3]"}, "Maximum: shapes do not broadcast"},
    {OP(Clip(x[0], 0, x[1])), {"f32 1", "f64 1"}, "Clip: x and max must have the same dtype"},
    {OP(Clip(x[0], x[1], x[2])), {"f32[1]", "f32[2]", "f32[3]"}, "Clip: shapes do not broadcast"},
    {OP(Clip(x[0], 256, std::nullopt)), {"u8 1"}, "Clip: 256 does not fit u8"},
    {OP(Clip(x[0], std::nullopt, -1)), {"u8 1"}, "Clip: -1 does not fit u8"},
    {OP(LogicalAnd(x[0], x[0])), {"u8 1"}, "LogicalAnd: takes bools; make them with a comparison or Cast"},
    {OP(LogicalNot(x[0])), {"f32 1"}, "LogicalNot: takes bools"},
    {OP(LogicalOr(x[0], x[1])), {"bool[2]", "bool[3]"}, "LogicalOr: shapes do not broadcast"},
    {OP(x[0] & x[0]), {"f32 1"}, "BitwiseAnd: takes integers or bools"},
    {OP(x[0] | 0.5), {"i32 1"}, "BitwiseOr: takes integers or bools"},
    {OP(x[0] ^ x[1]), {"i32 1", "bool 1"}, "BitwiseXor: x and y must have the same dtype"},
    {OP(x[0] & -1), {"u8 1"}, "BitwiseAnd: -1 does not fit u8; widen the tensor to i16"},
    {OP(~x[0]), {"f16 1"}, "BitwiseInvert: takes integers or bools"},
    {OP(BitwiseLeftShift(x[0], x[0])), {"bool 1"}, "BitwiseLeftShift: takes integers"},
    {OP(BitwiseRightShift(x[0], 1)), {"f32 1"}, "BitwiseRightShift: takes integers"},

    {OP(MatMul(x[0], x[1])), {"f32[2,3]", "f32[2,3]"}, "MatMul: x must have a column for each row of y; x is f32[2,3], y is f32[2,3]"},
    {OP(MatMul(x[0], x[1])), {"f32[2,1]", "f32[3,2]"}, "MatMul: x must have a column for each row of y"},
    {OP(MatMul(x[0], x[1])), {"f32[3]", "f32[1]"}, "MatMul: x must have a column for each row of y"},
    {OP(MatMul(x[0], x[1])), {"f32[2,1,1]", "f32[3,1,1]"}, "MatMul: shapes do not broadcast"},
    {OP(MatMul(x[0], x[1])), {"f32[1]", "f64[1]"}, "MatMul: x and y must have the same dtype"},
    {OP(MatMul(x[0], 2)), {"f32[1]"}, "MatMul: neither input may have rank 0; use Multiply"},
    {OP(MatMul(x[0], x[0])), {"bool[1]"}, "MatMul: there is no arithmetic on bool"},
    {OP(Softmax(x[0])), {"i32[2]"}, "Softmax: x must be a float; convert x to f64 with Cast"},
    {OP(LogSoftmax(x[0])), {"f32 1"}, "LogSoftmax: axis -1 is out of range for rank 0"},
    {OP(LayerNorm(x[0])), {"u8[2]"}, "LayerNorm: x must be a float"},
    {OP(LayerNorm(x[0], x[1])), {"f16[2]", "f32[2]"}, "LayerNorm: x and scale must have the same dtype"},
    {OP(LayerNorm(x[0], 1, x[1])), {"f32[2,3]", "f32[2]"}, "LayerNorm: bias must broadcast to ["},
    {OP(LayerNorm(x[0], x[1])), {"f32[3]", "f32[2,3]"}, "LayerNorm: scale must broadcast to ["},
    {OP(LayerNorm(x[0], 1, 0, {.axis = 1})), {"f32[3]"}, "LayerNorm: axis 1 is out of range for rank 1"},
    {OP(LayerNorm(x[0], 1, 0, {.epsilon = -1})), {"f32[3]"}, "LayerNorm: epsilon cannot be negative or NaN"},

    {search, {"i16[2,3]", "i16[2,5]"}, "SearchSorted: i16 is not supported; the dtypes are f16, bf16, f32, f64, i32, i64, u32 and u64"},
    {search, {"f64[2,2,3]", "f64[2,3,5]"}, "SearchSorted: leading dimensions must match; sorted is f64[2,2,3], values is f64[2,3,5]"},
    {search, {"f32[1,3]", "f32[2,5]"}, "SearchSorted: leading dimensions must match"},
    {search, {"f32[2,3]", "f32[5]"}, "SearchSorted: sorted must have rank 1, or else the rank of values and not 0"},
    {search, {"f32 1", "f32 1"}, "SearchSorted: sorted must have rank 1"},
    {search, {"i64[3]", "f64[3]"}, "SearchSorted: no dtype holds both i64 and f64 exactly; convert both to f64 with Cast"},
    {search, {"u64[3]", "i32[3]"}, "SearchSorted: no dtype holds both u64 and i32 exactly"},
    {OP(Bucketize(x[0], x[1])), {"f32[2,5]", "f32[2,3]"}, "Bucketize: edges must have rank 1"},

    {sparse, {"i32[1,2]", "i64[2]", "i64[1]"}, "SparseReshape: the inputs must all be i32 or all be i64; indices is i32[", kShapes},
    {sparse, {"u32[1,2]", "u32[2]", "u32[1]"}, "SparseReshape: the inputs must all be i32 or all be i64", kShapes},
    {sparse, {"i64[2]", "i64[2]", "i64[1]"}, "SparseReshape: indices must have rank 2", kShapes},
    {sparse, {"i64[1,2]", "i64[1,2]", "i64[1]"}, "SparseReshape: shape and new_shape must have rank 1", kShapes},
    {sparse, {"i64[4,3]", "i64[2]", "i64[1]"},
     "SparseReshape: indices must have a column for each size in shape; indices is i64[4,3], shape is i64[2], new_shape is i64[1]", kShapes},

    {OP(SparseToDense(x[0], 1, {3})), {"i32[2]"}, "SparseToDense: indices must be integers of rank 2"},
    {OP(SparseToDense(x[0], 1, {3})), {"f32[2,1]"}, "SparseToDense: indices must be integers of rank 2"},
    {OP(SparseToDense(x[0], 1, {3})), {"i32[0,2]"}, "SparseToDense: indices must have a column for each size in shape"},
    {OP(SparseToDense(x[0], 1, {-3})), {"i32[0,1]"}, "negative"},
    {OP(SparseToDense(x[0], x[1], {3})), {"i32 [[0], [1]]", "f32[3]"}, "SparseToDense: values must broadcast to ["},
    {OP(SparseToDense(x[0], x[1], {3}, x[2])), {"i32 [[0]]", "f32[1]", "f64 0"}, "SparseToDense: values and fill must have the same dtype; convert values to f64"},
    {OP(SparseToDense(x[0], x[1], {3}, x[1])), {"i32 [[0]]", "f32[1]"}, "SparseToDense: fill must have rank 0"},
    {OP(SparseToDense(x[0], x[1], {3}, -1)), {"i32 [[0]]", "u8[1]"}, "SparseToDense: -1 does not fit u8"},

    {OP(ChannelSum(x[0])), {"u8[3,8,8]"}, "ChannelSum: an image must be [H,W,C] or [N,H,W,C], with 1 to 4 channels last" + general + "u8[3,8,8]"},
    {OP(ChannelAbsSum(x[0])), {"u8[8,4]"}, "ChannelAbsSum: an image must be [H,W,C] or [N,H,W,C]"},
    {OP(ChannelSqrSum(x[0])), {"i32[2,2,3]"}, "ChannelSqrSum: an image must be u8, u16, f16 or f32" + general},
    {OP(ChannelSum(x[0])), {"f32[2,0,3]"}, "ChannelSum: an image must not be empty" + general + "f32[2,0,3]"},
    {OP(ChannelSum(x[0])), {"f32[2,2,0]"}, "ChannelSum: an image must not be empty"},
    {OP(ImageReduce(x[0], {})), {"u8[5]"}, "ImageReduce: an image must be [H,W], [H,W,C] or [N,H,W,C]"},
    {OP(MinMax(x[0])), {"u8[2,2,3]"}, "MinMax: an image must be [H,W] or [H,W,1]" + general + "u8[2,2,3]"},
    {OP(MinMaxLoc(x[0])), {"f64[2,2]"}, "MinMaxLoc: an image must be u8, u16, f16 or f32"},

    {OP(Sum(x[0], {.axes = {2}})), {"f32[2,3]"}, "Sum: axis 2 is out of range for rank 2"},
    {OP(Max(x[0], {.axes = {1, -1}})), {"f32[2,3]"}, "Max: axis 1 is listed twice"},
    {OP(ArgMin(x[0], {.axis = -3})), {"f32[2,3]"}, "ArgMin: axis -3 is out of range for rank 2"},
    {OP(ArgMax(x[0], {.axis = 0})), {"f32[0,3]"}, "ArgMax: there is no position among no elements; x is f32[0,3]"},

    {OP(Reshape(x[0], {4, 2})), {"f32[2,3]"}, "Reshape: cannot reshape to [4,2]: the number of elements must stay the same; x is f32[2,3]"},
    {OP(Reshape(x[0], {4, -1})), {"f32[2,3]"}, "Reshape: cannot reshape to [4,-1]: the number of elements must stay the same"},
    {OP(Reshape(x[0], {-1, -1})), {"f32[2,3]"}, "Reshape: cannot reshape to [-1,-1]: only one size may be -1"},
    {OP(Reshape(x[0], {-2, -3})), {"f32[2,3]"}, "Reshape: cannot reshape to [-2,-3]: a size is negative"},
    {OP(Reshape(x[0], {0, -1})), {"f32[0]"}, "Reshape: cannot reshape to [0,-1]: beside a size of 0, -1 could stand for any size"},
    {OP(Reshape(x[0], {1LL << 40, 1LL << 40})), {"f32[2]"}, "is too large: its size in bytes overflows 64 bits"},
    {OP(Reshape(x[0], {"nowhere"})), {"f32[2]"}, "Reshape: no placeholder has the symbol \"nowhere\""},
  };
}

std::vector<ErrorCase> ValueErrors() {
  const auto sparse = OP(SparseReshape(x[0], x[1], x[2]));
  std::vector<ErrorCase> cases = {
    {OP(Divide(x[0], x[1], {.mode = DivideMode::kFloor})), {"i8 [[1, 2], [3, 4]]", "i8 [[1, 1], [0, 0]]"},
     "Divide: integer division by zero at y[1,0]; x is i8[2,2], y is i8[2,2]"},
    {OP(Divide(x[0], x[1], {.mode = DivideMode::kTrunc})), {"u64 [1]", "u64 0"}, "Divide: integer division by zero;"},
    {OP(FloorDivide(x[0], x[1])), {"i16 [1, 2]", "i16 [1, 0]"}, "FloorDivide: integer division by zero at y[1]"},
    {OP(x[0] % x[1]), {"u32 [1, 2]", "u32 [0, 0]"}, "Remainder: integer division by zero at y[0]"},
    {OP(Pow(x[0], x[1])), {"i32 [1, 1]", "i32 [0, -1]"}, "Pow: a negative power of an integer at y[1]; x is i32[2], y is i32[2]"},
    {sparse, {"i64[0,2]", "i64 [4294967296, 4294967296]", "i64 [-1]"},
     "SparseReshape: the dense size of shape [4294967296,4294967296] overflows 64 bits", kShapes},
    {sparse, {"i64[0,1]", "i64 [0]", "i64 [4294967296, 4294967296]"},
     "SparseReshape: the dense size of new_shape [4294967296,4294967296] overflows 64 bits", kShapes},
    {sparse, {"i32[0,2]", "i32 [100000, 100000]", "i32 [-1]"},
     "SparseReshape: cannot reshape [100000,100000] to [-1]: the inferred size 10000000000 overflows i32; use i64", kShapes},
  };
  for (const std::string t : {"i32 ", "i64 "}) {
    const auto add = [&](const char* indices, const char* shape, const char* new_shape, const std::string& message) {
      cases.push_back({sparse, {t + indices, t + shape, t + new_shape}, "SparseReshape: " + message, kShapes});
    };
    add("[[0, 0]]", "[2, 3]", "[-1, 1, -1]", "new_shape [-1,1,-1] has -1 at positions 0 and 2, but only one size can be inferred");
    add("[[0, 0]]", "[2, 3]", "[2, -3]", "new_shape [2,-3] has the negative size -3 at position 1");
    add("[[0, 0]]", "[2, 3]", "[0, -1]", "new_shape [0,-1] has -1 beside a 0, so the size cannot be inferred");
    add("[[0, 0]]", "[2, 3]", "[4, -1]", "cannot reshape [2,3] to [4,-1]: the dense size 6 is not a multiple of 4");
    add("[[0, 0]]", "[2, 3]", "[4, 2]", "cannot reshape [2,3] to [4,2]: the dense sizes 6 and 8 differ");
    add("[[0, 0]]", "[-2, -3]", "[6]", "shape [-2,-3] has the negative size -2 at position 0");
    add("[[1, 1], [0, 5], [9, 9]]", "[2, 3]", "[6]", "entry 1, [0,5], is outside shape [2,3]");
    add("[[-1, 0]]", "[2, 3]", "[3, 2]", "entry 0, [-1,0], is outside shape [2,3]");
    add("[[0, 0]]", "[0, 3]", "[3, 0]", "entry 0, [0,0], is outside shape [0,3]");
  }
  return cases;
}
// clang-format on

}  // namespace stillgraph::test
