// A fork-join pool in which the caller works too.
//
// Each worker starts on its own share of the tasks, so from one call to the next it meets the same
// data, which may still be in its caches. When that is done it takes from the ends of the others'.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/runtime/backend/fork_guard.h"

namespace stillgraph::internal {

class ThreadPool : public std::enable_shared_from_this<ThreadPool> {
 public:
  // `worker` is below threads(), and no two tasks of one call run as the same worker at once.
  using Task = absl::FunctionRef<void(int task, int worker)>;

  // A task should be some microseconds of work, since handing it over costs a fraction of one.
  static constexpr int64_t kMinTaskBytes = 128 << 10;

  using Schedule = decltype(CpuOptions::schedule);

  // `threads` includes the caller. The others are started by the first call that has work for them.
  // With `schedule` they are borrowed from the user's pool instead, and a shared_ptr must then own
  // this one.
  explicit ThreadPool(int threads, Schedule schedule = nullptr)
      : threads_(threads), schedule_(std::move(schedule)), shares_(threads) {}
  ~ThreadPool();

  int threads() const { return threads_; }

  // How many tasks to make of work that touches `bytes` bytes and has `pieces` indivisible pieces.
  int TasksFor(int64_t bytes, int64_t pieces) const;

  // Starts the threads now.
  void Warm();

  // Returns when all tasks are done. A caller does them all itself if the pool is busy, or if there
  // have lately been as many callers at once as there are threads.
  void Run(int tasks, Task task);

 private:
  struct alignas(8) Range {
    int32_t begin, end;
  };
  struct alignas(64) Share {
    std::atomic<Range> unclaimed = Range{0, 0};
    std::atomic<bool> lent = false;  // Whether a borrowed thread is acting as this worker.
  };
  class Helper;

  using Clock = std::chrono::steady_clock;

  void RunTogether(int tasks, Task task);
  void Start();
  void Borrow(int tasks);
  void Work(int worker);
  void RunUnclaimed(int worker);
  void ForgetOtherThreads();

  const int threads_;
  const Schedule schedule_;
  // The number of helper jobs that have been scheduled, and are not yet done or dropped.
  std::atomic<int> helpers_ = 0;
  std::atomic<int> callers_ = 0;
  std::atomic<Clock::time_point> crowded_until_;
  std::atomic<bool> busy_ = false;
  std::vector<std::thread> workers_;
  bool started_ = false;

  // The job. A worker may read it only after claiming a task, which keeps the job from ending.
  const Task* task_ = nullptr;
  std::vector<Share> shares_;
  alignas(64) std::atomic<uint64_t> jobs_started_ = 0;
  alignas(64) std::atomic<int> unfinished_ = 0;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;

  const ForkGuard fork_guard_{mutex_, [this] { ForgetOtherThreads(); }};
};

// The `index`th of `count` near-equal cuts through [0, total].
inline int64_t Cut(int64_t total, int64_t index, int64_t count) {
  return total / count * index + total % count * index / count;
}

}  // namespace stillgraph::internal
