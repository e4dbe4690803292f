// Whether one run is to end early. Any of the run's threads may ask.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "absl/status/status.h"
#include "stillgraph/engine/runtime/run_options.h"

namespace stillgraph::internal {

class Interruption {
 public:
  Interruption() = default;
  explicit Interruption(const RunOptions& options) {
    if (!options.stop.stop_possible() && !options.deadline && !options.should_stop) return;
    options_ = &options;
    if (options.should_stop) caller_ = std::this_thread::get_id();
  }

  bool possible() const { return options_ != nullptr; }

  // Once true, it stays so, and the run must fail.
  bool Poll() {
    if (!possible()) return false;
    if (!happened() && (options_->stop.stop_requested() || CallerSaysStop() ||
                        (options_->deadline && Clock::now() >= *options_->deadline))) {
      happened_.store(true, std::memory_order_relaxed);
    }
    return happened();
  }
  bool happened() const { return happened_.load(std::memory_order_relaxed); }

  absl::Status status() const {
    return options_->stop.stop_requested() || caller_said_stop_
               ? absl::CancelledError("the run was cancelled")
               : absl::DeadlineExceededError("the run's deadline has passed");
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool CallerSaysStop() {
    // The function may be slow, as Python's is when it has to wait for the GIL.
    constexpr auto kInterval = std::chrono::milliseconds(50);
    if (std::this_thread::get_id() != caller_) return false;
    const Clock::time_point now = Clock::now();
    if (last_asked_ == Clock::time_point()) last_asked_ = now;
    if (now - last_asked_ < kInterval) return false;
    caller_said_stop_ = options_->should_stop();
    last_asked_ = Clock::now();
    return caller_said_stop_;
  }

  const RunOptions* options_ = nullptr;
  std::atomic<bool> happened_ = false;
  // Only this thread calls should_stop, and touches the two members after it.
  std::thread::id caller_;
  Clock::time_point last_asked_;
  bool caller_said_stop_ = false;
};

}  // namespace stillgraph::internal
