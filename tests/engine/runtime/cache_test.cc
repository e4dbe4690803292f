// What an Executor keeps, and what compilations share.
#include <latch>
#include <thread>

#include "stillgraph/tests/support/memory.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

constexpr int64_t kWidth = 256, kMatrixBytes = kWidth * kWidth * sizeof(float);

Tensor Filled(const Sizes& sizes, float value) {
  const Tensor tensor = Must(Tensor::Empty(kF32, sizes));
  std::fill_n(tensor.mutable_data<float>(), tensor.element_count(), value);
  return tensor;
}

class Cache : public ::testing::Test {
 protected:
  // Three matrices come of it: one is packed, and one is folded and then packed. Each run's "y" is
  // 512 or 1024, by "twice". That decides a rank, so each of its values has a variant.
  static Graph Model() {
    Builder b;
    const Value flat = b.Placeholder("x", kF32, {"n"}), shape = b.Placeholder("shape", kI64, {2});
    const Value x = ReshapeTo(flat, shape), twice = b.Placeholder("twice", kBool, {});
    b.Fetch("of_any_rank", If(twice, shape, Sum(shape)));
    const Value chosen = If(twice, x * 2, x);
    const Value hidden = b.Name("hidden", MatMul(chosen, Filled({kWidth, kWidth}, 1.0F / kWidth)));
    b.Fetch("y", MatMul(hidden, b.Constant(Filled({kWidth, kWidth}, 1)) * 2));
    return Must(b.Build());
  }
  static NamedTensors Feeds(int64_t rows, bool twice = false) {
    return {{"x", Filled({rows * kWidth}, 1)},
            {"shape", Tensor::Of<int64_t>({rows, kWidth})},
            {"twice", Tensor::OfScalar(twice)}};
  }
  static AssertionResult Runs(Executor& executor, const Graph& graph, int64_t rows,
                              bool twice = false) {
    return Same(Must(executor.Run(graph, Feeds(rows, twice)))["y"],
                Filled({rows, kWidth}, twice ? 1024 : 512));
  }
  int64_t MatricesHeld() const { return budget_->held / kMatrixBytes; }

  const std::shared_ptr<Budget> budget_ = std::make_shared<Budget>();
  const Device device_ = Device::Cpu({.threads = 2, .memory = budget_});
};

TEST_F(Cache, VariantsAndFetchSetsShareTheirWeights) {
  const Graph graph = Model();
  Executor executor(device_), other(device_);
  for (int rows = 1; rows < 4; ++rows) {
    EXPECT_TRUE(Runs(executor, graph, rows, false));
    EXPECT_TRUE(Runs(other, graph, rows, true));
    EXPECT_TRUE(Same(Must(executor.Run(graph, Feeds(rows), {"hidden", "y"}))["hidden"],
                     Filled({rows, kWidth}, 1)));
  }
  EXPECT_EQ(MatricesHeld(), 3);
}

TEST_F(Cache, ExecutablesShareTheirWeightsAlsoAcrossThreadCounts) {
  Builder b;
  b.Fetch("y", MatMul(b.Placeholder("x", kF32, {"n", kWidth}), Filled({kWidth, kWidth}, 1)));
  b.Fetch("z", Conv(b.Placeholder("image", kF32, {1, kWidth, "h", "w"}),
                    Filled({kWidth, kWidth, 1, 1}, 1)));
  const Graph graph = Must(b.Build());
  std::optional<Executable> first = Must(Compile(graph, device_));
  std::optional<Executable> second =
      Must(Compile(graph, Device::Cpu({.threads = 1, .memory = budget_}), {.fetches = {"y"}}));
  EXPECT_EQ(budget_->given, 2 * kMatrixBytes);
  first.reset();
  EXPECT_EQ(budget_->held, kMatrixBytes);
  second.reset();
  EXPECT_EQ(budget_->held, 0);
}

TEST_F(Cache, TiedEmbeddingsAreNotPackedForOneRow) {
  Builder b;
  const Value table = b.Constant(Filled({kWidth, kWidth}, 1));
  b.Fetch("y", MatMul(Gather(table, b.Placeholder("id", kI64, {1})), Transpose(table)));
  const Graph graph = Must(b.Build());
  ASSERT_TRUE(Compile(graph, device_).ok());
  EXPECT_EQ(budget_->given_in_large, 0);
  EXPECT_TRUE(Same(Must(Executor(device_).Run(graph, {{"id", T("i64 [7]")}}))["y"],
                   Filled({1, kWidth}, kWidth)));
}

TEST_F(Cache, ValuesThatAreFoldedDifferentlyAreNotConfused) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {}), at = b.Placeholder("at", kI64, {1});
  const Value table = b.Constant(Filled({2, 100}, 3));
  b.Name("sum", x + (table + 2));
  b.Name("product", x + table * 2);
  b.Name("other", x + table * 4);
  b.Name("rows",
         x + Sum(ReshapeTo(table * 2, Concat({at, b.Constant(T("i64 [-1]"))})), {.axes = {1}}));
  const Graph graph = Must(b.Build());
  Executor executor(device_);
  const auto run = [&](const char* fetch, int64_t rows) {
    return Must(executor.Run(graph, {{"x", T("f32 0")}, {"at", Tensor::Of<int64_t>({rows})}},
                             {fetch}))[fetch];
  };
  EXPECT_TRUE(Same(run("sum", 1), Filled({2, 100}, 5)));
  EXPECT_TRUE(Same(run("product", 1), Filled({2, 100}, 6)));
  EXPECT_TRUE(Same(run("other", 1), Filled({2, 100}, 12)));
  EXPECT_TRUE(Same(run("rows", 1), Filled({1}, 1200)));
  EXPECT_TRUE(Same(run("rows", 4), Filled({4}, 300)));
}

TEST_F(Cache, ANewGraphOfTheSameMemorySeesItsNewValues) {
  const Tensor weights = Filled({kWidth, kWidth}, 1);
  const auto build = [&] {
    Builder b;
    b.Fetch("y", MatMul(b.Placeholder("x", kF32, {1, kWidth}), weights));
    return Must(b.Build());
  };
  const Executable old = Must(Compile(build(), device_));
  std::fill_n(weights.mutable_data<float>(), weights.element_count(), 2);
  EXPECT_TRUE(Same(Must(Executor(device_).Run(build(), {{"x", Filled({1, kWidth}, 1)}}))["y"],
                   Filled({1, kWidth}, 2 * kWidth)));
}

TEST_F(Cache, ThreadsThatRaceCompileOnce) {
  const Graph graph = Model();
  Executor alone(Device::Cpu()), executor(device_);
  ASSERT_TRUE(Runs(alone, graph, 1));
  std::latch start(16);
  std::vector<std::jthread> threads(16);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      start.arrive_and_wait();
      EXPECT_TRUE(Runs(executor, graph, 1));
    });
  }
  threads.clear();
  EXPECT_EQ(executor.stats().compilations, alone.stats().compilations);
  EXPECT_EQ(budget_->given_in_large, 3 * kMatrixBytes);
}

TEST_F(Cache, TheOrderOfFeedsAndFetchesNeedsNoCompilation) {
  const Graph graph = Model();
  Executor executor(device_);
  const NamedTensors feeds = Feeds(1);
  ASSERT_TRUE(executor.Run(graph, feeds, {"hidden", "y"}).ok());
  const int64_t compiled = executor.stats().compilations;
  const NamedTensors fetched = Must(
      executor.Run(graph, {{"twice", feeds["twice"]}, {"x", feeds["x"]}, {"shape", feeds["shape"]}},
                   {"y", "hidden"}));
  EXPECT_EQ(executor.stats().compilations, compiled);
  EXPECT_EQ(fetched.begin()->first, "y");
  EXPECT_TRUE(Same(fetched["y"], Filled({1, kWidth}, 512)));
  EXPECT_TRUE(Same(fetched["hidden"], Filled({1, kWidth}, 1)));
}

TEST_F(Cache, AGraphLeavesWithItsLastCopy) {
  Executor executor(device_), other(device_);
  std::optional<Graph> graph = Model(), copy = graph;
  ASSERT_TRUE(Runs(executor, *graph, 1));
  ASSERT_TRUE(Runs(other, *graph, 2));
  graph.reset();
  EXPECT_EQ(MatricesHeld(), 3);
  copy.reset();
  EXPECT_EQ(budget_->held, 0);

  // Also though an Executable is left, which keeps the inside of the graph alive.
  Builder b;
  b.Fetch("y", CumulativeSum(Exp(b.Placeholder("x", kF32, {"n"}))) * 2);
  graph = Must(b.Build());
  const Executable executable = Must(Compile(*graph, device_));
  ASSERT_TRUE(executor.Run(*graph, {{"x", Filled({1000}, 0)}}).ok());
  EXPECT_GT(budget_->held, 0);
  graph.reset();
  EXPECT_EQ(budget_->held, 0);
}

TEST_F(Cache, ClearingFreesAllAndTheNextRunCompiles) {
  const Graph graph = Model();
  Executor executor(device_);
  ASSERT_TRUE(Runs(executor, graph, 1));
  executor.ClearCache();
  EXPECT_EQ(budget_->held, 0);
  EXPECT_TRUE(Runs(executor, graph, 1));
}

TEST_F(Cache, ALowerLimitFreesAtOnce) {
  const Graph graph = Model();
  Executor executor(device_);
  ASSERT_TRUE(Runs(executor, graph, 1));
  executor.SetCacheBytes(64 << 20);
  EXPECT_EQ(MatricesHeld(), 3);
  executor.SetCacheBytes(0);
  EXPECT_EQ(budget_->held, 0);
}

TEST_F(Cache, ALimitOfNothingKeepsOnlyTheLatestRunsCompilations) {
  const Graph graph = Model();
  Executor executor(device_, {.cache_bytes = 0});
  ASSERT_TRUE(Runs(executor, graph, 1));
  ASSERT_TRUE(Runs(executor, graph, 2, true));
  EXPECT_EQ(budget_->held, 3 * kMatrixBytes);
  const int64_t compiled = executor.stats().compilations;
  ASSERT_TRUE(Runs(executor, graph, 3, true));
  EXPECT_EQ(executor.stats().compilations, compiled);
  ASSERT_TRUE(Runs(executor, graph, 1));
  EXPECT_GT(executor.stats().compilations, compiled);
  EXPECT_EQ(budget_->given_in_large, 3 * kMatrixBytes);
}

TEST_F(Cache, TheLimitCoversIdleWorkingMemory) {
  constexpr int64_t kLimit = 4 << 20;
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"}), outer = ExpandDims(x, 1) * x;
  for (const std::string name : {"a", "b", "c", "d", "e", "f"})
    b.Name(name, Sum(CumulativeSum(outer + name[0])));
  const Graph graph = Must(b.Build());
  Executor executor(device_, {.cache_bytes = kLimit});
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) {
    ASSERT_TRUE(executor.Run(graph, {{"x", Filled({500}, 1)}}, {name}).ok());
    EXPECT_GE(budget_->held, 1'000'000);
    EXPECT_LE(budget_->held, kLimit);
  }
  ASSERT_TRUE(executor.Run(graph, {{"x", Filled({1500}, 1)}}, {"a"}).ok());
  EXPECT_LE(budget_->held, kLimit);
}

TEST_F(Cache, TheLimitCoversWhatEachCompilationFoldsForItself) {
  constexpr int64_t kLimit = 4 << 20, kLength = 1 << 18;
  Builder b;
  const Value table = b.Constant(Filled({kLength}, 1)), x = b.Placeholder("x", kF32, {});
  for (int i = 0; i < 30; ++i) b.Name("y" + std::to_string(i), Sum(x * (table + i)));
  const Graph graph = Must(b.Build());
  Executor executor(device_, {.cache_bytes = kLimit});
  for (int i = 0; i < 30; ++i) {
    ASSERT_TRUE(executor.Run(graph, {{"x", T("f32 1")}}, {"y" + std::to_string(i)}).ok());
    EXPECT_LE(budget_->held, kLimit + 2 * kLength * sizeof(float));
  }
  EXPECT_GT(budget_->given, 30 * kLength * sizeof(float));
}

TEST_F(Cache, AFedShapeNeitherCompilesNorFoldsAgain) {
  const Graph graph = Model();
  Executor executor(device_);
  ASSERT_TRUE(Runs(executor, graph, 1));
  const int64_t compiled = executor.stats().compilations;
  for (int rows = 2; rows < 30; ++rows) ASSERT_TRUE(Runs(executor, graph, rows));
  EXPECT_EQ(executor.stats().compilations, compiled);
  EXPECT_EQ(MatricesHeld(), 3);
}

TEST_F(Cache, DequantisedWeightsOfTwoFetchesDoNotEvictEachOther) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {1, kWidth});
  Random random(1);
  for (const char* name : {"encoded", "decoded"})
    b.Fetch(name,
            MatMul(x, Cast(b.Constant(SmallNumbers(kU8, {kWidth, kWidth}, random)), kF32) * 2));
  const Graph graph = Must(b.Build());
  Executor executor(device_, {.cache_bytes = kMatrixBytes});
  for (const char* name : {"encoded", "decoded"})
    ASSERT_TRUE(executor.Run(graph, {{"x", Filled({1, kWidth}, 1)}}, {name}).ok());
  EXPECT_EQ(MatricesHeld(), 4);
}

TEST_F(Cache, ThreadsMayRunClearAndDropAtOnce) {
  const Graph shared = Model();
  Executor executor(device_, {.cache_bytes = 1 << 18});
  std::vector<std::jthread> threads(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      for (int i = 0; i < 12; ++i) {
        EXPECT_TRUE(Runs(executor, i % 4 == thread ? Model() : shared, 1 + i % 3, i % 2 == 0));
        if (i % 5 == thread) executor.ClearCache();
      }
    });
  }
  threads.clear();
  executor.ClearCache();
  EXPECT_EQ(budget_->held, 0);
}

}  // namespace
}  // namespace stillgraph::test
