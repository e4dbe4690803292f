#include "stillgraph/engine/backends/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "hwy/cache_control.h"
#include "stillgraph/engine/core/memory.h"

namespace stillgraph::internal {
namespace {

// Long enough to bridge the gap between the steps of a run, or runs in a loop. Waking a sleeper
// costs about as much.
constexpr auto kSpinTime = std::chrono::microseconds(100);

template <class Condition>
bool SpinUntil(const Condition& done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (done()) return true;
      hwy::Pause();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

int ThreadPool::TasksFor(int64_t bytes, int64_t pieces) const {
  // Some microseconds of work, against a fraction of one for handing it over.
  constexpr int64_t kLeastBytes = 128 << 10;
  // Enough that a thread which starts late or runs slowly holds up little.
  constexpr int64_t kTasksPerThread = 16;
  if (threads_ == 1) return 1;
  return std::max<int64_t>(1, std::min({bytes / kLeastBytes, pieces, threads_ * kTasksPerThread}));
}

void ThreadPool::Run(int tasks, Task task) {
  if (tasks <= 1 || threads_ == 1 || busy_.exchange(true, std::memory_order_acquire)) {
    for (int i = 0; i < tasks; ++i) task(i, 0);
    return;
  }
  if (!started_) Start();
  task_ = &task;
  unfinished_ = tasks;
  for (int worker = 0; worker < threads_; ++worker) {
    shares_[worker].unclaimed.store(
        {static_cast<int32_t>(DivideUp(tasks * worker, threads_)),
         static_cast<int32_t>(DivideUp(tasks * (worker + 1), threads_))},
        std::memory_order_release);
  }
  ++jobs_started_;
  if (sleepers_ > 0) {
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }
  RunUnclaimed(0);
  // We wait for tasks that were claimed, never for a worker that is still waking.
  while (!SpinUntil([&] { return unfinished_ == 0; })) std::this_thread::yield();
  busy_.store(false, std::memory_order_release);
}

void ThreadPool::Start() {
  started_ = true;
  try {
    for (int worker = 1; worker < threads_; ++worker) {
      workers_.emplace_back(&ThreadPool::Work, this, worker);
    }
  } catch (const std::system_error&) {
    return;  // The system allows no more threads; those that we have will do all the work.
  }
}

void ThreadPool::Work(int worker) {
  while (!stopping_) {
    const auto called = [this, seen = jobs_started_.load()] {
      return jobs_started_ != seen || stopping_;
    };
    RunUnclaimed(worker);
    if (SpinUntil(called)) continue;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, called);
    --sleepers_;
  }
}

void ThreadPool::RunUnclaimed(int worker) {
  for (int i = 0; i < threads_; ++i) {
    std::atomic<Range>& unclaimed = shares_[(worker + i) % threads_].unclaimed;
    const bool own = i == 0;
    for (Range range = unclaimed; range.begin < range.end; range = unclaimed) {
      if (!unclaimed.compare_exchange_weak(range, {range.begin + own, range.end - !own})) continue;
      (*task_)(own ? range.begin : range.end - 1, worker);
      --unfinished_;
    }
  }
}

}  // namespace stillgraph::internal
