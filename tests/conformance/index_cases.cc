#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {

// clang-format off
std::vector<Case> SearchCases() {
  const auto both = OP(Out{SearchSorted(x[0], x[1]), SearchSorted(x[0], x[1], {.right = true})});
  std::vector<Case> cases = {
    {both, {"f32 [-1, -0.0, 0, 1]", "f32 [0, -0.0]"}, {"i64 [1, 1]", "i64 [3, 3]"}, 0b10},
    {both, {"f32[0]", "f32 [1, nan]"}, {"i64 [0, 0]", "i64 [0, 0]"}, 0b10},
    {both, {"i32 [1, 2]", "i32[2,0]"}, {"i64[2,0]", "i64[2,0]"}, kNotByRows},
    {both, {"i32 [1, 2, 2, 2147483647]", "i32 [[2, 2147483647]]"}, {"i64 [[1, 3]]", "i64 [[3, 4]]"}, 0b10},
    {both, {"u64 [1, 18446744073709551615]", "u64 9223372036854775808"}, {"i64 1", "i64 1"}},
    {both, {"i64 [[1, 3, 5], [2, 4, 6]]", "i64 [[3, 6], [3, 6]]"}, {"i64 [[1, 3], [1, 2]]", "i64 [[2, 3], [1, 3]]"}},
    {OP(SearchSorted(x[0], x[1], {.out_int32 = true})), {"u32 [1, 4000000000]", "u32 [3000000000]"}, {"i32 [1]"}, 0b10},
    {OP(Bucketize(x[1], x[0], {.right = true})), {"f64 [1, 3]", "f64 [[0, 1], [3, 4]]"}, {"i64 [[0, 1], [2, 2]]"}, 0b10},
    {OP(SearchSorted(x[0], 2.5)), {"i32 [1, 2, 3]"}, {"i64 2"}},
    {OP(SearchSorted(x[0], 0.1, {.right = true})), {"f16 [0.1]"}, {"i64 1"}},
    // Mixed dtypes, where converting either to the other would give another answer.
    {both, {"i32 [16777217]", "f32 [16777216]"}, {"i64 [0]", "i64 [0]"}, 0b10},
    {both, {"u32 [4000000000]", "i32 [-1, 5]"}, {"i64 [0, 0]", "i64 [0, 0]"}, 0b10},
    {both, {"f16 [1.001]", "bf16 [1, 1e10]"}, {"i64 [0, 1]", "i64 [0, 1]"}, 0b10},
    {both, {"f32 [0.1]", "f64 [0.1]"}, {"i64 [0]", "i64 [0]"}, 0b10},
    {both, {"u64 [4294967297]", "u32 [1]"}, {"i64 [0]", "i64 [0]"}, 0b10},
  };
  for (const std::string dtype : {"f16", "bf16", "f32", "f64"}) {
    const std::string values = dtype + " [-inf, 0, 2, 4, inf, nan]";
    cases.push_back({both, {dtype + " [1, 3, inf]", values}, {"i64 [0, 0, 1, 2, 2, 3]", "i64 [0, 0, 1, 2, 3, 3]"}, 0b10});
    cases.push_back({both, {dtype + " [1, 3, nan]", values}, {"i64 [0, 0, 1, 2, 2, 2]", "i64 [0, 0, 1, 2, 2, 3]"}, 0b10});
  }
  return cases;
}

std::vector<Case> SparseCases() {
  constexpr int kShapes = 0b110;
  const auto reshape = OP(SparseReshape(x[0], x[1], x[2]));
  std::vector<Case> cases = {
    {reshape, {"i64 [[3037000498, 3037000498]]", "i64 [3037000499, 3037000499]", "i64 [-1]"},
     {"i64 [[9223372030926249000]]", "i64 [9223372030926249001]"}, 0b001, kShapes},
    // Empty, though the other sizes would overflow.
    {reshape, {"i64[0,3]", "i64 [4611686018427387904, 4, 0]", "i64 [0, 5]"}, {"i64[0,2]", "i64 [0, 5]"}, kNotByRows, kShapes},

    {OP(SparseToDense(x[0], x[1], {2, 3})), {"i32 [[1, 2], [0, 0], [1, 2]]", "f16 [5, -0.0, 7]"}, {"f16 [[-0.0, 0, 0], [0, 0, 7]]"}},
    {OP(SparseToDense(x[0], x[1], {3}, -1)), {"u8 [[2], [0]]", "i8 9"}, {"i8 [9, -1, 9]"}},
    {OP(SparseToDense(x[0], 1, {3}, x[1])), {"u64 [[1]]", "bf16 nan"}, {"bf16 [nan, 1, nan]"}},
    {OP(SparseToDense(x[0], true, {2})), {"i64 [[1]]"}, {"bool [0, 1]"}},
    {OP(SparseToDense(x[0], 1, {2}, 0.5)), {"i64 [[1]]"}, {"f64 [0.5, 1]"}},
    {OP(SparseToDense(x[0], x[1], x[2].shape())), {"i16 [[1]]", "f32 [4]", "u8 [0, 0, 0]"}, {"f32 [0, 4, 0]"}},
    {OP(SparseToDense(x[0], x[1], {1, 2})), {"i64[0,2]", "f64[0]"}, {"f64 [[0, 0]]"}},
    {OP(SparseToDense(x[0], x[1], {0, 2})), {"i64[0,2]", "f64[0]"}, {"f64[0,2]"}},
    {OP(SparseToDense(x[0], x[1], {})), {"i64[2,0]", "u8 [3, 4]"}, {"u8 4"}},
  };
  for (const std::string t : {"i32", "i64"}) {
    const auto add = [&](const char* indices, const char* shape, const char* new_shape, const char* result, const char* resolved) {
      cases.push_back({reshape, {t + indices, t + shape, t + new_shape}, {t + result, t + resolved}, 0b001, kShapes});
    };
    add(" [[0,0,0], [0,0,1], [0,1,0], [1,0,0], [1,2,3]]", " [2, 3, 6]", " [9, -1]", " [[0,0], [0,1], [1,2], [4,2], [8,1]]", " [9, 4]");
    add(" [[23], [5], [5]]", " [24]", " [2, 3, 1, 4]", " [[1,2,0,3], [0,1,0,1], [0,1,0,1]]", " [2, 3, 1, 4]");
    add(" [[1,0,1,0,1]]", " [2, 2, 2, 2, 2]", " [2, 1, 2, -1, 2]", " [[1,0,0,2,1]]", " [2, 1, 2, 4, 2]");
    add(" [[99999, 99999], [50000, 1]]", " [100000, 100000]", " [-1, 1000000]", " [[9999, 999999], [5000, 1]]", " [10000, 1000000]");
    add("[0,2]", " [0, 3]", " [-1, 7]", "[0,2]", " [0, 7]");
    add("[0,2]", " [2, 3]", " [6]", "[0,1]", " [6]");
    add("[1,0]", "[0]", " [1, -1]", " [[0, 0]]", " [1, 1]");
    add(" [[0, 0]]", " [1, 1]", "[0]", "[1,0]", "[0]");
  }
  return ByRowsOnlyIfMarked(cases);
}

std::vector<Case> ShapeCases() {
  const std::string matrix = "i8 [[1, 2, 3], [4, 5, 6]]";
  return {
    {OP(Reshape(x[0], {3, 2})), {matrix}, {"i8 [[1, 2], [3, 4], [5, 6]]"}},
    {OP(Reshape(x[0], {-1})), {matrix}, {"i8 [1, 2, 3, 4, 5, 6]"}},
    {OP(Reshape(x[0] + 1, {-1, 1, 3})), {matrix}, {"i8 [[[2, 3, 4]], [[5, 6, 7]]]"}},
    {OP(Reshape(x[0], {x[0].shape()[1], x[0].shape()[0]}) * 2), {matrix}, {"i8 [[2, 4], [6, 8], [10, 12]]"}},
    {OP(Reshape(x[0], {})), {"f32 [[7]]"}, {"f32 7"}},
    {OP(Reshape(x[0], {3, 0})), {"f32[0,5]"}, {"f32[3,0]"}},
    {OP(Reshape(x[0], {0, 1, -1}, {.zero_keeps = true})), {matrix}, {"i8 [[[1, 2, 3]], [[4, 5, 6]]]"}},
    {OP(Reshape(x[0], {-1, 2})), {"f32[0,5]"}, {"f32[0,2]"}},
    {OP(ShapeOf(x[0])), {matrix}, {"i64 [2, 3]"}, kNotByRows},
    {OP(ShapeOf(x[0])), {"f32 1"}, {"i64[0]"}},
    {OP(ReshapeTo(x[0], ShapeOf(x[1]))), {"u8 [1, 2, 3, 4, 5, 6]", matrix}, {"u8 [[1, 2, 3], [4, 5, 6]]"}},
    {OP(ReshapeTo(x[0], ShapeOf(x[0]) * Tensor::Of<int64_t>({3, 0}) + Tensor::Of<int64_t>({0, 1}))), {matrix},
     {"i8 [[1], [2], [3], [4], [5], [6]]"}},
  };
}
// clang-format on

}  // namespace stillgraph::test
