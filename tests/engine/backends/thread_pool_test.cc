#include "stillgraph/engine/backends/cpu/threads/thread_pool.h"

#include <filesystem>
#include <fstream>
#include <latch>

#include "gtest/gtest.h"
#include "stillgraph/engine/backends/cpu/threads/processors.h"

namespace stillgraph::internal {
namespace {

namespace fs = std::filesystem;

TEST(ThreadPool, RunsEachTaskOnceAndLendsEachWorkerToOneAtATime) {
  ThreadPool pool(4);
  for (int round = 0; round < 2000; ++round) {
    // Not atomic: ThreadSanitizer judges whether they are shared safely.
    std::vector<int> runs(round % 23), by_worker(4);
    pool.Run(runs.size(), [&](int task, int worker) {
      ++runs[task];
      ++by_worker.at(worker);
    });
    ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
  }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    std::latch all_inside(3);
    pool.Run(3, [&](int, int) { all_inside.arrive_and_wait(); });
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20) << "the workers kept spinning";
  }
}

TEST(ThreadPool, ACallerThatFindsItBusyWorksAlone) {
  ThreadPool pool(2);
  std::atomic<int> inner_tasks = 0;
  pool.Run(2, [&](int, int) {
    const std::thread::id caller = std::this_thread::get_id();
    pool.Run(5, [&](int, int) { inner_tasks += std::this_thread::get_id() == caller; });
  });
  EXPECT_EQ(inner_tasks, 10);
}

TEST(CgroupQuota, IsTheTightestOnTheWayUp) {
  const fs::path root = ::testing::TempDir();
  const auto write = [&](const char* path, const char* text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  const auto quota = [&](const char* membership) {
    write("membership", membership);
    return CgroupQuota(root / "membership", root / "cgroup");
  };
  write("cgroup/cpu.max", "max 100000\n");
  write("cgroup/pod/cpu.max", "250000 100000\n");
  write("cgroup/pod/job/cpu.max", "800000 100000\n");
  write("cgroup/cpu/old/cpu.cfs_quota_us", "50000\n");
  write("cgroup/cpu/old/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota("0::/pod/job\n"), 3);
  EXPECT_EQ(quota("0::/\n"), std::nullopt);
  EXPECT_EQ(quota("5:cpuset:/pod\n4:cpu,cpuacct:/old\n"), 1);
  EXPECT_EQ(quota("nonsense\n"), std::nullopt);
}

}  // namespace
}  // namespace stillgraph::internal
