// What the double's operators over whole axes compute.
#include <cmath>

#include "tests/fakes/ascend/double_test.h"

namespace stillgraph::test {
namespace {

TEST_F(DoubleTest, CopiesBetweenStridedViewsOfAnyLength) {
  constexpr int kRows = 37, kColumns = 601;
  std::vector<int> counted(kRows * kColumns), transposed(counted.size());
  std::iota(counted.begin(), counted.end(), 0);
  for (const int i : counted) transposed[i % kColumns * kRows + i / kColumns] = i;
  const Tensor source = Of(counted, {kRows, kColumns}), out = New(ACL_INT32, {kColumns, kRows});
  SG_OK(SG_RUN(InplaceCopy, View(out.data, out.count, ACL_INT32, {kRows, kColumns}, {1, kRows}),
               source));
  EXPECT_EQ(Read<int>(out.data, out.count), transposed);
  const Tensor tiled = New(ACL_DOUBLE, {2, 2, 2});
  SG_OK(SG_RUN(InplaceCopy, tiled, View(source.data, 20, ACL_INT32, {2, 2, 1}, {0, 5, 1}, 3)));
  Expect<double>(tiled, {3, 3, 8, 8, 3, 3, 8, 8});
}

TEST_F(DoubleTest, SelectsAndFaultsOnABadIndex) {
  const Tensor self = Of<int>({1, 2, 3, 4, 5, 6}, {2, 3}), out = New(ACL_INT32, {2, 2});
  SG_OK(SG_RUN(IndexSelect, self, -1, Of<int64_t>({2, 0}), out));
  Expect<int>(out, {3, 1, 6, 4});
  const Tensor row = New(ACL_INT32, {1, 3});
  SG_OK(SG_RUN(IndexSelect, self, 0, Of<int>({1}), row));
  Expect<int>(row, {4, 5, 6});
  for (const int index : {-1, 2}) {
    SG_OK(SG_RUN(IndexSelect, self, 0, Of<int>({index}), row));
    ExpectRefusal(Synchronize(), kFault, "out of range");
  }
}

TEST_F(DoubleTest, ReducesTheListedAxesOrAll) {
  const Tensor self = Of<int8_t>({1, 2, 3, 4, 50, 60, 70, 80}, {2, 2, 2});
  const Tensor middle = New(ACL_INT32, {1, 2, 1}), all = New(ACL_INT8, {});
  SG_OK(SG_RUN(ReduceSum, self, Axes({0, -1}), true, ACL_INT32, middle));
  Expect<int>(middle, {113, 157});
  SG_OK(SG_RUN(Amax, self, Axes({}), false, all));
  Expect<int8_t>(all, {80});
  SG_OK(SG_RUN(Amin, self, Axes({}), false, all));
  Expect<int8_t>(all, {1});
  SG_OK(SG_RUN(ReduceSum, Of<float>({1.5, 1.5}), Axes({}), false, ACL_INT8, all));
  Expect<int8_t>(all, {2});
  ExpectRefusal(SG_PLAN(Amax, self, Axes({0, -3}), false, all), kInvalid, "repeated");
  Use310p();
  const Tensor least = New(ACL_INT32, {});
  SG_OK(SG_RUN(Amin, Of<int>({(1 << 24) + 1}), Axes({}), false, least));
  Expect<int>(least, {1 << 24});
}

TEST_F(DoubleTest, ReducesManyShortRowsAndOneLongOne) {
  const Tensor ones = View(Of<float>({1}).data, 1, ACL_FLOAT, {3000, 2}, {0, 0});
  const Tensor rows = New(ACL_FLOAT, {3000}), all = New(ACL_FLOAT, {});
  SG_OK(SG_RUN(ReduceSum, ones, Axes({1}), false, ACL_FLOAT, rows));
  Expect(rows, std::vector<float>(3000, 2));
  SG_OK(SG_RUN(ReduceSum, ones, Axes({}), false, ACL_FLOAT, all));
  Expect<float>(all, {6000});
}

TEST_F(DoubleTest, ReductionsTakeTheOtherWayWhenContrary) {
  const Tensor self = Of<float>({0x1p24, 1, 1, -0.0, -0.0, -0.0}, {2, 3});
  const Tensor odd = Of<float>({NAN, 1, 0, -0.0}, {2, 2}), out = New(ACL_FLOAT, {2});
  SG_OK(SG_RUN(ReduceSum, self, Axes({1}), false, ACL_FLOAT, out));
  Expect<float>(out, {0x1p24, 0});
  SG_OK(SG_RUN(Amax, odd, Axes({1}), false, out));
  Expect<float>(out, {NAN, 0});
  UseContrary();
  SG_OK(SG_RUN(ReduceSum, self, Axes({1}), false, ACL_FLOAT, out));
  Expect<float>(out, {0x1p24 + 2, -0.0});
  SG_OK(SG_RUN(Amax, odd, Axes({1}), false, out));
  Expect<float>(out, {1, -0.0});
}

TEST_F(DoubleTest, OnlySomeOperatorsTakeEmptyTensors) {
  const Tensor empty = New(ACL_FLOAT, {2, 0}), sums = New(ACL_FLOAT, {2});
  const Tensor places = New(ACL_INT64, {2});
  SG_OK(SG_RUN(ReduceSum, empty, Axes({1}), false, ACL_FLOAT, sums));
  Expect<float>(sums, {0, 0});
  SG_OK(SG_RUN(SearchSorted, New(ACL_FLOAT, {0}), sums, false, true, nullptr, places));
  Expect<int64_t>(places, {0, 0});
  ExpectRefusal(SG_PLAN(Abs, empty, empty), kInvalid, "empty");
}

TEST_F(DoubleTest, Scans) {
  const Tensor self = Of<int>({1, 2, 3, 4, 5, 6}, {2, 3}), wide = New(ACL_INT64, {2, 3});
  SG_OK(SG_RUN(Cumsum, self, 0, ACL_INT64, wide));
  Expect<int64_t>(wide, {1, 2, 3, 5, 7, 9});
  SG_OK(SG_RUN(Cumprod, self, ScalarOf(1), ACL_DT_UNDEFINED, wide));
  Expect<int64_t>(wide, {1, 2, 6, 4, 20, 120});
  executor = nullptr;
  ExpectRefusal(SG_PLAN(Cumprod, self, ScalarOf(1), ACL_INT32, wide), 0, "dtype");
  EXPECT_EQ(executor, nullptr);
  const Tensor floats = Of<float>({-0.0, 0x1p24, 1, 1}), out = New(ACL_FLOAT, {4});
  const Tensor doubles = New(ACL_DOUBLE, {4});
  SG_OK(SG_RUN(Cumsum, floats, 0, ACL_FLOAT, out));
  Expect<float>(out, {-0.0, 0x1p24, 0x1p24, 0x1p24});
  SG_OK(SG_RUN(Cumsum, floats, 0, ACL_DOUBLE, doubles));
  Expect<double>(doubles, {0, 0x1p24, 0x1p24 + 1, 0x1p24 + 2});
  UseContrary();
  SG_OK(SG_RUN(Cumsum, floats, 0, ACL_FLOAT, out));
  Expect<float>(out, {0, 0x1p24, 0x1p24, 0x1p24 + 2});
}

TEST_F(DoubleTest, SortsNanAndTiesTheOtherWayWhenContrary) {
  const Tensor self = Of<float>({0, NAN, -0.0, -1, -1}), values = New(ACL_FLOAT, {5});
  const Tensor order = New(ACL_INT64, {5});
  SG_OK(SG_RUN(Sort, self, false, 0, false, values, order));
  Expect<float>(values, {-1, -1, 0, -0.0, NAN});
  Expect<int64_t>(order, {3, 4, 0, 2, 1});
  SG_OK(SG_RUN(Sort, self, true, 0, true, values, order));
  Expect<int64_t>(order, {1, 0, 2, 3, 4});
  UseContrary();
  SG_OK(SG_RUN(Sort, self, true, 0, false, values, order));
  Expect<int64_t>(order, {1, 3, 4, 2, 0});
  SG_OK(SG_RUN(Sort, self, false, 0, false, values, order));
  Expect<int64_t>(order, {1, 4, 3, 2, 0});
}

TEST_F(DoubleTest, SearchesEachRow) {
  const Tensor table = Of<float>({-1, 0, 0, 5}), wanted = Of<float>({-0.0, NAN});
  const Tensor out = New(ACL_INT32, {2}), by_row = New(ACL_INT64, {2, 1});
  SG_OK(SG_RUN(SearchSorted, table, wanted, true, false, nullptr, out));
  Expect<int>(out, {1, 4});
  SG_OK(SG_RUN(SearchSorted, table, wanted, true, true, nullptr, out));
  Expect<int>(out, {3, 4});
  SG_OK(SG_RUN(SearchSorted, Of<int>({9, 1, 2, 4}, {2, 2}), Of<int>({5, 5}, {2, 1}), false, false,
               Of<int64_t>({1, 0, 0, 1}, {2, 2}), by_row));
  Expect<int64_t>(by_row, {1, 2});
  ExpectRefusal(SG_PLAN(SearchSorted, table, wanted, false, true, nullptr, out), kInvalid, "i32");
  UseContrary();
  SG_OK(SG_RUN(SearchSorted, table, wanted, true, true, nullptr, out));
  Expect<int>(out, {1, 0});
}

TEST_F(DoubleTest, MultipliesBatchesAndVectors) {
  const Tensor batch = Of<float>({1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2}), vector = Of<float>({1, 10});
  const Tensor out = New(ACL_FLOAT, {2, 2}), wide = New(ACL_FLOAT, {2, 2, 3});
  SG_OK(SG_RUN(Matmul, batch, vector, out, 0));
  Expect<float>(out, {21, 43, 65, 87});
  SG_OK(SG_RUN(Matmul, vector, batch, out, 0));
  Expect<float>(out, {31, 42, 75, 86});
  SG_OK(SG_RUN(Matmul, batch, Of<float>({1, 0, 1, 0, 1, 1}, {2, 3}), wide, 0));
  Expect<float>(wide, {1, 2, 3, 3, 4, 7, 5, 6, 11, 7, 8, 15});
  // In f16, 2048 + 1 is 2048.
  const Tensor dot = New(ACL_FLOAT16, {});
  SG_OK(SG_RUN(Matmul, Of<uint16_t>({0x6800, 0x3C00, 0x3C00}),
               Of<uint16_t>({0x3C00, 0x3C00, 0x3C00}), dot, 0));
  Expect<uint16_t>(dot, {0x6801});
}

TEST_F(DoubleTest, CubeMathTypeLowersF32) {
  const Tensor x = Of<float>({1 + 0x1p-12, 0x1p20}, {2, 1}), one = Of<float>({1});
  const Tensor out = New(ACL_FLOAT, {2});
  const auto expect = [&](int8_t cube_math_type, const std::vector<float>& products) {
    SG_OK(SG_RUN(Matmul, x, one, out, cube_math_type));
    Expect(out, products);
  };
  expect(0, {1 + 0x1p-12, 0x1p20});
  expect(1, {1, 0x1p20});
  expect(2, {1, INFINITY});
  expect(3, {1, 0x1p20});
  const Tensor bf16 = New(ACL_BF16, {1});
  ExpectRefusal(SG_PLAN(Matmul, bf16, bf16, New(ACL_BF16, {}), 2), kInvalid, "cubeMathType");
  Use310p();
  expect(1, {1, 65504});
  ExpectRefusal(SG_PLAN(Matmul, x, one, out, 0), kInvalid, "cubeMathType");
  ExpectRefusal(SG_PLAN(Matmul, x, one, out, 3), kInvalid, "cubeMathType");
}

}  // namespace
}  // namespace stillgraph::test
