// A run may first try a variant that guesses the answers of the runs before it.
#include <chrono>
#include <memory>
#include <random>
#include <vector>

#include "stillgraph/engine/runtime/internal/variants.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

// With d = 2x, by a product: 12 // d if the sum of d is positive, and otherwise d without its first
// element.
Graph LateBranch() {
  Builder b;
  const Value doubled = MatMul(ExpandDims(b.Placeholder("x", kI32, {"n"}), 1), T("i32 [2]"));
  b.Fetch("y", If(Sum(doubled) > 0, FloorDivide(12, doubled), Slice(doubled, {.begin = 1})));
  return Must(b.Build());
}

// Counts the variants that each run takes.
class Counter {
 public:
  explicit Counter(const Graph& graph) : graph_(graph) {}

  int Run(const std::vector<Tensor>& feeds, bool succeeds = true) {
    internal::Specialisation known;
    const auto find = [&]() -> absl::StatusOr<internal::Runner*> {
      for (const auto& [each, runner] : runners_) {
        if (each == known) return runner.get();
      }
      const auto made =
          Must(internal::Compilation::Make(graph_, device_, {.recompile = true}, known));
      return runners_.emplace_back(known, std::make_unique<internal::Runner>(made)).second.get();
    };
    int runs = 0;
    const auto run = [&](internal::Runner& runner, absl::Span<Tensor> outputs) {
      internal::Interruption never;
      internal::RunSeed seed;
      ++runs;
      return runner.Run(feeds, outputs, seed, never);
    };
    Tensor y;
    EXPECT_EQ(RunVariants(known, find, run, {&y, 1}).ok(), succeeds);
    return runs;
  }

 private:
  const Graph graph_;
  const Device device_ = Device::Cpu();
  std::vector<std::pair<internal::Specialisation, std::unique_ptr<internal::Runner>>> runners_;
};

TEST(Guesses, SaveARunWhileTheyHold) {
  Counter counter(LateBranch());
  for (int run = 0; run < 2; ++run) EXPECT_EQ(counter.Run({T("i32 [1, 2]")}), 2);
  EXPECT_EQ(counter.Run({T("i32 [3, 1]")}), 1);
  EXPECT_EQ(counter.Run({T("i32 [3, 1, 1]")}), 1);
  EXPECT_EQ(counter.Run({T("i32 [-3, 1, 1]")}), 3) << "the guess is wrong";
  for (int run = 0; run < 3; ++run) EXPECT_EQ(counter.Run({T("i32 [-3, 1, 1]")}), 2);
  EXPECT_EQ(counter.Run({T("i32 [-3, 1, 1]")}), 1);
}

TEST(Guesses, OutlastBadFeeds) {
  Counter counter(LateBranch());
  for (int run = 0; run < 2; ++run) counter.Run({T("i32 [1, 2]")});
  for (const char* const bad : {"i32 [3, 0]", "f32 [1]"}) {
    counter.Run({T(bad)}, /*succeeds=*/false);
    EXPECT_EQ(counter.Run({T("i32 [1, 2]")}), 1) << bad;
  }
}

TEST(Guesses, ComeBackSoonAfterARareMiss) {
  Counter counter(LateBranch());
  for (int miss = 0; miss < 4; ++miss) {
    int asking = 0;
    for (int run = 0; run < 600; ++run) asking += counter.Run({T("i32 [1, 2]")}) - 1;
    EXPECT_LE(asking, 4);
    EXPECT_EQ(counter.Run({T("i32 [-1, -2]")}), 3);
  }
}

TEST(Guesses, AreNotMadeWhereAskingIsCheap) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n", "n"});
  b.Fetch("y", If(Sum(x) > 0, MatMul(x, x), x));
  Counter counter(Must(b.Build()));
  for (int run = 0; run < 4; ++run) EXPECT_EQ(counter.Run({T("f32 [[1]]")}), 2);
}

// The inner branch is on the outer one's costly side, which takes 10^12 steps for a long x.
TEST(Guesses, NeverRunTheSideThatIsNotChosen) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  const Value pairs = Sum(Sin(ExpandDims(x, 1) * x)), total = MatMul(x, x);
  b.Fetch("y", If(total < 100, If(pairs > 0, pairs, -pairs), total));
  const Graph graph = Must(b.Build());
  Executor executor(Device::Cpu());
  for (int run = 0; run < 4; ++run) ASSERT_TRUE(executor.Run(graph, {{"x", T("f32 [1]")}}).ok());
  const Tensor ones = Must(Tensor::Of<float>({1 << 20}, std::vector<float>(1 << 20, 1)));
  const RunOptions options{.deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30)};
  EXPECT_TRUE(Same(Must(executor.Run(graph, {{"x", ones}}, {}, options))["y"], T("f32 1048576")));
}

// Here the costly branch is also on the side that an earlier If does not choose.
TEST(Guesses, WaitForTheirOwnConfirmation) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"}), total = MatMul(x, x);
  const Value inner = If(total < 100, Sum(Sin(ExpandDims(x, 1) * x)), total);
  b.Fetch("y", If(If(b.Placeholder("flag", kBool, {}), total, inner) > 0, inner, -total));
  const Graph graph = Must(b.Build());
  Executor executor(Device::Cpu());
  const Tensor flag = T("bool true");
  for (int run = 0; run < 4; ++run)
    ASSERT_TRUE(executor.Run(graph, {{"x", T("f32 [1]")}, {"flag", flag}}).ok());
  const Tensor ones = Must(Tensor::Of<float>({1 << 20}, std::vector<float>(1 << 20, 1)));
  const RunOptions options{.deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30)};
  EXPECT_TRUE(Same(Must(executor.Run(graph, {{"x", ones}, {"flag", flag}}, {}, options))["y"],
                   T("f32 1048576")));
}

TEST(Guesses, ChangeNeitherResultsNorErrors) {
  const Graph graph = LateBranch();
  Executor executor(Device::Cpu());
  Context context(Must(Compile(graph, Device::Cpu(), {.recompile = true})));
  const struct {
    const char *x, *y;
  } cases[] = {{"i32 [1, 2]", "i32 [6, 3]"},
               {"i32 [-1, 0]", "i32 [0]"},
               {"i32 [-5, 2]", "i32 [4]"},
               {"i32 [3, 0]", nullptr},
               {"i32 [1, 1, 3]", "i32 [6, 6, 2]"}};
  std::mt19937 random(1);
  for (int streak = 0; streak < 60; ++streak) {
    const auto [x, expected] = cases[random() % std::size(cases)];
    for (uint32_t left = 1 + random() % 14; left > 0; --left) {
      Tensor y;
      const absl::Status status = context.Run({T(x)}, {&y, 1});
      const absl::StatusOr<NamedTensors> fetched = executor.Run(graph, {{"x", T(x)}});
      if (expected == nullptr) {
        ASSERT_TRUE(Fails(status, "division by zero"));
        ASSERT_TRUE(Fails(fetched, "division by zero"));
        ASSERT_TRUE(y.is_null());
      } else {
        ASSERT_TRUE(Same(y, T(expected)));
        ASSERT_TRUE(Same(Must(fetched)["y"], T(expected)));
      }
    }
  }
}

}  // namespace
}  // namespace stillgraph::test
