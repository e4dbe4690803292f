#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

// clang-format off
// The type errors of the ops that work along axes.
std::vector<ErrorCase> AxisErrors() {
  using enum PadMode;
  const std::string matrix = "f32[2,3]";
  return {
    {OP(Prod(x[0], {.axes = {2}})), {matrix}, "Prod: axis 2 is out of range for rank 2"},
    {OP(Any(x[0], {.axes = {0, -2}})), {matrix}, "Any: axis 0 is listed twice"},
    {OP(All(x[0], {.axes = {0}})), {"bool 1"}, "All: axis 0 is out of range for rank 0"},
    {OP(Var(x[0], {.correction = -1})), {matrix}, "Var: correction cannot be negative or NaN"},
    {OP(Std(x[0], {.axes = {-3}})), {matrix}, "Std: axis -3 is out of range for rank 2"},
    {OP(Var(BroadcastTo(x[0], {1LL << 35}))), {"u16 1"}, "Var: over 2^34 16-bit integers could overflow"},
    {OP(CumulativeSum(x[0], {.axis = 2})), {matrix}, "CumulativeSum: axis 2 is out of range for rank 2"},
    {OP(CumulativeProd(x[0], {.axis = INT64_MIN})), {matrix}, "CumulativeProd: axis -9223372036854775808 is out of range"},

    {OP(BroadcastTo(x[0], {4, 3})), {matrix}, "BroadcastTo: x must broadcast to [4,3]; x is f32[2,3]"},
    {OP(BroadcastTo(x[0], {1, 3})), {matrix}, "BroadcastTo: x must broadcast to [1,3]"},
    {OP(BroadcastTo(x[0], {3})), {matrix}, "BroadcastTo: x must broadcast to [3]"},
    {OP(BroadcastTo(x[0], {-1})), {"f32 1"}, "negative"},
    {OP(BroadcastTo(x[0], {1LL << 40, 1LL << 40})), {"f32 1"}, "overflows 64 bits"},
    {OP(Transpose(x[0], {0})), {matrix}, "Transpose: axes must list every axis once"},
    {OP(Transpose(x[0], {1, -1})), {matrix}, "Transpose: axis 1 is listed twice"},
    {OP(Transpose(x[0], {0, 2})), {matrix}, "Transpose: axis 2 is out of range for rank 2"},
    {OP(ExpandDims(x[0], 3)), {matrix}, "ExpandDims: axis 3 is out of range for rank 3"},
    {OP(Squeeze(x[0], 0)), {matrix}, "Squeeze: axis 0 must have size 1; x is f32[2,3]"},
    {OP(Squeeze(x[0], 0)), {"f32 1"}, "Squeeze: axis 0 is out of range for rank 0"},

    {OP(Slice(x[0], {.step = 0})), {matrix}, "Slice: step cannot be 0"},
    {OP(Slice(x[0], {.axis = 2})), {matrix}, "Slice: axis 2 is out of range for rank 2"},
    {OP(Flip(x[0], {0, 0})), {matrix}, "Flip: axis 0 is listed twice"},
    {OP(Split(x[0], 3)), {matrix}, "Split: axis 0 does not divide into 3 equal parts; x is f32[2,3]"},
    {OP(Split(x[0], 0)), {matrix}, "Split: count must be from 1 to 2^16, not 0"},
    {OP(SplitAt(x[0], {1}, {.axis = -3})), {matrix}, "Split: axis -3 is out of range for rank 2"},
    {OP(Concat(x)), {matrix, "f64[2,3]"}, "Concat: pieces[0] and pieces[1] must have the same dtype; convert pieces[0] to f64 with Cast"},
    {OP(Concat(x)), {matrix, "f32[3]"}, "Concat: pieces[1] must have the shape of pieces[0], but for axis 0"},
    {OP(Concat(x, {.axis = -1})), {matrix, matrix, "f32[1,3]"}, "Concat: pieces[2] must have the shape of pieces[0], but for axis 1"},
    {OP(Concat(x)), {"f32 1", "f32 2"}, "Concat: axis 0 is out of range for rank 0"},
    {OP(Stack(x)), {"f32[2]", "f32[1]"}, "Stack: pieces[1] must have the shape of pieces[0]"},
    {OP(Stack({x[0], 256})), {"u8 1"}, "Stack: 256 does not fit u8"},
    {OP(Stack(x, {.axis = 2})), {"f32[2]"}, "Stack: axis 2 is out of range for rank 2"},
    {OP(Pad(x[0], {{1}, {1}})), {matrix}, "Pad: before and after must each have a width for every axis"},
    {OP(Pad(x[0], {{0}, {1 - x[0].shape()[0]}})), {"f32[2]"}, "Pad: a width cannot be negative"},
    {OP(Pad(x[0], {{1}, {0}, kEdge})), {"f32[0]"}, "Pad: an empty axis has no edge"},
    {OP(Pad(x[0], {{0}, {3}, kWrap})), {"f32[0]"}, "Pad: an empty axis has no edge"},
    {OP(Pad(x[0], {{1}, {1}, kReflect, 5})), {"f32[2]"}, "Pad: value goes only with mode \"constant\""},
    {OP(Pad(x[0], {{1}, {1}, kConstant, x[0]})), {"f32[2]"}, "Pad: value must have rank 0"},
    {OP(Pad(x[0], {{1}, {1}, kConstant, 0.5})), {"i32[2]"}, "Pad: 0.5 does not fit i32; widen the tensor to f64 with Cast"},
    {OP(Pad(x[0], {{INT64_MAX}, {INT64_MAX}})), {"u8[2]"}, "overflow"},
    {OP(Tile(x[0], {-1})), {matrix}, "Tile: repeats cannot be negative"},
    {OP(Tile(x[0], {1LL << 40, 1LL << 40})), {matrix}, "overflow"},

    {OP(Gather(x[0], x[0])), {matrix}, "Gather: indices must be integers; x is f32[2,3], indices is f32[2,3]"},
    {OP(Gather(x[0], x[1])), {matrix, "bool[2]"}, "Gather: indices must be integers; NonZero turns a mask into indices"},
    {OP(Gather(x[0], 2)), {matrix}, "Gather: index 2 is out of range for size 2"},
    {OP(Gather(x[0], 0)), {"f32 1"}, "Gather: axis 0 is out of range for rank 0"},
    {OP(TakeAlongAxis(x[0], x[1])), {matrix, "i32 [0]"}, "TakeAlongAxis: indices must have the rank of x"},
    {OP(TakeAlongAxis(x[0], x[1])), {matrix, "i32 [[0], [0], [0]]"}, "TakeAlongAxis: shapes do not broadcast"},
    {OP(WeightedGather(x[0], 0, 1.0)), {matrix}, "WeightedGather: indices must have a last axis to sum over"},
    {OP(WeightedGather(x[0], x[1], x[2])), {matrix, "i32 [0, 1]", "f32[3]"}, "WeightedGather: weights must broadcast to ["},
    {OP(Scatter(x[0], 0, x[1])), {matrix, "f64 1"}, "Scatter: x and updates must have the same dtype; convert x to f64 with Cast"},
    {OP(Scatter(x[0], 0, x[1])), {matrix, "f32[2]"}, "Scatter: updates must broadcast to [3]"},
    {OP(Scatter(x[0], 0, 256)), {"u8[2]"}, "Scatter: 256 does not fit u8"},
    {OP(Scatter(x[0], 0, true, {.mode = ScatterMode::kAdd})), {"bool[2]"}, "Scatter: there is no arithmetic on bool"},
    {OP(SegmentSum(x[0], x[1], 2)), {matrix, "i32 [0]"}, "SegmentSum: the shape of data must begin with that of ids"},
    {OP(SegmentSum(x[0], x[1], 2)), {"f32[1]", "i32 [[0]]"}, "SegmentSum: the shape of data must begin with that of ids"},
    {OP(SegmentSum(x[0], 0, -1)), {matrix}, "SegmentSum: count cannot be negative"},
    {OP(Bincount(x[0], 2)), {"f32[2]"}, "Bincount: ids must be integers"},
    {OP(Bincount(x[0], 2, x[1])), {"i32 [0, 1]", matrix}, "Bincount: weights must have the shape of ids"},
    {OP(Bincount(x[0], 2, x[1])), {"i32 [0, 1]", "f32[3]"}, "Bincount: the shape of weights must begin with that of ids"},
    {OP(OneHot(x[0], -1)), {"i32 0"}, "OneHot: count cannot be negative"},
    {OP(OneHot(x[0], 2, {.axis = 1})), {"i32 0"}, "OneHot: axis 1 is out of range for rank 1"},
    {OP(NonZero(x[0])), {"f32 1"}, "NonZero: x cannot have rank 0"},
    {OP(NonZero(x[0], {.symbol = ""})), {matrix}, "NonZero: \"\" is not a name for a symbol"},
    {OP(NonZero(NonZero(x[0], {.symbol = "n"}), {.symbol = "n"})), {matrix}, "NonZero: the symbol \"n\" is already taken"},

    {OP(Sort(x[0])), {"f32 1"}, "Sort: axis -1 is out of range for rank 0"},
    {OP(ArgSort(x[0], {.axis = 2})), {matrix}, "ArgSort: axis 2 is out of range for rank 2"},
    {OP(TopK(x[0], 3, {.axis = 0})), {matrix}, "TopK: k, 3, is above the size of axis 0, which at_most would allow; x is f32[2,3]"},
    {OP(TopK(x[0], -1)), {matrix}, "TopK: k cannot be negative"},
  };
}

// The value errors of the ops that take indices.
std::vector<ErrorCase> IndexErrors() {
  const std::string three = "f32 [1, 2, 3]";
  const auto gather = OP(Gather(x[0], x[1]));
  const auto dense = OP(SparseToDense(x[0], 1, {2, 3}));
  return {
    {gather, {three, "i32 [[0, 2], [3, 9]]"}, "Gather: index 3 at indices[1,0] is out of range for size 3; x is f32[3], indices is i32[2,2]"},
    {gather, {three, "i8 [-3, -4]"}, "Gather: index -4 at indices[1] is out of range for size 3"},
    {gather, {three, "u8 255"}, "Gather: index 255 is out of range for size 3"},
    {gather, {three, "u32 [4294967295]"}, "Gather: index 4294967295 at indices[0] is out of range"},
    {gather, {three, "i64 [4294967296]"}, "Gather: index 4294967296 at indices[0] is out of range"},
    {gather, {three, "i64 [-9223372036854775808]"}, "Gather: index -9223372036854775808 at indices[0] is out of range"},
    {gather, {three, "u64 [18446744073709551615]"}, "Gather: index 18446744073709551615 at indices[0] is out of range"},
    {gather, {"f32[0]", "u8 [0]"}, "Gather: index 0 at indices[0] is out of range for size 0"},
    {gather, {"f32[2,0]", "i32 [2]"}, "Gather: index 2 at indices[0] is out of range for size 2"},
    {OP(TakeAlongAxis(x[0], x[1])), {three, "i32 [2147483647]"}, "TakeAlongAxis: index 2147483647 at indices[0] is out of range for size 3"},
    {OP(WeightedGather(x[0], x[1], 0.5)), {three, "i32 [0, 3]"}, "WeightedGather: index 3 at indices[1] is out of range for size 3"},
    {OP(Scatter(x[0], x[1], 0)), {three, "i64 [0, 1000000000000]"}, "Scatter: index 1000000000000 at indices[1] is out of range for size 3"},
    {OP(Scatter(x[0], x[1], 0)), {"f32[0]", "i32 [-1]"}, "Scatter: index -1 at indices[0] is out of range for size 0"},
    {OP(SegmentSum(x[0], x[1], 2)), {three, "i16 [0, -3, 2]"}, "SegmentSum: index -3 at ids[1] is out of range for size 2"},
    {OP(Bincount(x[0], 2)), {"i32 [1, -1]"}, "Bincount: index -1 at ids[1] is out of range for size 2"},
    {OP(Bincount(x[0], 255)), {"u8 [255]"}, "Bincount: index 255 at ids[0] is out of range for size 255"},
    {OP(SegmentSum(x[0], x[1], 2)), {three, "i64 [0, 1, -1]"}, "SegmentSum: index -1 at ids[2] is out of range for size 2"},
    {OP(SegmentSum(x[0], x[1], 300)), {three, "i8 [-1, 0, 0]"}, "SegmentSum: index -1 at ids[0] is out of range for size 300"},
    {OP(OneHot(x[0], 2)), {"i32 [0, -1]"}, "OneHot: index -1 at indices[1] is out of range for size 2"},
    {OP(OneHot(x[0], 2)), {"u16 [2]"}, "OneHot: index 2 at indices[0] is out of range for size 2"},
    {dense, {"i32 [[1, 2], [0, 3]]"}, "SparseToDense: entry 1, [0,3], is outside shape [2,3]"},
    {dense, {"i8 [[-1, 0]]"}, "SparseToDense: entry 0, [-1,0], is outside shape [2,3]"},
    {dense, {"u64 [[0, 18446744073709551615]]"}, "SparseToDense: entry 0, [0,18446744073709551615], is outside shape [2,3]"},
  };
}
// clang-format on

}  // namespace stillgraph::test
