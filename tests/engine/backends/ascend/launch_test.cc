// How operators are prepared, launched again, and given memory.
#include <tuple>

#include "stillgraph/tests/engine/backends/ascend/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Launches = AscendTest;

// first, first + step and so on.
Tensor Steps(int64_t count, int64_t first, int64_t step) {
  std::vector<int64_t> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = first + i * step;
  return Must(Tensor::Of<int64_t>({count}, values));
}

Tensor Descending(int64_t count, const Device& npu) {
  return Must(Steps(count, count, -1).ToDevice(npu));
}

AssertionResult Ascends(const Tensor& tensor) {
  return Same(Must(tensor.ToHost()), Steps(tensor.element_count(), 1, 1));
}

TEST_F(Launches, ARepeatedRunPreparesAndAllocatesNothing) {
  const Device npu = Npu();
  Context context(Must(Compile(Product(), npu)));
  const Stream stream = Must(Stream::Create(npu));
  const Tensor x = On(npu, "f32 [[1, 1]]");
  Tensor y;
  ASSERT_OK(context.Run({x}, {&y, 1}));
  const int64_t operators = SecondPhases();
  EXPECT_EQ(FirstPhases(), operators);
  ASSERT_OK(T("f32 [[1, 0]]").CopyTo(x));
  Restart();
  ASSERT_OK(context.Run({x}, {&y, 1}));
  ASSERT_OK(context.Run({x}, {&y, 1}, stream));
  ASSERT_OK(stream.Synchronize());
  EXPECT_EQ(SecondPhases(), 2 * operators);
  EXPECT_EQ(FirstPhases(), 0);
  for (const char* symbol :
       {"aclCreateTensor", "aclrtMalloc", "aclrtMallocHost", "aclrtMemcpyAsync"})
    EXPECT_EQ(CallsOf(symbol), 0) << symbol;
  EXPECT_TRUE(Holds(y, "f32 [[2, 3]]"));
}

TEST_F(Launches, OnlyOperatorsWhoseAddressesHaveChangedArePreparedAgain) {
  const Device npu = Npu();
  Context context(AffineFor(npu));
  const Tensor x = On(npu, "f32 [1, 2]"), other = On(npu, "f32 [3, 4]");
  Tensor y, z = On(npu, "f32 [0, 0]");
  ASSERT_OK(context.Run({x}, {&y, 1}));
  Restart();
  ASSERT_OK(context.Run({other}, {&y, 1}));
  EXPECT_EQ(FirstPhases(), 1);
  EXPECT_EQ(CallsOf("aclnnMulGetWorkspaceSize"), 1);
  ASSERT_OK(context.Run({other}, {&z, 1}));
  EXPECT_EQ(FirstPhases(), 2);
  EXPECT_EQ(CallsOf("aclnnAddGetWorkspaceSize"), 1);
  EXPECT_TRUE(Holds(y, "f32 [7, 9]"));
  EXPECT_TRUE(Holds(z, "f32 [7, 9]"));
  EXPECT_EQ(LiveCount("executor"), 2);
}

TEST_F(Launches, NewSizesOrStridesAtTheSameAddressesArePreparedAgain) {
  const Device npu = Npu();
  Context context(AffineFor(npu));
  const Tensor all = On(npu, "f32 [1, 2, 3]"), room = On(npu, "f32 [0, 0, 0]");
  const std::tuple<int64_t, int64_t, const char*> cases[] = {{2, 1, "f32 [3, 5, 0]"},
                                                             {2, 2, "f32 [3, 7, 0]"},
                                                             {3, 1, "f32 [3, 5, 7]"},
                                                             {3, 0, "f32 [3, 3, 3]"}};
  for (const auto& [size, stride, expected] : cases) {
    const Tensor x = Must(Tensor::WrapOnDevice(npu, kF32, all.device_data(), {size}, {stride}));
    Tensor y = Must(room.Slice(0, 0, size));
    ASSERT_OK(context.Run({x}, {&y, 1}));
    EXPECT_TRUE(Holds(room, expected));
  }
}

TEST_F(Launches, OneShotExecutorsGiveTheSameAnswers) {
  const std::tuple<Graph, const char*, const char*> cases[] = {
      {Product(), "f32 [[1, 1]]", "f32 [[5, 7]]"},
      {Running(), "f32 [1, 2]", "f32 [2, 6]"},
      {Lookup(), "i32 [3, 1]", "f32 [30, 10]"},
      {Positives(), "f32 [1, 0, 2]", "f32 [2, 4]"},
      {Tally(), "i32 [2, 2, 0, 2]", "f32 [1, 0, 3]"}};
  const Device npu = Npu();
  for (const bool repeatable : {true, false}) {
    for (const auto& [graph, feed, expected] : cases) {
      SCOPED_TRACE(feed);
      Restart({.repeatable = repeatable});
      Context context(Must(Compile(graph, npu)));
      const Tensor x = On(npu, feed);
      Tensor y;
      ASSERT_OK(context.Run({x}, {&y, 1}));
      Restart({.repeatable = repeatable});
      ASSERT_OK(context.Run({x}, {&y, 1}));
      EXPECT_TRUE(Holds(y, expected));
      // CANN is not asked again what it has refused.
      EXPECT_EQ(CallsOf("aclSetAclOpExecutorRepeatable") + CallsOf("aclrtMalloc"), 0);
      if (repeatable) continue;
      EXPECT_EQ(FirstPhases(), SecondPhases());
      EXPECT_EQ(LiveCount("executor") + LiveCount("tensor"), 0);
    }
  }
}

TEST_F(Launches, TheWorkspaceGrowsUnderQueuedRuns) {
  const Device npu = Npu();
  Context context(Must(Compile(Ordered(), npu)));
  const Stream streams[] = {Must(Stream::Create(npu)), Must(Stream::Create(npu))};
  ASSERT_OK(context.Reserve({{"n", 40000}}));
  std::vector<Tensor> results;
  for (int i = 0; const int64_t count : {3, 10000, 20000, 40000, 5})
    results.push_back(Must(RunOne(context, Descending(count, npu), streams[i++ / 2 % 2])));
  for (const Stream& stream : streams) ASSERT_OK(stream.Synchronize());
  for (const Tensor& y : results) EXPECT_TRUE(Ascends(y));
  // Beside the results there is one arena and one workspace.
  EXPECT_EQ(LiveCount("device allocation"), results.size() + 2);
}

TEST_F(Launches, TheWorkspaceGrowsWithinARun) {
  Builder b;
  const Value x = b.Placeholder("x", kI64, {"n"});
  b.Fetch("y", Sort(Concat({Sort(x), x + 10000})));
  const Device npu = Npu();
  Context context(Must(Compile(Must(b.Build()), npu)));
  EXPECT_TRUE(Ascends(Must(RunOne(context, Descending(10000, npu)))));
}

TEST_F(Launches, AQueuedRunKeepsItsMemoryWhenItsContextIsDropped) {
  const Device npu = Npu();
  const Stream stream = Must(Stream::Create(npu));
  Tensor y;
  ASSERT_OK(Context(Must(Compile(Ordered(), npu))).Run({Descending(9, npu)}, {&y, 1}, stream));
  EXPECT_GT(AscendDouble().Queued(), 0);
  EXPECT_EQ(LiveCount("device allocation"), 4);  // The feed, the output, the arena, the workspace.
  ASSERT_OK(stream.Synchronize());
  EXPECT_EQ(LiveCount("device allocation"), 1);
  EXPECT_TRUE(Ascends(y));
}

TEST_F(Launches, ALimitRefusesARunBeforeAnythingIsAllocated) {
  const Device npu = Npu();
  Context context(Must(Compile(Ordered(), npu, {.memory_limit = 100000})));
  const Tensor x = Descending(10000, npu);
  Restart();
  for (const absl::Status& status :
       {RunOne(context, x).status(), context.Reserve({{"n", 20000}})}) {
    EXPECT_TRUE(absl::IsResourceExhausted(status));
    EXPECT_TRUE(Fails(status, "but the memory limit is 100000"));
  }
  EXPECT_EQ(CallsOf("aclrtMalloc"), 0);
  EXPECT_TRUE(Ascends(Must(RunOne(context, Descending(100, npu)))));
}

TEST_F(Launches, AfterReserveOnlyTheWorkspaceIsLeftToAllocate) {
  const Device npu = Npu();
  Context context(Must(Compile(Ordered(), npu)));
  const Tensor all = Descending(1000, npu), room = Must(all.Copy());
  ASSERT_OK(context.Reserve({{"n", 1000}}));
  Restart();
  for (const int n : {2, 1000, 7, 999}) {
    Tensor y = Must(room.Slice(0, 0, n));
    ASSERT_OK(context.Run({Must(all.Slice(0, 1000 - n, 1000))}, {&y, 1}));
    EXPECT_TRUE(Ascends(y));
  }
  EXPECT_EQ(CallsOf("aclrtMalloc"), 1);
}

TEST_F(Launches, FeedsAndOutputsMayBeAnySliceOfALargerTensor) {
  const Device npu = Npu();
  constexpr int64_t kLength = 70, kCount = 3;
  Random random(1);
  for (const DType dtype : {kU8, kF16, kF32, kI64}) {
    Builder b;
    const Value x = b.Placeholder("x", dtype, {"n"});
    b.Fetch("sum", x + x);
    b.Fetch("sorted", Sort(x));
    b.Fetch("copy", x);
    const Graph graph = Must(b.Build());
    for (const std::string fetch : {"sum", "sorted", "copy"}) {
      Context context(Must(Compile(graph, npu, {.fetches = {fetch}})));
      Context reference(Must(Compile(graph, Device::Reference(), {.fetches = {fetch}})));
      // The feed and the output are in one tensor, and so are each other's neighbours.
      for (const auto& [from, to] : {std::pair(3, 0), {1, 4}, {67, 64}, {16, 67}, {62, 31}}) {
        const Tensor here = SmallNumbers(dtype, {kLength}, random),
                     there = Must(here.ToDevice(npu));
        for (const auto& [all, runner] : {std::pair(&here, &reference), {&there, &context}}) {
          Tensor y = Must(all->Slice(0, to, to + kCount));
          ASSERT_OK(runner->Run({Must(all->Slice(0, from, from + kCount))}, {&y, 1}));
        }
        EXPECT_TRUE(Same(Must(there.ToHost()), here)) << fetch << " from " << from << " to " << to;
      }
    }
  }
}

}  // namespace
}  // namespace stillgraph::test
