// Which threads a run uses, and ending one early.
#include <ctime>
#include <filesystem>
#include <future>
#include <thread>

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using namespace std::chrono_literals;
using enum DType;
using Clock = std::chrono::steady_clock;
using Job = absl::AnyInvocable<void() &&>;

int64_t ThreadsOfProcess() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
}

void RunSomethingLarge(const Device& device) {
  Builder b;
  b.Fetch("y", Sum(Softmax(b.Placeholder("x", kF32, {"n", 4}))));
  const Tensor x = Repeated(T("f32 [[1, 1, 1, 1]]"), 100000);
  EXPECT_TRUE(Same(Must(Executor(device).Run(Must(b.Build()), {{"x", x}}))["y"], T("f32 100000")));
}

TEST(Threads, OneAskedForStartsNone) {
  const int64_t before = ThreadsOfProcess();
  const Device alone = Device::Cpu({.threads = 1}), three = Device::Cpu({.threads = 3});
  RunSomethingLarge(alone);
  EXPECT_EQ(ThreadsOfProcess(), before);
  RunSomethingLarge(three);
  EXPECT_GE(ThreadsOfProcess(), before + 2);
}

TEST(Threads, IdleWorkersSleep) {
  const Device device = Device::Cpu({.threads = 4});
  RunSomethingLarge(device);
  std::this_thread::sleep_for(100ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(300ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
}

TEST(Threads, AServiceLendsItsOwn) {
  std::vector<std::jthread> lent;
  RunSomethingLarge(
      Device::Cpu({.threads = 3, .schedule = [&](Job job) { lent.emplace_back(std::move(job)); }}));
  EXPECT_GE(lent.size(), 2);
}

TEST(Threads, ARunDoesNotWaitForJobsThatComeLateOrNever) {
  const int64_t before = ThreadsOfProcess();
  std::vector<Job> queued;
  RunSomethingLarge(
      Device::Cpu({.threads = 3, .schedule = [&](Job job) { queued.push_back(std::move(job)); }}));
  EXPECT_EQ(queued.size(), 2);
  for (Job& job : queued) std::move(job)();  // The device is gone by now.

  RunSomethingLarge(Device::Cpu({.threads = 3, .schedule = [](Job) {}}));
  RunSomethingLarge(
      Device::Cpu({.threads = 3, .schedule = [](Job) { throw std::runtime_error("full"); }}));
  EXPECT_LE(ThreadsOfProcess(), before);
}

// Each fetch would take many minutes at the long size, though its feed is one element.
class Interruption : public ::testing::TestWithParam<std::string> {
 protected:
  static Graph Endless() {
    Builder b;
    const Value x = b.Placeholder("x", kF32, {"n", "n"});
    b.Name("sum", Sum(Exp(x)));
    b.Name("totals", Max(x) + Sum(Sum(x, {.axes = {1}})));
    b.Name("rows", Sum(Max(Softmax(x), {.axes = {1}})));
    b.Name("scatter", Scatter(Slice(x, {.end = 1}), BroadcastTo(b.Constant(0), {"n"}), x,
                              {.mode = ScatterMode::kAdd}));
    return Must(b.Build());
  }

  absl::Status Run(int64_t n, const RunOptions& options) {
    const Tensor x = Must(Tensor::Wrap(&zero_, {n, n}, {0, 0}));
    Tensor outputs[1];
    absl::Status status = context_.Run({x}, outputs, options);
    EXPECT_EQ(outputs[0].is_null(), !status.ok());
    return status;
  }

  static constexpr int64_t kLong = 1 << 21;
  const float zero_ = 0;
  Context context_{
      Must(Compile(Endless(), Device::Cpu({.threads = 2}), {.fetches = {GetParam()}}))};
};

TEST_P(Interruption, ADeadlineEndsTheRunAndTheNextWorks) {
  EXPECT_TRUE(absl::IsDeadlineExceeded(Run(kLong, {.deadline = Clock::now() + 200ms})));
  EXPECT_TRUE(absl::IsDeadlineExceeded(Run(2, {.deadline = Clock::now()})));
  EXPECT_EQ(Run(2, {.deadline = Clock::now() + 1h}), absl::OkStatus());
}

TEST_P(Interruption, AnotherThreadCancelsTheRun) {
  std::stop_source source;
  auto run =
      std::async(std::launch::async, [&] { return Run(kLong, {.stop = source.get_token()}); });
  EXPECT_EQ(run.wait_for(200ms), std::future_status::timeout);
  source.request_stop();
  EXPECT_TRUE(absl::IsCancelled(run.get()));
  EXPECT_EQ(Run(2, {}), absl::OkStatus());
}

TEST_P(Interruption, TheCallersOwnThreadIsAskedWhetherToStop) {
  int asked = 0;
  const auto third_time = [&, caller = std::this_thread::get_id()] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return ++asked == 3;
  };
  EXPECT_TRUE(absl::IsCancelled(Run(kLong, {.should_stop = third_time})));
  EXPECT_EQ(asked, 3);
  EXPECT_EQ(Run(2, {.should_stop = third_time}), absl::OkStatus());
}

INSTANTIATE_TEST_SUITE_P(, Interruption, ::testing::Values("sum", "totals", "rows", "scatter"),
                         [](const auto& info) { return info.param; });

TEST(Deadline, EndsAMatMulOrASortOnAnExecutor) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n", "n"});
  b.Name("product", MatMul(x, x));
  b.Name("sorted", ArgSort(Reshape(x, {-1})));
  b.Name("best", TopK(Reshape(x, {-1}), 1000).indices);
  const Graph graph = Must(b.Build());
  Random random(1);
  const Tensor feed = Repeated(RandomTensor(kF32, {1, 2500}, random), 2500);
  Executor executor(Device::Cpu({.threads = 1}));
  for (const char* fetch : {"product", "sorted", "best"}) {
    EXPECT_TRUE(absl::IsDeadlineExceeded(
        executor.Run(graph, {{"x", feed}}, {fetch}, {.deadline = Clock::now() + 1ms}).status()));
  }
}

}  // namespace
}  // namespace stillgraph::test
