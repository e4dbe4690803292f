// What a program can see of its runs.
#include "gmock/gmock.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;
using ::testing::HasSubstr;

Graph Network() {
  Random random(1);
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n", 16, 64, 64});
  const Value maps = b.Name("maps", Conv(x, SmallNumbers(kF32, {64, 8, 5, 3}, random),
                                         {.stride = {2}, .dilation = {1, 2}, .groups = 2}));
  b.Fetch("order", ArgSort(b.Name("means", Mean(maps, {.axes = {2, 3}}))));
  return Must(b.Build());
}

TEST(Profile, HasEachStepWithItsOpAndSortsThemByTime) {
  const Executable executable = Must(Compile(Network(), Device::Cpu()));
  Context context(executable);
  Random random(2);
  const Tensor x = SmallNumbers(kF32, {4, 16, 64, 64}, random);
  Tensor plain, profiled;
  Profile profile;
  ASSERT_EQ(context.Run({x}, {&plain, 1}), absl::OkStatus());
  for (int run = 0; run < 2; ++run) {
    const auto start = std::chrono::steady_clock::now();
    ASSERT_EQ(context.Run({x}, {&profiled, 1}, {.profile = &profile}), absl::OkStatus());
    const std::chrono::duration<double, std::micro> whole =
        std::chrono::steady_clock::now() - start;
    EXPECT_TRUE(Same(profiled, plain));
    std::string lines;
    double by_step = 0, by_op = 0;
    for (const Profile::Step& step : profile.steps) {
      lines += step.ToString() + "\n";
      for (const Profile::Step& inner : step.steps) lines += "  " + inner.ToString() + "\n";
      by_step += step.microseconds;
    }
    EXPECT_EQ(lines, executable.Plan());
    for (const auto& [op, microseconds] : profile.ByOp()) by_op += microseconds;
    EXPECT_NEAR(by_op, by_step, 1e-6 * by_step);
    EXPECT_GT(by_step, 0);
    EXPECT_LT(by_step, whole.count());
  }
  EXPECT_THAT(executable.Plan(), HasSubstr(" 5x3, stride 2, dilation 1x2, groups 2"));
  EXPECT_THAT(profile.ByOp(),
              ::testing::IsSupersetOf(
                  {::testing::Key("Conv"), ::testing::Key("Mean"), ::testing::Key("ArgSort")}));

  const Profile made{
      {{.kind = "pass", .shape = "[2]", .op = "Add", .bytes = 8000, .microseconds = 1},
       {.kind = "sort", .shape = "[3]", .op = "Sort", .microseconds = 5},
       {.kind = "pass", .shape = "[4]", .op = "Add", .microseconds = 2}}};
  EXPECT_EQ(made.ToString(), R"(     time   share    GB/s  step
  5.00 us   62.5%       -  sort [3]
  2.00 us   25.0%       -  pass [4]
  1.00 us   12.5%     8.0  pass [2]

     time   share  op
  5.00 us   62.5%  Sort
  3.00 us   37.5%  Add
)");
}

TEST(Profile, HasOnlyTheStepsThatRanAndNoneAfterAnError) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  b.Fetch("y", If(b.Placeholder("sorts", kBool, {}), Sort(x), Exp(x)));
  const Graph graph = Must(b.Build());
  Executor executor(Device::Cpu());
  Profile profile;
  for (const bool sorts : {true, false}) {
    Must(executor.Run(graph, {{"x", T("f32 [2, 1]")}, {"sorts", Tensor::OfScalar(sorts)}}, {"y"},
                      {.profile = &profile}));
    EXPECT_THAT(profile.ByOp(), ::testing::ElementsAre(::testing::Key(sorts ? "Sort" : "Exp")));
  }
  EXPECT_FALSE(executor.Run(graph, {}, {"y"}, {.profile = &profile}).ok());
  EXPECT_TRUE(profile.steps.empty());
}

TEST(Stats, CountCompilationsHitsAndBytes) {
  const Graph graph = Network();
  Executor executor(Device::Cpu());
  Random random(2);
  for (const int64_t n : {1, 2, 3})
    Must(executor.Run(graph, {{"x", SmallNumbers(kF32, {n, 16, 64, 64}, random)}}));
  Must(executor.Run(graph, {{"maps", SmallNumbers(kF32, {1, 64, 30, 30}, random)}}));
  EXPECT_EQ(executor.stats().compilations, 2);
  EXPECT_EQ(executor.stats().hits, 2);
  EXPECT_GT(executor.stats().bytes, 3 * 64 * 30 * 30 * 4);
  executor.ClearCache();
  EXPECT_EQ(executor.stats().bytes, 0);
}

TEST(Stats, BytesFollowTheWeightsAndTheWorkingMemory) {
  constexpr int64_t kMiB = 1 << 20;
  Random random(1);
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n", 512});
  b.Fetch("y", Sort(Reshape(MatMul(x, SmallNumbers(kF32, {512, 512}, random)), {-1})));
  const Executable executable = Must(Compile(Must(b.Build()), Device::Cpu({.threads = 1})));
  // The matrix, as it was given and packed.
  EXPECT_NEAR(executable.bytes(), 2 * kMiB, kMiB / 8.0);
  Context context(executable);
  EXPECT_LT(context.bytes(), kMiB / 8);
  ASSERT_EQ(context.Reserve({{"n", 1024}}), absl::OkStatus());
  EXPECT_GE(context.bytes(), 2 * kMiB);
  ContextPool pool(executable);
  ASSERT_EQ(pool.Reserve(3, {{"n", 1024}}), absl::OkStatus());
  EXPECT_EQ(pool.bytes(), executable.bytes() + 3 * context.bytes());
}

}  // namespace
}  // namespace stillgraph::test
