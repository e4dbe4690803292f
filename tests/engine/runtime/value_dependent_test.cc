// Shapes and branches that feeds decide.
#include "gmock/gmock.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/runtime/internal/compilation.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;
using ::testing::HasSubstr;

absl::StatusOr<Tensor> RunY(Executor& executor, const Graph& graph, const NamedTensors& feeds) {
  const absl::StatusOr<NamedTensors> fetched = executor.Run(graph, feeds, {"y"});
  if (!fetched.ok()) return fetched.status();
  return (*fetched)["y"];
}

class ValueDependent : public ::testing::Test {
 protected:
  absl::StatusOr<Tensor> Run(const NamedTensors& feeds) {
    if (!graph_)
      graph_ = Must(ParseGraph(Must(SerializeGraph(Must(b_.Build()), GraphFormat::kText))));
    return RunY(executor_, *graph_, feeds);
  }

  Builder b_;
  Value x_ = b_.Placeholder("x", kI32, {"n"});
  Executor executor_{Device::Cpu()};
  std::optional<Graph> graph_;
};

TEST_F(ValueDependent, AFedShapeGivesSymbolsThatLaterNodesCanUse) {
  const Value rows = ReshapeTo(x_, b_.Placeholder("shape", kI64, {2}), {.symbol = "s"});
  EXPECT_EQ(rows.type().ToString(), "i32[s.0,s.1]");
  b_.Fetch("y", rows * Arange(b_, {.stop = "s.1", .dtype = kI32}));
  const Tensor x = T("i32 [1, 2, 3, 4]");
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_TRUE(
        Same(Must(Run({{"x", x}, {"shape", T("i64 [2, -1]")}})), T("i32 [[0, 2], [0, 4]]")));
    EXPECT_TRUE(Same(Must(Run({{"x", x}, {"shape", T("i64 [1, 4]")}})), T("i32 [[0, 2, 6, 12]]")));
    EXPECT_TRUE(Fails(Run({{"x", x}, {"shape", T("i64 [3, 1]")}}), "cannot reshape to [3,1]"));
  }
  EXPECT_TRUE(Fails(Run({{"x", x}}), "missing feed \"shape\""));
}

TEST_F(ValueDependent, ASizeInI32Folds) {
  const Value size = Cast(ShapeOf(x_), kI32);
  EXPECT_EQ(BroadcastToSizes(x_, Concat({size * 2 + 1, size})).type().ToString(), "i32[2*n+1,n]");
}

TEST_F(ValueDependent, ASizeInI32StillWraps) {
  const Value product = Cast(ShapeOf(x_), kI32) * (1 << 30);
  b_.Fetch("y", Concat({Cast(product, kI64), Cast(product >= 0, kI64),
                        Cast(Maximum(product, 7), kI64)}));
  EXPECT_TRUE(Same(Must(Run({{"x", T("i32 [0]")}})), T("i64 [1073741824, 1, 1073741824]")));
  EXPECT_TRUE(Same(Must(Run({{"x", T("i32 [0, 0]")}})), T("i64 [-2147483648, 0, 7]")));
  Context context(Must(Compile(Must(b_.Build()), Device::Cpu())));
  Tensor y;
  ASSERT_TRUE(context.Run({T("i32 [0, 0]")}, {&y, 1}).ok());
  EXPECT_TRUE(Same(y, T("i64 [-2147483648, 0, 7]")));
}

TEST_F(ValueDependent, AnExecutableTakesFedShapesAndBroadcasts) {
  const Value other = b_.Placeholder("other", kI32, {"m"});
  b_.Fetch("y", ReshapeTo(x_ + other, b_.Placeholder("shape", kI64, {2}, T("i64 [-1, 1]"))));
  const Executable executable = Must(Compile(Must(b_.Build()), Device::Cpu()));
  EXPECT_THAT(executable.feeds(), ::testing::ElementsAre("x", "other", "shape"));
  EXPECT_THAT(executable.fetches(), ::testing::ElementsAre("y"));
  Context context(executable);
  const auto run = [&](std::string_view term, const Tensor& shape,
                       Tensor y = {}) -> absl::StatusOr<Tensor> {
    absl::Status status = context.Run({T("i32 [1, 2]"), T(term), shape}, {&y, 1});
    if (!status.ok()) return status;
    return y;
  };
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_TRUE(Same(Must(run("i32 [10, 20]", T("i64 [1, 2]"))), T("i32 [[11, 22]]")));
    EXPECT_TRUE(Same(Must(run("i32 [10]", T("i64 [1, 2]"))), T("i32 [[11, 12]]")));
    EXPECT_TRUE(Same(Must(run("i32 [10]", {})), T("i32 [[11], [12]]")));
    EXPECT_TRUE(Fails(run("i32 [10]", T("i64 [3, 1]")), "cannot reshape to [3,1]"));
  }
  const Tensor own = T("i32 [[0, 0]]");
  ASSERT_TRUE(run("i32 [5]", T("i64 [1, 2]"), own).ok());
  EXPECT_TRUE(Same(own, T("i32 [[6, 7]]")));
  EXPECT_TRUE(Fails(run("i32 [5]", T("i64 [2, 1]"), T("i32 [[0]]")), "i32[2,1]"));
}

TEST_F(ValueDependent, ARefusalToRecompileSaysSoInItsDetails) {
  const int line = __LINE__ + 1;
  b_.Fetch("y", Add(x_, b_.Placeholder("other", kI32, {"m"})));
  b_.Name("z", If(b_.Placeholder("c", kBool, {}), x_, ExpandDims(x_, 0)));
  const Graph graph = Must(b_.Build());
  const ErrorDetails refused =
      DetailsOf(Compile(graph, Device::Cpu(), {.fetches = {"z"}}).status());
  EXPECT_EQ(refused.kind, ErrorDetails::kNeedsRecompiling);
  EXPECT_EQ(refused.node, "z");

  Context context(Must(Compile(graph, Device::Cpu())));
  Tensor y;
  const ErrorDetails wrong = DetailsOf(context.Run({T("i32 [1, 2]"), T("i32 [1, 2, 3]")}, {&y, 1}));
  EXPECT_EQ(wrong.kind, ErrorDetails::kOther);
  EXPECT_EQ(wrong.op, "Add");
  EXPECT_EQ(wrong.node, "y");
  EXPECT_THAT(wrong.place, ::testing::EndsWith("value_dependent_test.cc:" + std::to_string(line)));
}

TEST_F(ValueDependent, AFedRankNeedsRecompilingUnlessTheFetchesOrFeedsSettleIt) {
  b_.Fetch("y", If(b_.Placeholder("c", kBool, {}, T("bool 1")), ExpandDims(x_, 1), x_));
  b_.Name("twice", x_ * 2);
  const Graph graph = Must(b_.Build());
  const absl::Status status = Compile(graph, Device::Cpu()).status();
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
  EXPECT_THAT(status.message(), HasSubstr("recompile"));
  EXPECT_TRUE(Compile(graph, Device::Cpu(), {.fetches = {"twice"}}).ok());
  Tensor y, flat;
  ASSERT_TRUE(Context(Must(Compile(graph, Device::Cpu(), {.feeds = {"x"}})))
                  .Run({T("i32 [1, 2]")}, {&y, 1})
                  .ok());
  EXPECT_TRUE(Same(y, T("i32 [[1], [2]]")));
  ASSERT_TRUE(Context(Must(Compile(graph, Device::Cpu(), {.recompile = true})))
                  .Run({T("i32 [1, 2]"), T("bool 0")}, {&flat, 1})
                  .ok());
  EXPECT_TRUE(Same(flat, T("i32 [1, 2]")));
}

TEST_F(ValueDependent, TheSideThatIsNotChosenMayFailOrLackItsFeed) {
  const Value pick = b_.Placeholder("pick", kBool, {});
  const Value risky = Squeeze(FloorDivide(b_.Placeholder("other", kI32, {}), x_), 0);
  b_.Fetch("y", If(pick, risky, Cast(Sum(x_), kI32)));
  const auto feeds = [](const char* pick, const char* x) {
    return NamedTensors{{"pick", T(pick)}, {"x", T(x)}, {"other", T("i32 6")}};
  };
  EXPECT_TRUE(Same(Must(Run({{"pick", T("bool 0")}, {"x", T("i32 [0, 5]")}})), T("i32 5")));
  EXPECT_TRUE(Same(Must(Run(feeds("bool 1", "i32 [3]"))), T("i32 2")));
  EXPECT_TRUE(Fails(Run(feeds("bool 1", "i32 [0]")), "division by zero"));
  EXPECT_TRUE(Fails(Run(feeds("bool 1", "i32 [1, 2]")), "axis 0 must have size 1"));
}

TEST_F(ValueDependent, AKnownConditionLeavesNothingOpen) {
  b_.Fetch("y", If(Gather(ShapeOf(x_), 0) >= 0, x_, Assert(x_ < 0, x_, "never run")));
  Tensor y;
  ASSERT_TRUE(
      Context(Must(Compile(Must(b_.Build()), Device::Cpu()))).Run({T("i32 [1]")}, {&y, 1}).ok());
  EXPECT_TRUE(Same(y, T("i32 [1]")));
}

TEST_F(ValueDependent, ABranchOnSizesMayChangeTheRank) {
  b_.Fetch("y", If(Gather(ShapeOf(x_), 0) == 1, Squeeze(x_, 0), x_));
  EXPECT_TRUE(Same(Must(Run({{"x", T("i32 [7]")}})), T("i32 7")));
  EXPECT_TRUE(Same(Must(Run({{"x", T("i32 [7, 8]")}})), T("i32 [7, 8]")));
  EXPECT_EQ(Must(graph_->TypeOf("y")).ToString(), "i32[...]");
}

TEST_F(ValueDependent, OneMeasurementServesAllThatFollowsFromIt) {
  Value y = BroadcastToSizes(x_, b_.Placeholder("shape", kI64, {1}));
  for (int i = 0; i < 100; ++i) y = ReshapeTo(y, Cast(ShapeOf(y), kI32));
  b_.Fetch("y", y);
  EXPECT_EQ(
      Must(internal::Compilation::Make(Must(b_.Build()), Device::Cpu(), {.feeds = {"x", "shape"}}))
          ->phases.size(),
      2);
}

TEST_F(ValueDependent, ASizeThatPassesThroughAFloatIsBoundInTheRun) {
  const Value size = Cast(Ceil(Cast(ShapeOf(x_), kF32) * 1.5), kI64);
  b_.Fetch("y", BroadcastToSizes(Sum(x_), size));
  Context context(Must(Compile(Must(b_.Build()), Device::Cpu())));
  Tensor y;
  ASSERT_TRUE(context.Run({T("i32 [1]")}, {&y, 1}).ok());
  EXPECT_TRUE(Same(y, T("i64 [1, 1]")));
  ASSERT_TRUE(context.Run({T("i32 [1, 2, 3]")}, {&y, 1}).ok());
  EXPECT_TRUE(Same(y, T("i64 [6, 6, 6, 6, 6]")));
}

TEST_F(ValueDependent, APlaceholderMayHaveAnExpression) {
  const Value edges = b_.Placeholder("edges", kI32, {Dim("n") + 1});
  const Value y = b_.Fetch("y", x_ * (Slice(edges, {.begin = 1}) - Slice(edges, {.end = -1})));
  EXPECT_EQ(y.type().ToString(), "i32[n]");
  EXPECT_TRUE(
      Same(Must(Run({{"edges", T("i32 [0, 1, 4]")}, {"x", T("i32 [5, 6]")}})), T("i32 [5, 18]")));
  EXPECT_TRUE(Fails(Run({{"edges", T("i32 [0, 1]")}, {"x", T("i32 [5, 6]")}}), "n+1"));
}

TEST_F(ValueDependent, LongSizesGetNamesAndSurviveAFile) {
  Value y = x_;
  int64_t length = 100'000;
  for (int64_t stage = 2; stage < 14; ++stage) {
    y = Concat({Slice(y, {.begin = stage, .step = 3}), Slice(y, {.end = -stage, .step = 2})});
    length = (length - stage + 2) / 3 + (length - stage + 1) / 2;
  }
  EXPECT_LT(y.type().ToString().size(), 200);
  b_.Fetch("y", Arange(b_, {.stop = y.shape()[0]}));
  EXPECT_EQ(Must(Run({{"x", Must(Tensor::Empty(kI32, {100'000}))}})).sizes()[0], length);
}

TEST_F(ValueDependent, AnAssertAboutSizesComesBeforeTheRulesThatItExplains) {
  b_.Fetch("y", Reshape(Assert(Gather(ShapeOf(x_), 0) == 4, x_, "four, please"), {2, 2}));
  EXPECT_TRUE(Fails(Run({{"x", T("i32 [1, 2]")}}), "Assert: four, please"));
}

TEST_F(ValueDependent, NamedSizesFollowABroadcastThatASizeOfOneDecides) {
  const Value sum = x_ + b_.Placeholder("z", kI32, {"m"});
  b_.Fetch("y", Arange(b_, {.stop = ReshapeTo(sum, ShapeOf(sum), {.symbol = "true"}).shape()[0]}));
  EXPECT_TRUE(
      Same(Must(Run({{"x", T("i32 [0]")}, {"z", T("i32 [0, 0, 0]")}})), T("i64 [0, 1, 2]")));
  EXPECT_TRUE(Compile(*graph_, Device::Cpu()).ok());
}

TEST_F(ValueDependent, ASliceThatIsNotInsideAfterAllIsClamped) {
  b_.Fetch("y", Slice(x_, {.begin = 2 - Dim("n"), .end = Dim("n") - 1, .inside = true}));
  EXPECT_TRUE(Same(Must(Run({{"x", T("i32 [1, 2, 3, 4]")}})), T("i32 [3]")));
  EXPECT_TRUE(Same(Must(Run({{"x", T("i32 [1, 2]")}})), T("i32 [1]")));
  Tensor out;
  ASSERT_TRUE(
      Context(Must(Compile(*graph_, Device::Cpu()))).Run({T("i32 [1, 2]")}, {&out, 1}).ok());
  EXPECT_TRUE(Same(out, T("i32 [1]")));
}

TEST_F(ValueDependent, AFailedAssertGivesItsMessageAndThePlace) {
  b_.Fetch("y", Assert(x_ > b_.Placeholder("least", kI32, {}, T("i32 0")), x_, "too low"));
  EXPECT_TRUE(Fails(Run({{"x", T("i32 [1, 0, -1]")}}), "Assert: too low at condition[1]"));
}

TEST_F(ValueDependent, ADefaultThatIsNotFedIsFolded) {
  b_.Fetch("y", x_ + Square(b_.Placeholder("w", kI32, {}, T("i32 3"))));
  const auto compiled =
      Must(internal::Compilation::Make(Must(b_.Build()), Device::Cpu(), {.feeds = {"x"}}));
  const auto& primitives = compiled->phases[0].program.primitives;
  EXPECT_EQ(std::ranges::count(primitives, "map", &internal::Primitive::name), 1);
  EXPECT_TRUE(Same(Must(Run({{"x", T("i32 [1]")}})), T("i32 [10]")));
  EXPECT_TRUE(Same(Must(Run({{"x", T("i32 [1]")}, {"w", T("i32 2")}})), T("i32 [5]")));
}

constexpr std::string_view kBranches = R"(# This graph is whole if it has the line "# end".
format_version: 1
placeholder { name: "x" dtype: I32 }
placeholder { name: "c" dtype: BOOL }
node { op: "Abs" input: "x" output: "shared" }
node { op: "If" input: "c" output: "y"
  branch {
    node { op: "Square" input: "shared" output: "square" }
    node { op: "If" input: "c" output: "inner"
      branch {
        node { op: "Negative" input: "square" output: "minus" }
        result: "minus"
      }
      branch {
        result: "square"
      }
    }
    result: "inner"
  }
  branch {
    result: "shared"
  }
}
fetch: "y"
# end
)";

TEST(Branches, AreSubgraphsInAFile) {
  const Graph graph = Must(ParseGraph(kBranches));
  Executor executor(Device::Cpu());
  EXPECT_TRUE(
      Same(Must(RunY(executor, graph, {{"x", T("i32 -3")}, {"c", T("bool 1")}})), T("i32 -9")));
  EXPECT_TRUE(
      Same(Must(RunY(executor, graph, {{"x", T("i32 -3")}, {"c", T("bool 0")}})), T("i32 3")));
  const Graph again = Must(ParseGraph(Must(SerializeGraph(graph, GraphFormat::kBinary))));
  EXPECT_EQ(Must(SerializeGraph(again, GraphFormat::kText)), kBranches);
}

TEST(Branches, MayGiveSeveralResults) {
  const Graph graph = Must(ParseGraph(R"(
    placeholder { name: "c" dtype: BOOL }
    node { op: "If" input: "c" output: ["x", "y"] branch { result: ["c", "c"] }
           branch { node { op: "LogicalNot" input: "c" output: "not" } result: ["c", "not"] } })"));
  const NamedTensors fetched =
      Must(Executor(Device::Cpu()).Run(graph, {{"c", T("bool 0")}}, {"x", "y"}));
  EXPECT_TRUE(Same(fetched["x"], T("bool 0")));
  EXPECT_TRUE(Same(fetched["y"], T("bool 1")));
}

TEST(Branches, HaveErrorsAtTheirOwnLines) {
  const auto with = [](std::string_view from, std::string_view to) {
    std::string text(kBranches);
    return ParseGraph(text.replace(text.find(from), from.size(), to));
  };
  EXPECT_TRUE(Fails(with(R"("Negative" input: "square")", R"("Negative" input: "squar")"),
                    "graph:11:38: unknown input \"squar\""));
  EXPECT_TRUE(Fails(with("Square", "LogicalNot"), "graph:8:5: LogicalNot"));
  EXPECT_TRUE(Fails(with(R"(result: "minus")", ""), "graph:9:5: only an If has branches"));
}

TEST(Branches, AreWrittenFlatWhereTheyWouldNestTooDeeply) {
  Builder b;
  const Value c = b.Placeholder("c", kBool, {}), x = b.Placeholder("x", kI32, {});
  Value y = x;
  for (int i = 0; i < 200; ++i) y = If(c, y + 1, x);
  b.Fetch("y", y);
  const Graph graph = Must(ParseGraph(Must(SerializeGraph(Must(b.Build()), GraphFormat::kText))));
  Executor executor(Device::Cpu());
  EXPECT_TRUE(
      Same(Must(RunY(executor, graph, {{"x", T("i32 0")}, {"c", T("bool 1")}})), T("i32 200")));
}

}  // namespace
}  // namespace stillgraph::test
