#include "stillgraph/engine/compiler/plan/plan.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/runtime/internal/compilation.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

using internal::Plan;
using internal::Region;
using internal::RowLoop;

Plan PlanOf(const Builder& builder) {
  const auto compilation =
      Must(internal::Compilation::Make(Must(builder.Build()), Device::Cpu(), {}));
  return MakePlan(compilation->phases[0].program, Device::Cpu().backend().target());
}

// How many instructions other than loads the plan's only step has.
int64_t Computed(const Plan& plan) {
  EXPECT_EQ(plan.steps.size(), 1);
  const Region& region = std::get<Region>(std::get<internal::FusionGroup>(plan.steps[0]));
  return region.body.size() - region.loads.size();
}

TEST(Plan, AChainAndItsReductionsAreOnePassWithNoArena) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"n", 3});
  const Value y = Abs(x * T("i32 [1, 2, 3]") - 7);
  b.Fetch("y", y);
  b.Fetch("sum", Sum(y, {.axes = {0}, .keepdims = true}));
  b.Fetch("max", Max(Where(y > 5, y, 0), {.axes = {0}}));
  const Plan plan = PlanOf(b);
  EXPECT_EQ(plan.steps.size(), 1);
  EXPECT_TRUE(plan.slots.empty());
}

TEST(Plan, ATransposeOfMapsIsOnePass) {
  Builder b;
  const Value image = b.Placeholder("image", kU8, {"h", "w", 3});
  b.Fetch("planes", Transpose(Cast(image, kF32) / 255 - T("f32 [0.4, 0.5, 0.6]"), {2, 0, 1}));
  EXPECT_EQ(Computed(PlanOf(b)), 3);
}

TEST(Plan, ButAMuchNarrowerResultIsTransposedAfterwards) {
  Builder b;
  b.Fetch("mask", Transpose(b.Placeholder("x", kF32, {"h", "w"}) > 0));
  EXPECT_EQ(PlanOf(b).steps.size(), 2);
}

TEST(Plan, AReshapedViewIsCopiedOnce) {
  Builder b;
  b.Fetch("tiled", Tile(b.Placeholder("x", kF32, {"n", 5}), {2, 3}));
  const Plan plan = PlanOf(b);
  EXPECT_EQ(Computed(plan), 0);
  EXPECT_TRUE(plan.slots.empty());
}

TEST(Plan, OneKnownIndexIsAView) {
  Builder b;
  const Value pixels = b.Placeholder("pixels", kU8, {"n", 3});
  b.Fetch("y", Gather(pixels, 0, {.axis = 1}) + Gather(pixels, -1, {.axis = 1}));
  EXPECT_EQ(Computed(PlanOf(b)), 1);
}

TEST(Plan, APadOfTwoAxesCopiesItsInputOnce) {
  Builder b;
  b.Fetch("padded", Pad(b.Placeholder("x", kF32, {"n", 50}), {{1, 2}, {1, 2}}));
  EXPECT_TRUE(PlanOf(b).slots.empty());
}

TEST(Plan, AWideningCastIsRepeatedAndNotStored) {
  Builder b;
  const Value wide = Cast(b.Placeholder("x", kU8, {1000, 1000}), kF32);
  b.Fetch("y", wide - Max(wide));
  const Plan plan = PlanOf(b);
  EXPECT_FALSE(plan.slots.empty());
  for (const Dim& bytes : plan.slots) EXPECT_LT(bytes.size(), 1000);
}

TEST(Plan, IntegerArithmeticOnBroadcastsIsRepeatedAndNotStored) {
  Builder b;
  const Value table = b.Placeholder("x", kI32, {1000, 1}) * b.Placeholder("y", kI32, {1000}) + 1;
  b.Fetch("z", table - Max(table));
  const Plan plan = PlanOf(b);
  EXPECT_FALSE(plan.slots.empty());
  for (const Dim& bytes : plan.slots) EXPECT_LT(bytes.size(), 1000);
}

TEST(Plan, ACheapMapIsComputedAgainForEachSlice) {
  Builder b;
  const Value doubled = b.Placeholder("x", kF32, {100, 100}) * 2;
  b.Fetch("y", Slice(doubled, {.begin = 1}) - Slice(doubled, {.end = -1}));
  EXPECT_EQ(Computed(PlanOf(b)), 3);
}

TEST(Plan, ACostlyMapIsNotComputedAgainForEachSlice) {
  Builder b;
  const Value powers = Exp(b.Placeholder("x", kF32, {100, 100}));
  b.Fetch("y", Slice(powers, {.begin = 1}) - Slice(powers, {.end = -1}));
  EXPECT_EQ(PlanOf(b).steps.size(), 2);
}

TEST(Plan, EinsumKeepsItsIntermediateProductsSmall) {
  // The equation, the shapes, and the elements of the first product in the best order.
  const std::tuple<std::string, std::vector<Shape>, int64_t> cases[] = {
      {"ij,kl,jk->il", {{50, 50}, {50, 50}, {50, 50}}, 50 * 50},
      {"ij,jk,kl->il", {{900, 80}, {80, 700}, {700, 2}}, 80 * 2},
      {"ij,jk,kl->il", {{200, 100}, {100, 2}, {2, 100}}, 200 * 2},
  };
  for (const auto& [equation, shapes, elements] : cases) {
    Builder b;
    const Value x = b.Placeholder("x", kF32, shapes[0]), y = b.Placeholder("y", kF32, shapes[1]),
                z = b.Placeholder("z", kF32, shapes[2]);
    b.Fetch("product", Einsum(equation, {x, y, z}));
    const auto compilation = Must(internal::Compilation::Make(Must(b.Build()), Device::Cpu(), {}));
    std::vector<int64_t> products;
    for (const internal::Primitive& primitive : compilation->phases[0].program.primitives) {
      if (primitive.As<internal::prim::MatMul>())
        products.push_back(*internal::ElementCount(primitive.type.shape).size());
    }
    ASSERT_EQ(products.size(), 2);
    EXPECT_EQ(products[0], elements) << equation;
  }
}

TEST(Plan, ALongChainReusesItsSlots) {
  Builder b;
  Value x = b.Placeholder("x", kI32, {"n"});
  for (int i = 0; i < 50; ++i) x = x - Max(x);
  b.Fetch("y", x);
  EXPECT_LE(PlanOf(b).slots.size(), 4);
}

TEST(Plan, NodesThatNoFetchNeedsAreLeftOut) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  b.Name("unused", Bucketize(x, T("f32 [1]")));
  b.Fetch("y", x + 1);
  EXPECT_EQ(PlanOf(b).steps.size(), 1);
}

TEST(Plan, EqualExpressionsAreComputedOnce) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  b.Fetch("y", Exp(x * 2) + Exp(x * 2) + Exp(x * 3));
  EXPECT_EQ(Computed(PlanOf(b)), 6);
}

TEST(Plan, ConstantsOfAnySizeAreFoldedUnlessTheyGrow) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {100000, 2});
  const Value constant = b.Constant(Repeated(T("f32 [[1, 2]]"), 100000));
  b.Fetch("y", x * (Sqrt(constant) - Mean(constant)));
  EXPECT_EQ(Computed(PlanOf(b)), 1);
  b.Fetch("z", x + BroadcastTo(T("f32 [1, 2]") * b.Constant(1), {100000, 2}) * 3);
  EXPECT_EQ(Computed(PlanOf(b)), 3);
}

// Such as "matmul+2 [softmax pass]": an epilogue's length follows its call, and loops are
// bracketed.
std::string OutlineOf(const Builder& builder) {
  const auto compilation =
      Must(internal::Compilation::Make(Must(builder.Build()), Device::Cpu(), {}));
  const internal::Program& program = compilation->phases[0].program;
  std::string outline;
  const auto add = [&](const internal::FusionGroup& group) {
    const auto* call = std::get_if<internal::KernelCall>(&group);
    if (call == nullptr && std::get<Region>(group).only_packs) return;
    if (!outline.empty() && !outline.ends_with('[')) outline += ' ';
    outline += call ? program[call->id].name() : "pass";
    if (call && !call->epilogue.body.empty())
      outline += "+" + std::to_string(program[call->id].epilogue.instructions.size());
  };
  for (const auto& step : MakePlan(program, Device::Cpu().backend().target()).steps) {
    if (const auto* loop = std::get_if<RowLoop>(&step)) {
      outline += outline.empty() ? "[" : " [";
      std::ranges::for_each(loop->groups, add);
      outline += ']';
    } else {
      add(std::get<internal::FusionGroup>(step));
    }
  }
  return outline;
}

TEST(Plan, AResidualBlockIsItsConvolutionsAndALastTranspose) {
  Builder b;
  Random random(1);
  const auto numbers = [&](const Sizes& sizes) { return SmallNumbers(kF32, sizes, random); };
  const Value stem = Relu(
      Conv(b.Placeholder("x", kF32, {"n", 3, "h", "w"}), numbers({32, 3, 1, 1}), numbers({32})));
  const Value inner =
      Conv(stem, numbers({32, 32, 3, 3}), std::nullopt, {.before = {1}, .after = {1}});
  b.Fetch("y", Relu(BatchNorm(inner, numbers({32}), numbers({32}), numbers({32}), numbers({32})) +
                    stem));
  EXPECT_EQ(OutlineOf(b), "conv+2 conv+6 pass");
}

TEST(Plan, LayerNormIsFoundHoweverItIsWritten) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n", 64});
  const Value centred = x - Mean(x, {.axes = {1}, .keepdims = true});
  const Value variance = Mean(Pow(centred, 2), {.axes = {1}, .keepdims = true});
  b.Fetch("y", LayerNorm(centred / Sqrt(variance + 1e-5) * 3 + 1));
  EXPECT_EQ(OutlineOf(b), "[layer_norm_f32+2 layer_norm]");
}

TEST(Plan, LayerNormIsFoundOnRowsOfASymbolicLength) {
  Builder b;
  b.Fetch("y", LayerNorm(b.Placeholder("x", kF32, {"n", "length"})));
  EXPECT_EQ(OutlineOf(b), "layer_norm");
}

TEST(Plan, RmsNormAndLogSoftmaxAreKernelsOnlyAlongTheLastAxisOfF32) {
  const auto outline = [](DType dtype, int64_t axis) {
    Builder b;
    const Value x = b.Placeholder("x", dtype, {"n", 64});
    b.Fetch("y", LogSoftmax(RmsNorm(x, 2, {.axis = axis}), {.axis = axis}));
    return OutlineOf(b);
  };
  EXPECT_EQ(outline(kF32, -1), "[rms_norm+1 log_softmax]");
  EXPECT_EQ(outline(kF32, 0).find('_'), std::string::npos);
  EXPECT_EQ(outline(kF64, -1).find('_'), std::string::npos);
}

TEST(Plan, ShortRowsAndOneLongRowAreLeftToRegions) {
  const auto is_kernel = [](const Shape& shape) {
    Builder b;
    b.Fetch("y", RmsNorm(b.Placeholder("x", kF32, shape)));
    return OutlineOf(b) == "rms_norm";
  };
  EXPECT_FALSE(is_kernel({"n", 15}));
  EXPECT_TRUE(is_kernel({"n", 16}));
  EXPECT_FALSE(is_kernel({1, 1, 1 << 17}));
  EXPECT_TRUE(is_kernel({1, (1 << 17) - 1}));
  EXPECT_TRUE(is_kernel({"n", 200000}));
  EXPECT_TRUE(is_kernel({1, "length"}));
}

TEST(Plan, ConvTransposeNeverInsertsZeros) {
  const auto outline = [](DType dtype, const Shape& x, const Shape& weights, int64_t stride) {
    Builder b;
    b.Fetch("y",
            ConvTranspose(b.Placeholder("x", dtype, x), b.Placeholder("w", dtype, weights),
                          std::nullopt, {.stride = std::vector<int64_t>(x.size() - 2, stride)}));
    return OutlineOf(b);
  };
  EXPECT_NE(outline(kF32, {1, 8, 64, 64}, {8, 8, 15, 15}, 2).find("conv_transpose"),
            std::string::npos);
  EXPECT_NE(outline(kF32, {1, 64, 100}, {64, 1, 4096}, 128).find("conv_transpose"),
            std::string::npos);
  EXPECT_NE(outline(kF32, {1, 8, 16, 16, 16}, {8, 8, 7, 7, 7}, 1).find("conv_transpose"),
            std::string::npos);
  // These have no kernel, so their products are added up afterwards.
  EXPECT_NE(outline(kF64, {1, 8, 64, 64}, {8, 8, 15, 15}, 2).find("scatter"), std::string::npos);
  EXPECT_NE(outline(kF32, {1, 8, 64, 64}, {8, "filters", 15, 15}, 2).find("scatter"),
            std::string::npos);
}

TEST(Plan, AChainOfFiltersRunsInStripsAndFillsNoMemory) {
  Builder b;
  const Value smooth = GaussianBlur(Grey(b.Placeholder("x", kU8, {"h", "w", 3})), {.size = {5}});
  b.Fetch("y", Erode(Dilate(Abs(Sobel(MedianBlur(smooth, 3), {.dx = 1})) > 90)));
  const Plan plan = PlanOf(b);
  ASSERT_EQ(plan.steps.size(), 1);
  EXPECT_EQ(std::get<RowLoop>(plan.steps[0]).strips->halo, 4 + 2 + 2 + 2 + 2);
  EXPECT_TRUE(plan.slots.empty());
}

TEST(Plan, NoStripWaitsForRowsThatAreFarAway) {
  Builder b;
  const Value x = Sqrt(b.Placeholder("x", kF32, {"h", 500}));
  b.Fetch("y", BoxBlur(x, {3}) + Flip(x));
  const std::string outline = OutlineOf(b);
  EXPECT_TRUE(outline.starts_with("pass [") && outline.ends_with("]")) << outline;
}

TEST(Plan, SoftmaxIsFoundAsExportersWriteIt) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n", 64});
  const Value weights = Exp(x - Max(x, {.axes = {1}, .keepdims = true}));
  b.Fetch("y", weights / Sum(weights, {.axes = {1}, .keepdims = true}));
  EXPECT_EQ(OutlineOf(b), "softmax");
}

TEST(Plan, GeluIsFoundInAnyOrderOfItsFactors) {
  const auto outline = [](const auto& activate) {
    Builder b;
    const Value x = b.Placeholder("x", kF32, {"n", 64});
    b.Fetch("y", activate(MatMul(x, b.Placeholder("weights", kF32, {64, 64}))));
    return OutlineOf(b);
  };
  constexpr double kRoot = 1.4142135623730951;
  EXPECT_EQ(outline([](const Value& x) { return x * (Erf(x / kRoot) + 1) * 0.5; }), "matmul+1");
  EXPECT_EQ(outline([](const Value& x) { return 0.5 * x * (1 + Erf(1 / kRoot * x)); }), "matmul+1");
  EXPECT_EQ(outline([](const Value& x) { return x * (0.5 * (1 + Erf(x / kRoot))); }), "matmul+1");
  EXPECT_EQ(outline([](const Value& x) { return x * (Erf(x / 1.41) + 1) * 0.5; }), "matmul+5");
  EXPECT_EQ(outline([](const Value& x) { return x * (Erf(x / kRoot) + 2) * 0.5; }), "matmul+5");
  EXPECT_EQ(outline([](const Value& x) { return x * (Erf(x / kRoot) + 1) * 0.3; }), "matmul+5");
  EXPECT_EQ(outline([](const Value& x) { return -x * (Erf(x / kRoot) + 1) * 0.5; }), "matmul+6");
}

TEST(Plan, AttentionIsOneLoopAndItsHeadsAreNotCopied) {
  Builder b;
  Random random(1);
  const Value x = b.Placeholder("x", kF32, {"n", "length", 384});
  const auto dense = [&](const Value& input) {
    return MatMul(input, SmallNumbers(kF32, {384, 384}, random)) + 1;
  };
  const auto swapped = [](const Value& input) { return Transpose(input, {0, 2, 1, 3}); };
  const auto heads = [&] { return swapped(Reshape(dense(x), {"n", "length", 12, 32})); };
  b.Fetch("y", dense(Reshape(swapped(Attention(heads(), heads(), heads())), x.shape())));
  EXPECT_EQ(OutlineOf(b), "matmul+1 matmul+1 matmul+1 [matmul+1 softmax matmul] matmul+1");
}

TEST(Plan, MaskedAttentionIsStillOneLoop) {
  for (const DType dtype : {kBool, kF32}) {
    Builder b;
    const Value x = b.Placeholder("x", kF32, {"n", 12, "length", 32});
    b.Fetch("y", Attention(x, x, x, b.Placeholder("mask", dtype, {"n", 1, "length", "length"})));
    EXPECT_TRUE(OutlineOf(b).ends_with(" [matmul+2 softmax matmul+1]")) << OutlineOf(b);
  }
}

TEST(Plan, WeightsOfSixteenBitsAreNotWidened) {
  Builder b;
  Random random(1);
  const Value weights = Transpose(b.Constant(SmallNumbers(kBF16, {70, 30}, random)));
  b.Fetch("y", MatMul(b.Placeholder("x", kBF16, {"n", 2, 30}), weights));
  const auto compilation = Must(internal::Compilation::Make(Must(b.Build()), Device::Cpu(), {}));
  std::vector<DType> constants;
  for (const internal::Primitive& primitive : compilation->phases[0].program.primitives) {
    if (primitive.As<internal::prim::Constant>()) constants.push_back(primitive.type.dtype);
  }
  EXPECT_EQ(constants, std::vector{kBF16});
}

TEST(Plan, ViewsAreNotCopied) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n", 6});
  const std::vector<Value> halves = Split(Flip(Transpose(x)), 2);
  b.Fetch("y", halves[0] + BroadcastTo(Slice(halves[1], {.begin = 1, .step = 2}), {3, "n"}));
  const Plan plan = PlanOf(b);
  EXPECT_EQ(Computed(plan), 1);
  EXPECT_TRUE(plan.slots.empty());
}

TEST(Plan, ALookUpFusesWithItsIndicesAndItsUsers) {
  Builder b;
  const Value ids = b.Placeholder("ids", kI32, {"n", 3});
  b.Fetch("y", Sum(Gather(b.Placeholder("table", kI64, {"size"}), ids + 1) * 2));
  const Plan plan = PlanOf(b);
  // Beside it there is only the arithmetic on the table's size.
  EXPECT_EQ(plan.steps.size(), 2);
  EXPECT_TRUE(std::ranges::all_of(plan.slots, [](const Dim& bytes) { return bytes.size() <= 8; }));
}

TEST(Plan, ReductionsOverSomeAxesAndOverAllShareAPass) {
  Builder b;
  const Value x = b.Placeholder("x", kU8, {"h", "w", 3});
  const Value difference = Maximum(x, 9) - Minimum(x, 9);
  b.Fetch("sums", Sum(difference, {.axes = {0, 1}}));
  b.Fetch("worst", ArgMax(difference));
  b.Fetch("count", Sum(Cast(difference > 40, kU8)));
  const Plan plan = PlanOf(b);
  EXPECT_EQ(plan.steps.size(), 1);
  EXPECT_TRUE(plan.slots.empty());
}

TEST(Plan, RowsGoThroughSoftmaxAndASmallNetworkWithoutTheArena) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"batch", "tokens", 3});
  const Value hidden = Relu(MatMul(LayerNorm(x), T("f32 [[1, 2], [3, 4], [5, 6]]")) + 1);
  b.Fetch("y", Softmax(hidden));
  const Plan plan = PlanOf(b);
  ASSERT_EQ(plan.steps.size(), 1);
  EXPECT_EQ(std::get<RowLoop>(plan.steps[0]).rows, Shape({"batch", "tokens"}));
  EXPECT_TRUE(plan.slots.empty());
}

TEST(Plan, RowsThatReadOtherRowsAreNoLoop) {
  Builder b;
  const Value y = b.Placeholder("x", kF32, {"n", "n"}) * 2;
  b.Fetch("y", y + Transpose(y) + Flip(y, {0}));
  for (const auto& step : PlanOf(b).steps) EXPECT_FALSE(std::holds_alternative<RowLoop>(step));
}

TEST(Plan, BuffersOfDifferentSizesShareASlot) {
  Builder b;
  Value x = b.Placeholder("x", kI32, {"n", 1});
  for (int i = 0; i < 20; ++i) x = Concat({x - Max(x), x}, {.axis = 1});
  b.Fetch("y", Max(x));
  EXPECT_LE(PlanOf(b).slots.size(), 4);
}

TEST(RowLoop, AFailingElementIsCountedFromTheFirstRow) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"n", 2});
  b.Fetch("y", Gather(T("f32 [1, 2, 3]"), x - Min(x, {.axes = {1}, .keepdims = true})));
  ASSERT_TRUE(std::holds_alternative<RowLoop>(PlanOf(b).steps.back()));
  const Tensor feed = Repeated(T("i32 [[5, 6]]"), 100000);
  for (const int row : {99999, 70001}) feed.mutable_data<int32_t>()[2 * row + 1] = 9;
  Executor executor(Device::Cpu({.threads = 3}));
  const Graph graph = Must(b.Build());
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", feed}}),
                    "index 4 at indices[70001,1] is out of range for size 3"));
  EXPECT_TRUE(Same(Must(executor.Run(graph, {{"x", T("i32 [[5, 7]]")}}))["y"], T("f32 [[1, 3]]")));
}

}  // namespace
}  // namespace stillgraph::test
