// A service's own memory, its limits, and what happens when there is none.
#include "stillgraph/tests/support/memory.h"

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

// The transpose needs all of `outer` in the arena.
Graph Outer() {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  const Value outer = b.Name("outer", ExpandDims(x, 1) * x);
  b.Fetch("total", Sum(outer + Transpose(outer)));
  return Must(b.Build());
}

Tensor Ones(int64_t count) { return Repeated(T("f32 [1]"), count); }

class Memory : public ::testing::Test {
 protected:
  std::shared_ptr<Budget> budget_ = std::make_shared<Budget>();
  Device device_ = Device::Cpu({.threads = 2, .memory = budget_});
};

TEST_F(Memory, ComesFromTheServiceAndGoesBackWithTheLastHandle) {
  Tensor outputs[1];
  {
    Context context(Must(Compile(Outer(), device_)));
    ASSERT_EQ(context.Run({Ones(1000)}, outputs), absl::OkStatus());
    EXPECT_GT(budget_->held, 4'000'000);
  }
  EXPECT_EQ(budget_->held, 4);
  EXPECT_TRUE(Same(outputs[0], T("f32 2e6")));
  outputs[0] = {};
  EXPECT_EQ(budget_->held, 0);
}

TEST_F(Memory, AFailureNamesTheNodeAndTheNextRunWorks) {
  budget_->most = 1'000'000;
  for (const char* fetch : {"total", "outer"}) {
    Context context(Must(Compile(Outer(), device_, {.fetches = {fetch}})));
    Tensor outputs[1];
    const absl::Status status = context.Run({Ones(1000)}, outputs);
    EXPECT_TRUE(absl::IsResourceExhausted(status));
    EXPECT_TRUE(Fails(status, "Multiply: "));
    EXPECT_TRUE(Fails(status, "cannot allocate"));
    EXPECT_TRUE(Fails(status, "(node \"outer\")"));
    EXPECT_TRUE(outputs[0].is_null());
    EXPECT_EQ(context.Run({Ones(3)}, outputs), absl::OkStatus());
    EXPECT_EQ(*outputs[0].data<float>(), outputs[0].rank() == 0 ? 18 : 1);
  }
}

TEST_F(Memory, AFailureToPackOrFoldNamesTheNode) {
  budget_->most = 1000;
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n", 100});
  const Value weights = b.Constant(Repeated(T("f32 [[1, 2, 3, 4, 5, 6, 7, 8, 9]]"), 100));
  b.Name("product", MatMul(x, weights));
  b.Name("scaled", ExpandDims(x, -1) * b.Name("folded", Exp(weights)));
  const Graph graph = Must(b.Build());
  EXPECT_TRUE(Fails(Compile(graph, device_, {.fetches = {"product"}}),
                    "MatMul: packed weights: cannot allocate"));
  EXPECT_TRUE(Fails(Compile(graph, device_, {.fetches = {"scaled"}}), "(node \"folded\")"));
}

TEST_F(Memory, APlanAboveTheLimitIsRefusedBeforeAnythingIsAllocated) {
  for (const char* fetch : {"total", "outer"}) {
    Context context(
        Must(Compile(Outer(), device_, {.fetches = {fetch}, .memory_limit = 1'000'000})));
    Tensor outputs[1];
    const int64_t calls = budget_->calls;
    const absl::Status status = context.Run({Ones(1000)}, outputs);
    EXPECT_TRUE(absl::IsResourceExhausted(status));
    EXPECT_TRUE(Fails(status, "but the memory limit is 1000000; this op needs the most, 4000000"));
    EXPECT_TRUE(Fails(status, "(node \"outer\")"));
    EXPECT_EQ(budget_->calls, calls);
    EXPECT_EQ(context.Run({Ones(400)}, outputs), absl::OkStatus());
    EXPECT_LE(budget_->held, 1'000'000);
  }
}

TEST_F(Memory, TheLimitHoldsForReserveAndAnExecutorButNotForTheCallersOutputs) {
  Context context(Must(Compile(Outer(), device_, {.memory_limit = 1'000'000})));
  EXPECT_TRUE(Fails(context.Reserve({{"n", 1000}}), "memory limit"));
  EXPECT_TRUE(
      Fails(Executor(device_, {.memory_limit = 1'000'000}).Run(Outer(), {{"x", Ones(1000)}}),
            "memory limit"));
  EXPECT_EQ(budget_->calls, 0);

  Context into(Must(Compile(Outer(), device_, {.fetches = {"outer"}, .memory_limit = 1'000'000})));
  Tensor outputs[] = {Must(Tensor::Empty(kF32, {1000, 1000}))};
  EXPECT_EQ(into.Run({Ones(1000)}, outputs), absl::OkStatus());
}

TEST_F(Memory, ReserveNeedsAValidSizeForEachSymbol) {
  Context context(Must(Compile(Outer(), device_)));
  EXPECT_TRUE(Fails(context.Reserve({}), "feed \"x\" needs a size for each symbol of [n]"));
  EXPECT_TRUE(Fails(context.Reserve({{"m", 1}}), "unknown symbol \"m\""));
  EXPECT_TRUE(Fails(context.Reserve({{"n", 1}, {"n", 2}}), "given twice"));
  EXPECT_TRUE(Fails(context.Reserve({{"n", -1}}), "negative size"));
  EXPECT_TRUE(Fails(context.Reserve({{"n", int64_t{1} << 40}}), "overflows 64 bits"));
}

TEST_F(Memory, TheLimitHoldsForAnOutputThatIsLargestWhenACountIsSmallest) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  b.Fetch("y", BroadcastTo(x, {Dim("n") - NonZero(x).shape()[1], "n"}));
  Context context(Must(Compile(Must(b.Build()), device_, {.memory_limit = 1'000'000})));
  Tensor outputs[1];
  EXPECT_TRUE(Fails(context.Run({Repeated(T("f32 [0]"), 1000)}, outputs), "memory limit"));
  EXPECT_EQ(context.Run({Ones(1000)}, outputs), absl::OkStatus());
}

TEST_F(Memory, AResultWhoseSizeDependsOnValuesTakesOnlyWhatItNeeds) {
  Builder b;
  b.Fetch("hits", NonZero(b.Placeholder("x", kF32, {"n"})));
  const Graph graph = Must(b.Build());
  const Tensor x = Repeated(T("f32 [0]"), 100000);
  x.mutable_data<float>()[7] = 1;
  const Tensor by_name = Must(Executor(device_).Run(graph, {{"x", x}}))["hits"];
  Tensor outputs[1];
  ASSERT_EQ(Context(Must(Compile(graph, device_))).Run({x}, outputs), absl::OkStatus());
  EXPECT_TRUE(Same(by_name, T("i64 [[7]]")));
  EXPECT_TRUE(Same(outputs[0], by_name));
  EXPECT_EQ(budget_->held, 2 * sizeof(int64_t));
}

TEST_F(Memory, TheLimitHoldsWhileAnErrorIsWorded) {
  Builder b;
  b.Fetch("y", Sum(Gather(Ones(3), Cast(b.Placeholder("x", kF32, {"n"}), kI64) + 2)));
  const Graph graph = Must(b.Build());
  Executor executor(device_, {.memory_limit = 1'000'000});
  budget_->most = 1'000'000;
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", Ones(1000000)}}),
                    "Gather: a value is out of range at element 0"));
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", Ones(10)}}), "Gather: index 3 at indices[0]"));
}

TEST_F(Memory, AFewOfALongRowNeedLittleOnAnyNumberOfThreads) {
  Builder b;
  b.Fetch("y",
          TopK(Cast(Arange(b, {.stop = 20000}), kF32) + b.Placeholder("x", kF32, {}), 2).indices);
  Executor executor(Device::Cpu({.threads = 64}), {.memory_limit = 4'000'000});
  EXPECT_TRUE(
      Same(Must(executor.Run(Must(b.Build()), {{"x", T("f32 1")}}))["y"], T("i64 [19999, 19998]")));
}

}  // namespace
}  // namespace stillgraph::test
