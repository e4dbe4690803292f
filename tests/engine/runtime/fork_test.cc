// What a process made before it forked still works in the child.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

// A child that hangs is ended by the alarm.
bool HoldsInAChild(absl::FunctionRef<bool()> condition) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(condition() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

class Fork : public ::testing::Test {
 protected:
  static Graph Total() {
    Builder b;
    b.Fetch("total", Sum(b.Placeholder("x", DType::kI32, {"n"})));
    return Must(b.Build());
  }
  bool Counts(const Tensor& ones) {
    const auto fetched = executor->Run(graph, {{"x", ones}});
    return fetched.ok() && *(*fetched)["total"].data<int64_t>() == ones.element_count();
  }

  const Graph graph = Total();
  const Tensor few = T("i32 [1]"), many = Repeated(few, 1 << 20);
  std::optional<Executor> executor{Device::Cpu({.threads = 3})};
};

TEST_F(Fork, TheChildStartsWorkersOfItsOwnAndCanEndThem) {
  ASSERT_TRUE(Counts(many));
  const auto let_workers_sleep = [] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); };
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  let_workers_sleep();
  EXPECT_TRUE(HoldsInAChild([&] {
    for (int i = 0; i < 5; ++i, let_workers_sleep()) {
      if (!Counts(many)) return false;
    }
    const bool had_workers = threads() == 3;
    executor.reset();
    return had_workers;
  }));
  EXPECT_TRUE(Counts(many));
}

TEST_F(Fork, AnotherThreadMayBeInTheMiddleOfARun) {
  const std::jthread busy([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) EXPECT_TRUE(Counts(i % 100 ? few : many));
  });
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(HoldsInAChild([&] { return Counts(many); })) << i;
}

TEST_F(Fork, AnotherThreadMayBeInTheMiddleOfCompiling) {
  const std::jthread busy([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); executor->ClearCache()) EXPECT_TRUE(Counts(few));
  });
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(HoldsInAChild([&] { return Counts(few); })) << i;
}

}  // namespace
}  // namespace stillgraph::test
