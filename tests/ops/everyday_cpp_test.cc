// What a C++ programmer writes without looking it up.
#include <sstream>

#include "absl/strings/str_cat.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

AssertionResult Is(const Value& value, std::string_view expected) {
  return Same(Must(Eval(value, Device::Cpu())), T(expected));
}

TEST(EverydayCpp, TensorsAndTypesPrint) {
  const TensorType type{kF16, {Dim("n") + 1, 3}};
  std::ostringstream out;
  out << T("i8 [1, 2]") << ' ' << type << ' ' << type.dtype << ' ' << type.shape << ' '
      << type.shape[0] << ' ' << Tensor();
  EXPECT_EQ(out.str(), "i8[2] [1, 2] f16[n+1,3] f16 [n+1,3] n+1 null");
}

TEST(EverydayCpp, TensorsComeFromVectors) {
  const std::vector<int16_t> numbers = {1, 2, 3, 4};
  EXPECT_TRUE(Same(Tensor::Of(numbers), T("i16 [1, 2, 3, 4]")));
  EXPECT_TRUE(Same(Tensor::Of<int16_t>(numbers), T("i16 [1, 2, 3, 4]")));
  EXPECT_TRUE(Same(Must(Tensor::Of({2, 2}, numbers)), T("i16 [[1, 2], [3, 4]]")));
  EXPECT_TRUE(Same(Tensor::Of(std::vector<float>()), T("f32[0]")));
  EXPECT_TRUE(Same(Tensor::Of(std::vector{true, false}), T("bool [true, false]")));
  EXPECT_TRUE(Fails(Tensor::Of({3}, numbers), "i16[3] takes 3 values, not 4"));
}

TEST(EverydayCpp, OperatorsMeanWhatTheyDoForNumbers) {
  Builder b;
  const Value first = b.Constant(T("i32 [3, 12]"));
  EXPECT_TRUE(Is(first << 2, "i32 [12, 48]"));
  EXPECT_TRUE(Is(96 >> first, "i32 [12, 0]"));
  EXPECT_TRUE(Is(!(first > 5), "bool [true, false]"));
  Value x = first;
  EXPECT_TRUE(Is(x += first, "i32 [6, 24]"));
  EXPECT_TRUE(Is(x -= 1, "i32 [5, 23]"));
  EXPECT_TRUE(Is(x *= 3, "i32 [15, 69]"));
  EXPECT_TRUE(Is(x %= 16, "i32 [15, 5]"));
  EXPECT_TRUE(Is(x &= 6, "i32 [6, 4]"));
  EXPECT_TRUE(Is(x |= 3, "i32 [7, 7]"));
  EXPECT_TRUE(Is(x ^= first, "i32 [4, 11]"));
  EXPECT_TRUE(Is(x <<= 2, "i32 [16, 44]"));
  EXPECT_TRUE(Is(x >>= 3, "i32 [2, 5]"));
  x = Cast(x, kF32);
  EXPECT_TRUE(Is(x /= 2, "f32 [1, 2.5]"));
  EXPECT_TRUE(Is(first, "i32 [3, 12]"));
}

TEST(EverydayCpp, ASubscriptTakesFromTheFirstAxis) {
  Builder b;
  const Value table = b.Constant(T("f32 [[1, 2], [3, 4], [5, 6]]"));
  EXPECT_TRUE(Is(table[1], "f32 [3, 4]"));
  EXPECT_TRUE(Is(table[-1][0], "f32 5"));
  EXPECT_TRUE(Is(table[b.Constant(T("i64 [2, 0]"))], "f32 [[5, 6], [1, 2]]"));
}

TEST(EverydayCpp, ErrorsHaveTheCallersLine) {
  Builder b;
  Value x = b.Constant(T("u8 [1, 2]"));
  const int line = __LINE__;
  EXPECT_FALSE(x[2].ok());
  x += 300;
  EXPECT_TRUE(Fails(b.status(), absl::StrCat("everyday_cpp_test.cc:", line + 1, ": Gather")));
  EXPECT_TRUE(Fails(b.status(), absl::StrCat("everyday_cpp_test.cc:", line + 2, ": Add")));
}

TEST(EverydayCpp, OptionsNeedNoOptionalOperandBeforeThem) {
  Builder b;
  const Value x = b.Constant(T("f32 [[[1, 2, 3, 4]]]")), ones = b.Constant(T("f32 [[[1, 1]]]"));
  EXPECT_TRUE(Is(Conv(x, ones, {.stride = {2}}), "f32 [[[3, 7]]]"));
  EXPECT_TRUE(Is(IntegerConv(Cast(x, kU8), Cast(ones, kI8), {.stride = {2}}), "i32 [[[3, 7]]]"));
  EXPECT_TRUE(Is(ConvTranspose(x, ones, {.stride = {2}}), "f32 [[[1, 1, 2, 2, 3, 3, 4, 4]]]"));
  const Value pair = b.Constant(T("f32 [[-2], [2]]"));
  EXPECT_TRUE(Is(LayerNorm(pair, {.axis = 0, .epsilon = 12}), "f32 [[-0.5], [0.5]]"));
  EXPECT_TRUE(Is(RmsNorm(pair, {.epsilon = 12}), "f32 [[-0.5], [0.5]]"));
  EXPECT_TRUE(Is(Attention(pair * 0, pair, pair, {.causal = true}), "f32 [[-2], [0]]"));
}

TEST(EverydayCpp, AMisspeltResultTellsItsNameWhereverItIsUsed) {
  const Tensor lost = NamedTensors{{"scores", T("f32 [1]")}}["score"];
  constexpr std::string_view kWords = R"(no tensor is named "score"; did you mean "scores"?)";
  EXPECT_TRUE(lost.is_null());
  EXPECT_EQ(lost.ToString(), absl::StrCat("null: ", kWords));
  EXPECT_TRUE(Fails(lost.ToVector<float>(), kWords));
  EXPECT_TRUE(Fails(lost.Copy(), kWords));
  EXPECT_TRUE(Fails(lost.Slice(0, 0, 1), kWords));
  EXPECT_TRUE(Fails(T("f32 [1]").CopyTo(lost), kWords));

  Builder b;
  b.Fetch("y", -b.Placeholder("x", kF32, {1}, T("f32 [7]")));
  const Graph graph = Must(b.Build());
  EXPECT_TRUE(Fails(Executor(Device::Cpu()).Run(graph, {{"x", lost}}), kWords));
  Context context(Must(Compile(graph, Device::Cpu())));
  Tensor y;
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(Fails(context.Run({lost}, {&y, 1}), kWords));
    ASSERT_EQ(context.Run({Tensor()}, {&y, 1}), absl::OkStatus());
    EXPECT_TRUE(Same(y, T("f32 [-7]")));
  }
  b.Constant(lost);
  EXPECT_TRUE(Fails(b.status(), kWords));
}

TEST(EverydayCpp, AMisspeltResultPassesNeitherForADefaultNorForAnOutput) {
  const Tensor misspelt = NamedTensors{{"score", T("f32 1")}}["scor"];
  Builder bad;
  bad.Placeholder("x", DType::kF32, {}, misspelt);
  EXPECT_TRUE(Fails(bad.status(), "no tensor is named \"scor\""));

  Builder b;
  b.Fetch("y", b.Placeholder("x", DType::kF32, {}) + 1);
  Tensor output = misspelt;
  EXPECT_TRUE(
      Fails(Context(Must(Compile(Must(b.Build()), Device::Cpu()))).Run({T("f32 1")}, {&output, 1}),
            "output \"y\": got the null tensor: no tensor is named \"scor\""));
}

}  // namespace
}  // namespace stillgraph::test
