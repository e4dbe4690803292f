// What the double's elementwise operators compute, on each chip and when they are contrary.
#include <cfloat>
#include <cmath>
#include <numbers>

#include "tests/fakes/ascend/double_test.h"

namespace stillgraph::test {
namespace {

constexpr int kOdd = (1 << 24) + 1;  // The first integer that f32 lacks.

TEST_F(DoubleTest, AddsScaledAndBroadcastOperands) {
  const Tensor column = Of<float>({10, 20}, {2, 1}), row = Of<float>({1, 2, 3});
  const Tensor out = New(ACL_FLOAT, {2, 3});
  SG_OK(SG_RUN(Add, column, row, ScalarOf(2.0F), out));
  Expect<float>(out, {12, 14, 16, 22, 24, 26});
  SG_OK(SG_RUN(Sub, column, row, ScalarOf(1), out));
  Expect<float>(out, {9, 8, 7, 19, 18, 17});
  const Tensor integers = Of<int>({1});
  ExpectRefusal(SG_PLAN(Add, integers, integers, ScalarOf(1.0F), New(ACL_INT32, {1})), kInvalid,
                "alpha");
}

TEST_F(DoubleTest, IntegersWrapUnlessNarrowAndContrary) {
  const Tensor bytes = Of<int8_t>({100, -128}), byte_out = New(ACL_INT8, {2});
  const Tensor longs = Of<int64_t>({INT64_MAX}), long_out = New(ACL_INT64, {1});
  SG_OK(SG_RUN(Add, bytes, bytes, ScalarOf(1), byte_out));
  Expect<int8_t>(byte_out, {200 - 256, 0});
  SG_OK(SG_RUN(Abs, bytes, byte_out));
  Expect<int8_t>(byte_out, {100, -128});
  UseContrary();
  SG_OK(SG_RUN(Add, bytes, bytes, ScalarOf(1), byte_out));
  Expect<int8_t>(byte_out, {127, -128});
  SG_OK(SG_RUN(Mul, longs, longs, long_out));
  Expect<int64_t>(long_out, {1});
}

TEST_F(DoubleTest, OnlyFloorDivisionOfI64IsExact) {
  const Tensor x = Of<int64_t>({kOdd, -7}), y = Of<int64_t>({1, 2}), out = New(ACL_INT64, {2});
  SG_OK(SG_RUN(DivMod, x, y, 2, out));
  Expect<int64_t>(out, {kOdd, -4});
  SG_OK(SG_RUN(DivMod, x, y, 1, out));
  Expect<int64_t>(out, {kOdd - 1, -3});
  const Tensor quotient = New(ACL_DOUBLE, {2}), narrow = New(ACL_INT32, {2});
  SG_OK(SG_RUN(Div, x, y, quotient));
  Expect<double>(quotient, {kOdd - 1, -3.5});
  SG_OK(SG_RUN(DivMod, Of<int>({kOdd, -7}), Of<int>({1, 2}), 2, narrow));
  Expect<int>(narrow, {kOdd - 1, -4});
  SG_OK(SG_RUN(DivMod, Of<double>({kOdd, -7}), Of<double>({1, 2}), 1, quotient));
  Expect<double>(quotient, {kOdd - 1, -3});
}

TEST_F(DoubleTest, EqualityInF64HasATolerance) {
  const Tensor x = Of<double>({1e10, 1e8, 1, INFINITY, NAN, 0});
  const Tensor y = Of<double>({1e10 + 1, 1e8 + 1, INFINITY, INFINITY, NAN, -0.0});
  const Tensor out = New(ACL_BOOL, {6});
  SG_OK(SG_RUN(EqTensor, x, y, out));
  Expect<uint8_t>(out, {1, 0, 1, 0, 0, 1});
  SG_OK(SG_RUN(NeTensor, x, y, out));
  Expect<uint8_t>(out, {0, 1, 0, 1, 1, 0});
  SG_OK(SG_RUN(LeTensor, y, x, out));
  Expect<uint8_t>(out, {0, 0, 0, 1, 0, 1});
}

TEST_F(DoubleTest, UndefinedDivisionsFaultWhenContrary) {
  const Tensor lowest = Of<int64_t>({INT64_MIN}), out = New(ACL_INT64, {1});
  for (const int64_t divisor : {0, -1}) {
    Use({});
    SG_OK(SG_RUN(DivMod, lowest, Of<int64_t>({divisor}), 2, out));
    SG_OK(Synchronize());
    UseContrary();
    SG_OK(SG_RUN(DivMod, lowest, Of<int64_t>({divisor}), 2, out));
    ExpectRefusal(Synchronize(), kFault, "divides");
  }
}

TEST_F(DoubleTest, PowersAndRemaindersGoThroughF32WhenContrary) {
  const Tensor x = Of<int>({kOdd, -3}), y = Of<int>({1, 3}), two = Of<int>({2});
  const Tensor out = New(ACL_INT32, {2});
  SG_OK(SG_RUN(PowTensorTensor, x, y, out));
  Expect<int>(out, {kOdd, -27});
  SG_OK(SG_RUN(FmodTensor, x, two, out));
  Expect<int>(out, {1, -1});
  UseContrary();
  SG_OK(SG_RUN(PowTensorTensor, x, y, out));
  Expect<int>(out, {kOdd - 1, -27});
  SG_OK(SG_RUN(FmodTensor, x, two, out));
  Expect<int>(out, {0, -1});
}

TEST_F(DoubleTest, ExtremesDropNanAndSwapZerosWhenContrary) {
  const Tensor x = Of<float>({NAN, 1, 0, 2}), y = Of<float>({1, NAN, -0.0, 3});
  const Tensor larger = New(ACL_FLOAT, {4}), smaller = New(ACL_FLOAT, {4});
  SG_OK(SG_RUN(Maximum, x, y, larger));
  SG_OK(SG_RUN(Minimum, x, y, smaller));
  Expect<float>(larger, {NAN, NAN, 0, 3});
  Expect<float>(smaller, {NAN, NAN, -0.0, 2});
  UseContrary();
  SG_OK(SG_RUN(Maximum, x, y, larger));
  SG_OK(SG_RUN(Minimum, x, y, smaller));
  Expect<float>(larger, {1, 1, -0.0, 3});
  Expect<float>(smaller, {1, 1, 0, 2});
}

TEST_F(DoubleTest, ComparesAndCombines) {
  const Tensor x = Of<float>({NAN, 0, INFINITY}), y = Of<float>({NAN, -0.0, 1});
  const Tensor out = New(ACL_BOOL, {3});
  const auto expect = [&](int code, const std::vector<uint8_t>& truths) {
    SG_OK(code);
    Expect(out, truths);
  };
  expect(SG_RUN(EqTensor, x, y, out), {0, 1, 0});
  expect(SG_RUN(NeTensor, x, y, out), {1, 0, 1});
  expect(SG_RUN(GtTensor, x, y, out), {0, 0, 1});
  expect(SG_RUN(LeTensor, x, y, out), {0, 1, 0});
  expect(SG_RUN(LogicalNot, x, out), {0, 1, 0});
  expect(SG_RUN(IsInf, x, out), {0, 0, 1});
  expect(SG_RUN(IsFinite, x, out), {0, 1, 0});
  expect(SG_RUN(GtTensor, Of<uint64_t>({UINT64_MAX, 0, 2}), Of<uint64_t>({1}), out), {1, 0, 1});
  const Tensor a = Of<int>({INT32_MAX, 6, 0}), b = Of<int>({-1, 3, 1}), bits = New(ACL_INT32, {3});
  expect(SG_RUN(LogicalAnd, a, b, out), {1, 1, 0});
  expect(SG_RUN(LogicalOr, a, b, out), {1, 1, 1});
  SG_OK(SG_RUN(BitwiseAndTensor, a, b, bits));
  Expect<int>(bits, {INT32_MAX, 2, 0});
  SG_OK(SG_RUN(BitwiseOrTensor, a, b, bits));
  Expect<int>(bits, {-1, 7, 1});
  SG_OK(SG_RUN(BitwiseXorTensor, a, b, bits));
  Expect<int>(bits, {INT32_MIN, 5, 1});
  expect(SG_RUN(GtTensor, a, b, out), {1, 1, 0});
  Use310p();
  expect(SG_RUN(GtTensor, a, b, out), {0, 1, 0});
}

TEST_F(DoubleTest, FunctionsGiveKnownValues) {
  using std::numbers::e, std::numbers::ln2, std::numbers::pi;
  const struct {
    std::string name;
    double x, y;
  } cases[] = {
      {"Sqrt", 9, 3},      {"Exp", 1, e},           {"Expm1", ln2, 1},   {"Log", e, 1},
      {"Log1p", 1, ln2},   {"Log2", 8, 3},          {"Log10", 100, 2},   {"Sin", pi / 6, .5},
      {"Cos", pi / 3, .5}, {"Tan", pi / 4, 1},      {"Asin", 1, pi / 2}, {"Acos", -1, pi},
      {"Atan", 1, pi / 4}, {"Sinh", ln2, .75},      {"Cosh", ln2, 1.25}, {"Tanh", ln2, .6},
      {"Asinh", .75, ln2}, {"Acosh", 1.25, ln2},    {"Atanh", .6, ln2},  {"Erf", -9, -1},
      {"Erfc", -9, 2},     {"Sigmoid", ln2, 2. / 3}};
  const Tensor out = New(ACL_FLOAT, {1});
  for (const auto& [name, x, y] : cases) {
    const auto first = reinterpret_cast<decltype(&aclnnExpGetWorkspaceSize)>(
        SplitSymbol("aclnn" + name + "GetWorkspaceSize"));
    using ConstOut = decltype(&aclnnLog2GetWorkspaceSize);
    const Tensor self = Of<float>({static_cast<float>(x)});
    SG_OK(Launch(name == "Log2" ? reinterpret_cast<ConstOut>(first)(self, out, &asked, &executor)
                                : first(self, out, &asked, &executor),
                 reinterpret_cast<decltype(&aclnnExp)>(SplitSymbol("aclnn" + name))));
    EXPECT_FLOAT_EQ(Read<float>(out.data, 1)[0], y) << name;
  }
  SG_OK(SG_RUN(Atan2, Of<float>({1}), Of<float>({0}), out));
  Expect<float>(out, {pi / 2});
}

TEST_F(DoubleTest, FunctionsAreNoBetterThanPromised) {
  const Tensor out = New(ACL_FLOAT, {1});
  SG_OK(SG_RUN(Sin, Of<float>({2e7}), out));
  EXPECT_GT(std::abs(Read<float>(out.data, 1)[0] - std::sin(2e7)), 0.01);
  UseContrary();
  SG_OK(SG_RUN(Expm1, Of<float>({1e-10}), out));
  Expect<float>(out, {0});
}

TEST_F(DoubleTest, HalvesRoundToNearestEven) {
  const Tensor f16 = New(ACL_FLOAT16, {7}), bf16 = New(ACL_BF16, {3}), back = New(ACL_DOUBLE, {7});
  SG_OK(SG_RUN(Cast, Of<double>({1 + 0x1p-11, 1 + 0x3p-11, 65519, 65520, 0x1p-25, -0x3p-25, NAN}),
               ACL_FLOAT16, f16));
  Expect<uint16_t>(f16, {0x3C00, 0x3C02, 0x7BFF, 0x7C00, 0, 0x8002, 0x7E00});
  SG_OK(SG_RUN(Cast, f16, ACL_DOUBLE, back));
  Expect<double>(back, {1, 1 + 0x1p-9, 65504, INFINITY, 0, -0x1p-23, NAN});
  SG_OK(SG_RUN(Cast, Of<float>({1 + 0x3p-8, -0x1p-133, FLT_MAX}), ACL_BF16, bf16));
  Expect<uint16_t>(bf16, {0x3F82, 0x8001, 0x7F80});
}

TEST_F(DoubleTest, SomeCastsRoundTwice) {
  const Tensor above_tie = Of<double>({1 + 0x1p-11 + 0x1p-40}), f16 = New(ACL_FLOAT16, {1});
  const Tensor f32 = New(ACL_FLOAT, {1}), bf16 = New(ACL_BF16, {1});
  SG_OK(SG_RUN(Cast, above_tie, ACL_FLOAT16, f16));
  Expect<uint16_t>(f16, {0x3C01});
  SG_OK(SG_RUN(Cast, Of<int64_t>({(1LL << 60) + (1LL << 36) + 1}), ACL_FLOAT, f32));
  Expect<float>(f32, {0x1p60 + 0x1p37});
  SG_OK(SG_RUN(Cast, Of<int>({(1 << 30) + (1 << 22) + 1}), ACL_BF16, bf16));
  Expect<uint16_t>(bf16, {(127 + 30) << 7});
  UseContrary();
  SG_OK(SG_RUN(Cast, above_tie, ACL_FLOAT16, f16));
  Expect<uint16_t>(f16, {0x3C00});
}

TEST_F(DoubleTest, CastsAreWrongOutsideTheirRanges) {
  using testing::ElementsAre, testing::Ne, testing::AllOf;
  const Tensor i32 = New(ACL_INT32, {3}), i8 = New(ACL_INT8, {3}), u8 = New(ACL_UINT8, {2});
  SG_OK(SG_RUN(Cast, Of<float>({NAN, -2.9, 0x1p32}), ACL_INT32, i32));
  EXPECT_THAT(Read<int>(i32.data, 3), ElementsAre(0, -2, AllOf(Ne(0), Ne(INT32_MAX))));
  SG_OK(SG_RUN(Cast, Of<int>({1919, 1920, -2048}), ACL_INT8, i8));
  EXPECT_THAT(Read<int8_t>(i8.data, 3), ElementsAre(127, Ne(-128), Ne(0)));
  SG_OK(SG_RUN(Cast, Of<double>({255.5, -0.5}), ACL_UINT8, u8));
  EXPECT_THAT(Read<uint8_t>(u8.data, 2), ElementsAre(255, Ne(0)));
  const Tensor wide = Of<int64_t>({-1, 1LL << 32, 7}), f32 = New(ACL_FLOAT, {3});
  SG_OK(SG_RUN(Cast, wide, ACL_INT32, i32));
  Expect<int>(i32, {-1, 0, 7});
  UseContrary();
  SG_OK(SG_RUN(Cast, wide, ACL_INT32, i32));
  EXPECT_THAT(Read<int>(i32.data, 3), ElementsAre(-1, Ne(0), 7));
  Use310p();
  SG_OK(SG_RUN(Cast, wide, ACL_FLOAT, f32));
  Expect<float>(f32, {-1, 0x1p31, 7});
}

TEST_F(DoubleTest, A310pSaturatesResultsButMovesBits) {
  Use310p();
  const Tensor x = Of<float>({INFINITY, NAN, -FLT_MAX}), out = New(ACL_FLOAT, {3});
  const Tensor f16 = New(ACL_FLOAT16, {3});
  SG_OK(SG_RUN(Mul, x, Of<float>({2}), out));
  Expect<float>(out, {FLT_MAX, 0, -FLT_MAX});
  SG_OK(SG_RUN(InplaceCopy, f16, x));
  Expect<uint16_t>(f16, {0x7BFF, 0, 0xFBFF});
  SG_OK(SG_RUN(InplaceCopy, out, x));
  Expect<float>(out, {INFINITY, NAN, -FLT_MAX});
  SG_OK(SG_RUN(SWhere, Of<uint8_t>({1, 1, 0}), x, Of<float>({5}), out));
  Expect<float>(out, {INFINITY, NAN, 5});
  SG_OK(SG_RUN(IndexSelect, x, 0, Of<int>({1, 0, 0}), out));
  Expect<float>(out, {NAN, INFINITY, INFINITY});
}

}  // namespace
}  // namespace stillgraph::test
