// Sizes that depend on values.
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

Value Positive(const Value& x, const NonZeroOptions& options = {}) {
  return Gather(x, Squeeze(NonZero(x > 0, options), 0));
}

Graph Positives() {
  Builder b;
  b.Fetch("y", Positive(b.Placeholder("x", kI32, {"n"})));
  return Must(b.Build());
}

TEST(MeasuredSize, AnErrorBeforeItIsMeasuredShowsItsSymbol) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"n"});
  b.Fetch("y", Assert(Sum(x) < 10, Positive(x, {.symbol = "kept"}), "too large"));
  const Graph graph = Must(b.Build());
  Executor executor(Device::Cpu());
  ASSERT_TRUE(executor.Run(graph, {{"x", T("i32 [1, 0, 0, 0]")}}).ok());
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", T("i32 [9, 9, 9, 0]")}}), "x is i32[kept]"));
}

TEST(MeasuredSize, AnOutputTakesEachRunsSizeAndKeepsItsRoom) {
  Context context(Must(Compile(Positives(), Device::Cpu())));
  Tensor outputs[1];
  ASSERT_EQ(context.Run({T("i32 [0, 5, 0]")}, outputs), absl::OkStatus());
  const Tensor kept = outputs[0];
  // It has outgrown its room, so the run replaces it.
  ASSERT_EQ(context.Run({T("i32 [4, 3, 2]")}, outputs), absl::OkStatus());
  EXPECT_TRUE(Same(outputs[0], T("i32 [4, 3, 2]")));
  EXPECT_TRUE(Same(kept, T("i32 [5]")));
  const void* const memory = outputs[0].data();
  for (const auto& [feed, expected] : {std::pair("i32 [1, 2, 3]", "i32 [1, 2, 3]"),
                                       {"i32 [0, -1, 0]", "i32[0]"},
                                       {"i32 [7, 0, 8]", "i32 [7, 8]"},
                                       {"i32 [0, 0, 0, 0, 9]", "i32 [9]"}}) {
    ASSERT_EQ(context.Run({T(feed)}, outputs), absl::OkStatus());
    EXPECT_TRUE(Same(outputs[0], T(expected)));
    EXPECT_EQ(outputs[0].data(), memory);
  }
}

TEST(MeasuredSize, ACallersOutputNeedsTheDTypeAndRoom) {
  Context context(Must(Compile(Positives(), Device::Cpu())));
  int32_t memory[3] = {0, 0, -1};
  Tensor outputs[] = {Must(Tensor::Wrap(memory, {2}))};
  EXPECT_TRUE(Fails(context.Run({T("i32 [1, 2, 3]")}, outputs),
                    "output \"y\": the result is i32[3], but there is room for only 2 elements"));
  EXPECT_EQ(context.Run({T("i32 [0, 2, 3]")}, outputs), absl::OkStatus());
  EXPECT_EQ(std::vector(memory, memory + 3), std::vector({2, 3, -1}));
  EXPECT_TRUE(Fails(context.Run({outputs[0]}, outputs), "overlaps feed \"x\""));
  outputs[0] = T("f32 [1, 2]");
  EXPECT_TRUE(Fails(context.Run({T("i32 [1]")}, outputs), "expected i32[count#1], got f32[2]"));
}

TEST(MeasuredSize, LaterSizesMayDependOnEarlierOnesAndSurviveSaving) {
  Builder b;
  const Value first = Positive(b.Placeholder("x", kI32, {"n"}), {.symbol = "kept"});
  const Value second = Positive(first - 2);
  b.Fetch("second", Reshape(second, {1, second.shape()[0]}));
  b.Fetch("count", ShapeOf(first));
  b.Fetch("dropped", Arange(b, {.stop = Dim("n") - "kept"}));
  const Graph graph = Must(ParseGraph(Must(SerializeGraph(Must(b.Build()), GraphFormat::kText))));
  for (const Device& device : {Device::Cpu(), Device::Reference()}) {
    Executor executor(device);
    const NamedTensors feeds = {{"x", T("i32 [5, 0, 1, -4, 3]")}};
    const NamedTensors fetched = Must(executor.Run(graph, feeds));
    EXPECT_TRUE(Same(fetched["second"], T("i32 [[3, 1]]")));
    EXPECT_TRUE(Same(fetched["count"], T("i64 [3]")));
    EXPECT_TRUE(Same(Must(executor.Run(graph, feeds, {"dropped"}))["dropped"], T("i64 [0, 1]")));
  }
}

TEST(MeasuredSize, RulesAboutItAreJudgedWhenItIsKnown) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {3});
  b.Name("sum", Positive(x) + T("i32 [10, 20]"));
  b.Name("second", Gather(Positive(x), 1));
  const Graph graph = Must(b.Build());
  Executor executor(Device::Cpu());
  const auto run = [&](const char* feed, const char* fetch) {
    return executor.Run(graph, {{"x", T(feed)}}, {fetch});
  };
  EXPECT_TRUE(Fails(run("i32 [1, 2, 3]", "sum"), "shapes do not broadcast"));
  EXPECT_TRUE(Same(Must(run("i32 [1, 0, 0]", "sum"))["sum"], T("i32 [11, 21]")));
  EXPECT_TRUE(Same(Must(run("i32 [1, 0, 3]", "sum"))["sum"], T("i32 [11, 23]")));
  EXPECT_TRUE(Fails(run("i32 [1, 0, 0]", "second"), "index 1 is out of range for size 1"));
  EXPECT_TRUE(Same(Must(run("i32 [1, 0, 3]", "second"))["second"], T("i32 3")));
}

TEST(MeasuredSize, ItsSymbolIsItsOwn) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"n"});
  NonZero(x, {.symbol = "n"});
  NonZero(x, {.symbol = "k"});
  b.Placeholder("y", kI32, {"k"});
  EXPECT_TRUE(Fails(b.status(), "NonZero: the symbol \"n\" is already taken"));
  EXPECT_TRUE(Fails(b.status(), "the symbol \"k\" depends on values, so no feed can have it"));
}

TEST(MeasuredSize, AFeedOfSizeOneBroadcastsAgainstItInEitherOrder) {
  Builder b;
  const Value kept = Positive(b.Placeholder("x", kI32, {"n"})), y = b.Placeholder("y", kI32, {"m"});
  b.Fetch("product", MatMul(y * kept, T("i32 [1, 1, 1]")));
  const NamedTensors feeds = {{"x", T("i32 [1, 0, 2, 3]")}, {"y", T("i32 [10]")}};
  EXPECT_TRUE(
      Same(Must(Executor(Device::Cpu()).Run(Must(b.Build()), feeds))["product"], T("i32 60")));
}

}  // namespace
}  // namespace stillgraph::test
