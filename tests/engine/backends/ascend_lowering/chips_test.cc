// What differs from chip to chip: each departure is refused by name, or is the documented one.
#include <algorithm>

#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/tests/engine/backends/ascend_lowering/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Chips = OnChip;

TEST_F(Chips, A310PRunsTheImageReductions) {
  for (const bool contrary : {false, true}) {
    Become({.soc = k310P, .contrary = contrary}, {.saturate_floats = true});
    const Op op = [](In x) {
      Out out = MinMaxLoc(Slice(x[0], {.axis = 2, .end = 1}));
      out.insert(out.end(), {ChannelSum(x[0]), ChannelAbsSum(x[0]), ChannelSqrSum(x[0])});
      using enum ImageReduceKind;
      for (const ImageDim dim : {ImageDim::kHeight, ImageDim::kWidth}) {
        for (const ImageReduceKind kind : {kSum, kMean, kMax, kMin})
          out.push_back(ImageReduce(x[0], {dim, kind}));
      }
      return out;
    };
    for (const DType dtype : {kU8, kU16, kF16, kF32}) {
      for (const Sizes& sizes : {Sizes{1, 1, 1}, {7, 5, 4}, {240, 321, 3}}) {
        const Tensor image = IsFloat(dtype) ? Small(dtype, sizes) : Any(dtype, sizes);
        EXPECT_TRUE(Agrees(op, {image})) << image.type().ToString();
        EXPECT_TRUE(Agrees(op, {Scrambled(image, random_)})) << image.type().ToString();
      }
    }
  }
}

TEST_F(Chips, A310PRefusesFloatArithmeticByDefault) {
  Become({.soc = k310P});
  const std::vector<Op> ops = {
      OP(x[0] + x[0]),         OP(x[0] / 2),
      OP(Exp(x[0])),           OP(Floor(x[0])),
      OP(Sum(x[0])),           OP(Prod(x[0])),
      OP(Softmax(x[0])),       OP(Var(x[0])),
      OP(CumulativeSum(x[0])), OP(Scatter(x[0], T("i64 [0, 0]"), x[0], {0, ScatterMode::kAdd}))};
  for (const DType dtype : {kF16, kF32, kF64}) {
    for (const Op& op : ops) {
      const absl::Status status = Run(op, {Small(dtype, {2})}).status();
      EXPECT_TRUE(absl::IsUnimplemented(status)) << status;
      EXPECT_TRUE(Fails(status, "its arithmetic has no infinities or NaN"));
      EXPECT_TRUE(Fails(status, "saturate_floats"));
    }
  }
  EXPECT_TRUE(Fails(Run(OP(MatMul(x[0], x[0])), {Small(kF16, {2, 2})}), "saturate_floats"));
}

TEST_F(Chips, A310PComparesAndCastsAnyFloatsExactlyByDefault) {
  const Op op = [](In x) {
    const Value &a = x[0], &b = x[1];
    Out out = {a == b,         a != b,        Less(a, b), a <= b,         Greater(a, b), a >= 0,
               Minimum(a, b),  Maximum(a, b), Relu(a),    Clip(a, -1, 1), Abs(a),        -a,
               CopySign(a, b), Max(a),        Sort(a)};
    for (const DType to : {kBool, kU8, kI32, kI64, kU64, kF16, kF32, kF64})
      out.push_back(Cast(a, to));
    return out;
  };
  for (const bool contrary : {false, true}) {
    Become({.soc = k310P, .contrary = contrary});
    for (const DType dtype : {kF16, kF32, kF64}) {
      EXPECT_TRUE(Agrees(op, {Any(dtype, {3000}), Any(dtype, {3000})})) << absl::StrCat(dtype);
      const Tensor edges = T(absl::StrCat(dtype, " [0, -0.0, nan, inf, -inf, 1, -65504]"));
      EXPECT_TRUE(Agrees(
          op, {Repeated(edges, 49),
               Must(internal::TensorFrom(
                   [&](int64_t i) { return internal::ScalarAt(edges, i / 7); }, dtype, {49}))}))
          << absl::StrCat(dtype);
    }
    // Either side of where each narrower float overflows.
    for (const char* text :
         {"f32 [65519.996, 65520, -65520]", "f64 [65519.99999999999, 65520, -65520]",
          "i32 [65519, 65520, -65520]", "i64 [65519, 9000000000000, -65520]"}) {
      EXPECT_TRUE(AllSame(Run(OP(Cast(x[0], kF16)), {T(text)}), {T("f16 [65504, inf, -inf]")}));
    }
    EXPECT_TRUE(AllSame(
        Run(OP(Cast(x[0], kF32)), {T("f64 [3.4028235677973362e38, -3.4028235677973366e38]")}),
        {T("f32 [3.4028235e38, -inf]")}));
  }
}

TEST_F(Chips, A310PSaturatesWhatItComputesOnRequestAndKeepsWhatItMoves) {
  Become({.soc = k310P}, {.saturate_floats = true});
  EXPECT_TRUE(AllSame(Run(OP(x[0] / x[1]), {T("f32 [1, -1, 0]"), T("f32 [0, 0, 0]")}),
                      {T("f32 [3.4028235e38, -3.4028235e38, 0]")}));
  const Tensor odd = T("f32 [inf, nan, -inf, 1]");
  EXPECT_TRUE(AllSame(Run(OP(Out{Sort(x[0]), Max(x[0]), ArgMin(x[0]), IsInf(x[0])}), {odd}),
                      {T("f32 [-inf, 1, inf, nan]"), T("f32 nan"), T("i64 1"),
                       T("bool [true, false, true, false]")}));
}

TEST_F(Chips, A310PRefusesEveryNodeWithBf16) {
  const Op op = OP(Out{Cast(x[0], kBF16), x[0] + 1, Transpose(x[1]), Cast(x[1], kF32)});
  const std::vector<Tensor> inputs = {T("f32 [1]"), T("bf16 [[1, 2]]")};
  Become({.soc = k310P}, {.saturate_floats = true});
  const absl::Status status = Run(op, inputs).status();
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_TRUE(Fails(status,
                    "Cast: the Ascend 310P cannot run this in bf16: it has no bf16; x is f32[1] "
                    "(node \"y0\")\n"));
  EXPECT_TRUE(Fails(status, "(node \"y2\")\n"));
  EXPECT_TRUE(Fails(status, "(node \"y3\")"));
  EXPECT_FALSE(Fails(status, "y1"));
  for (const char* soc : {k910B, kA3}) {
    Become({.soc = soc});
    EXPECT_TRUE(Agrees(op, inputs));
  }
}

TEST_F(Chips, A310PMultipliesF32MatricesInF16OnlyOnRequest) {
  // 2049 needs 12 bits, one more than f16 or HF32 has.
  const std::vector<Tensor> inputs = {T("f32 [[2049, 0]]"), T("f32 [[1], [1]]")};
  const Op product = OP(MatMul(x[0], x[1]));
  Become({.soc = k310P});
  EXPECT_TRUE(
      Fails(Run(product, inputs),
            "MatMul: the Ascend 310P cannot run this in f32: it multiplies matrices only in "
            "f16; cast to that, or allow it with the option f32_matmul_in_f16"));
  Become({.soc = k310P}, {.f32_matmul_in_f16 = true});
  EXPECT_TRUE(AllSame(Run(product, inputs), {T("f32 [[2048]]")}));
  Become({.soc = k910B}, {.f32_matmul_in_f16 = true});
  EXPECT_TRUE(AllSame(Run(product, inputs), {T("f32 [[2049]]")}));
}

TEST_F(Chips, AProductOfHalvesIsOneCallOnAnyChip) {
  const Tensor weights = Small(kF16, {30, 9});
  const Op fed = OP(MatMul(x[0], x[1]));
  const Op constant = OP(MatMul(x[0], weights));
  for (const char* soc : {k910B, k310P}) {
    Become({.soc = soc}, {.saturate_floats = true});
    const std::vector<Tensor> inputs = {Small(kF16, {2, 4, 3}), Small(kF16, {3})};
    EXPECT_TRUE(Agrees(fed, inputs));
    EXPECT_EQ(std::ranges::count(AscendDouble().Calls(), "aclnnMatmul"), 1);
    EXPECT_EQ(std::ranges::count(AscendDouble().Calls(), "aclnnCast"), 0);
    EXPECT_TRUE(Agrees(constant, {Repeated(T("f16 [0.25, -0.5, 0.125]"), 30)}));
  }
  // Here the f32 result is wanted too, or an operand is no f16.
  const Op both = [](In x) {
    const Value product = MatMul(Cast(x[0], kF32), Cast(x[0], kF32));
    return Out{product, Cast(product, kF16)};
  };
  const Op finer = OP(Cast(MatMul(Cast(x[0], kF32), T("f32 [2049, -2048]")), kF16));
  const std::vector<Tensor> square = {T("f16 [[47, 47], [3, 2]]")};
  for (const Op& op : {both, finer}) {
    Become({.soc = k310P});
    EXPECT_TRUE(Fails(Run(op, square), "multiplies matrices only in f16"));
    Become({.soc = k910B});
    EXPECT_TRUE(Agrees(op, square));
  }
}

}  // namespace
}  // namespace stillgraph::test
