#include <atomic>
#include <thread>

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

Executable Adding(const Tensor& number, const CompileOptions& options = {}) {
  Builder b;
  b.Fetch("y", b.Placeholder("x", number.dtype(), {"n"}) + number);
  return Must(Compile(Must(b.Build()), Device::Cpu(), options));
}

Tensor ResultOf(Context& context, const Tensor& x) {
  Tensor y;
  EXPECT_EQ(context.Run({x}, {&y, 1}), absl::OkStatus());
  return y;
}

TEST(ContextPool, EachRunSeesOneWholeModelWhileTheyAreSwapped) {
  constexpr int kThreads = 4, kSwaps = 30;
  ContextPool pool(Adding(Tensor::OfScalar<int64_t>(0)));
  ASSERT_EQ(pool.Reserve(2, {{"n", 8}}), absl::OkStatus());
  std::atomic<int64_t> newest_served = -1;
  const auto serve = [&] {
    Tensor y;
    for (int64_t version = 0, count = 0; version < kSwaps; ++count) {
      ContextPool::Lease lease = pool.Acquire();
      EXPECT_LE(std::exchange(version, lease.version()), lease.version());
      const int64_t length = 1 + count % 16;
      EXPECT_EQ(lease->Run({Repeated(T("i64 [100]"), length)}, {&y, 1}), absl::OkStatus());
      EXPECT_TRUE(Same(y, Repeated(Tensor::Of<int64_t>({100 + version}), length)));
      newest_served = version;
      std::this_thread::yield();
    }
  };
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) thread = std::jthread(serve);
  for (int64_t version = 1; version <= kSwaps; ++version) {
    while (newest_served != version - 1) std::this_thread::yield();
    EXPECT_EQ(pool.Swap(Adding(Tensor::OfScalar(version))), absl::OkStatus());
  }
}

TEST(ContextPool, NoSwapIsLostAmongOthers) {
  const Executable executable = Adding(T("i64 1"));
  ContextPool pool(executable);
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 20; ++i) {
        EXPECT_EQ(pool.Swap(executable), absl::OkStatus());
        EXPECT_EQ(pool.Reserve(2, {{"n", 8}}), absl::OkStatus());
      }
    });
  }
  threads.clear();
  EXPECT_EQ(pool.Acquire().version(), 60);
}

TEST(ContextPool, TheOldModelLivesAsLongAsItsLastLease) {
  auto weight = std::make_shared<int64_t>(1);
  const std::weak_ptr<int64_t> watched = weight;
  auto pool =
      std::make_unique<ContextPool>(Adding(Must(Tensor::Wrap(weight.get(), {}, {}, weight))));
  weight.reset();
  ContextPool::Lease lease = pool->Acquire();
  ASSERT_EQ(pool->Swap(Adding(T("i64 2"))), absl::OkStatus());
  EXPECT_TRUE(Same(ResultOf(*lease, T("i64 [10]")), T("i64 [11]")));
  EXPECT_FALSE(watched.expired());
  lease = pool->Acquire();
  EXPECT_TRUE(watched.expired());
  pool.reset();
  EXPECT_TRUE(Same(ResultOf(*lease, T("i64 [10]")), T("i64 [12]")));
}

TEST(ContextPool, AFeedCannotChangeAFixedSize) {
  const auto of_width = [](const Dim& width) {
    Builder b;
    b.Fetch("y", -b.Placeholder("x", kI64, {"n", width}));
    return Must(Compile(Must(b.Build()), Device::Cpu()));
  };
  ContextPool pool(of_width(32));
  EXPECT_TRUE(Fails(pool.Swap(of_width(48)), "is i64[n,48], but the pool's is i64[n,32]"));
  EXPECT_EQ(pool.Swap(of_width("any")), absl::OkStatus());
}

TEST(ContextPool, AModelThatWillNotDoLeavesTheOldOneServing) {
  ContextPool pool(Adding(T("i64 1")));
  EXPECT_TRUE(Fails(pool.Reserve(1, {{"m", 8}}), "unknown symbol \"m\""));
  EXPECT_TRUE(Fails(pool.Reserve(-1, {}), "cannot be -1"));
  ASSERT_EQ(pool.Reserve(1, {{"n", 1 << 20}}), absl::OkStatus());
  EXPECT_TRUE(Fails(pool.Swap(Adding(T("f32 1"))), "\"x\" is f32[n], but the pool's is i64[n]"));
  EXPECT_TRUE(Fails(pool.Swap(Adding(T("i64 1"), {.fetches = {"y", "x"}})),
                    "the new model's fetches are (y, x), but the pool's are (y)"));
  Builder b;
  b.Fetch("y", Sort(b.Placeholder("x", kI64, {"n"})));
  const Executable greedy =
      Must(Compile(Must(b.Build()), Device::Cpu(), {.memory_limit = 1 << 16}));
  EXPECT_TRUE(absl::IsResourceExhausted(pool.Swap(greedy)));
  EXPECT_EQ(pool.Acquire().version(), 0);
  EXPECT_TRUE(Same(ResultOf(*pool.Acquire(), T("i64 [10]")), T("i64 [11]")));
}

TEST(ContextPool, AStateLastsForOneLease) {
  Builder b;
  b.Fetch("next", b.Placeholder("total", kI64, {}) + b.Placeholder("x", kI64, {}));
  ContextPool pool(Must(Compile(Must(b.Build()), Device::Cpu(),
                                {.fetches = {"next"}, .state = {{"total", "next"}}})));
  for (int request = 0; request < 2; ++request) {
    ContextPool::Lease lease = pool.Acquire();
    EXPECT_EQ(lease.executable().feed_types().size(), 1);
    EXPECT_TRUE(Same(ResultOf(*lease, T("i64 5")), T("i64 5")));
    EXPECT_TRUE(Same(ResultOf(*lease, T("i64 1")), T("i64 6")));
  }
}

}  // namespace
}  // namespace stillgraph::test
