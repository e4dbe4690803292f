#include "stillgraph/engine/backends/cpu/threads/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "hwy/cache_control.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal {
namespace {

// Workers spin for long enough to bridge the gap between the steps of a run, or between runs in a
// loop. Waking a sleeping thread costs about as much.
constexpr auto kSpinTime = std::chrono::microseconds(100);

// A few of the scheduler's time slices.
constexpr auto kCrowdedTime = std::chrono::milliseconds(20);

void RunAlone(int tasks, ThreadPool::Task task) {
  for (int i = 0; i < tasks; ++i) task(i, 0);
}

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

// A job for a service's pool. It is small enough that scheduling it allocates nothing, and it keeps
// our pool alive, since it may begin long after the run that it was meant for.
class ThreadPool::Helper {
 public:
  explicit Helper(std::shared_ptr<ThreadPool> pool) : pool_(std::move(pool)) { ++pool_->helpers_; }
  Helper(Helper&&) noexcept = default;
  ~Helper() {
    if (pool_ != nullptr) --pool_->helpers_;
  }

  void operator()() && {
    for (int worker = 1; worker < pool_->threads_; ++worker) {
      std::atomic<bool>& lent = pool_->shares_[worker].lent;
      if (lent.exchange(true, std::memory_order_acquire)) continue;
      pool_->RunUnclaimed(worker);
      lent.store(false, std::memory_order_release);
      break;
    }
    const Helper done = std::move(*this);
  }

 private:
  std::shared_ptr<ThreadPool> pool_;
};

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

int ThreadPool::TasksFor(int64_t bytes, int64_t pieces) const {
  // There are enough tasks that a thread which starts late or runs slowly holds up little.
  constexpr int64_t kTasksPerThread = 16;
  if (threads_ == 1) return 1;
  return std::max<int64_t>(1,
                           std::min({bytes / kMinTaskBytes, pieces, threads_ * kTasksPerThread}));
}

void ThreadPool::Run(int tasks, Task task) {
  if (tasks <= 1 || threads_ == 1) return RunAlone(tasks, task);
  // With a caller on every processor, a worker only takes turns with one of them, and whoever waits
  // for its task loses a whole time slice.
  const Clock::time_point now = Clock::now();
  if (++callers_ >= threads_) crowded_until_ = now + kCrowdedTime;
  if (now < crowded_until_.load() || busy_.exchange(true, std::memory_order_acquire)) {
    RunAlone(tasks, task);
  } else {
    RunTogether(tasks, task);
    busy_.store(false, std::memory_order_release);
  }
  --callers_;
}

void ThreadPool::RunTogether(int tasks, Task task) {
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
  if (schedule_) Borrow(tasks);
  RunUnclaimed(0);
  // We wait for tasks that were claimed, never for a worker that is still waking.
  while (!SpinUntil([&] { return unfinished_ <= 0; })) std::this_thread::yield();
}

void ThreadPool::Warm() {
  if (busy_.exchange(true, std::memory_order_acquire)) return;
  if (!started_) Start();
  busy_.store(false, std::memory_order_release);
}

void ThreadPool::Borrow(int tasks) {
  try {
    for (int wanted = std::min(threads_, tasks) - 1 - helpers_; wanted > 0; --wanted) {
      schedule_(Helper(shared_from_this()));
    }
  } catch (...) {
    return;  // The service has no thread to spare, so the caller does the work.
  }
}

void ThreadPool::Start() {
  started_ = true;
  if (schedule_) return;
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

// In the child of a fork, which then starts workers of its own. Handles to the parent's can be
// neither joined nor destroyed, and a condition variable that they waited on may wait for them.
void ThreadPool::ForgetOtherThreads() {
  std::construct_at(&wake_);
  for (std::thread& worker : workers_) std::construct_at(&worker);
  for (Share& share : shares_) std::construct_at(&share);
  workers_.clear();
  started_ = busy_ = false;
  // A task may itself have forked, in `should_stop`. Its caller must not wait for the lost tasks.
  helpers_ = callers_ = sleepers_ = unfinished_ = 0;
}

}  // namespace stillgraph::internal
