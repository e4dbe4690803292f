// A fork-join pool in which the caller works too.
//
// Each worker starts on its own share of the tasks, so from one call to the next it meets the same
// data, which may still be in its caches. When that is done it takes from the ends of the others'.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace stillgraph::internal {

class ThreadPool {
 public:
  // `worker` is below threads(), and no two tasks of one call run as the same worker at once.
  using Task = absl::FunctionRef<void(int task, int worker)>;

  // Counts the caller. The others are started by the first call that has work for them.
  explicit ThreadPool(int threads) : threads_(threads), shares_(threads) {}
  ~ThreadPool();

  int threads() const { return threads_; }

  // How many tasks to make of work that touches `bytes` bytes and has `pieces` indivisible pieces.
  int TasksFor(int64_t bytes, int64_t pieces) const;

  // Returns when all tasks are done. A caller that finds the pool busy does them all itself.
  void Run(int tasks, Task task);

 private:
  struct alignas(8) Range {
    int32_t begin, end;
  };
  struct alignas(64) Share {
    std::atomic<Range> unclaimed = Range{0, 0};
  };

  void Start();
  void Work(int worker);
  void RunUnclaimed(int worker);

  const int threads_;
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
};

// The `index`th of `count` near-equal cuts through [0, total].
inline int64_t Cut(int64_t total, int64_t index, int64_t count) {
  return total / count * index + total % count * index / count;
}

}  // namespace stillgraph::internal
