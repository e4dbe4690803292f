// Whether one run is to end early. Any of the run's threads may ask.
#pragma once

#include <atomic>
#include <chrono>

#include "absl/status/status.h"
#include "stillgraph/engine/runtime/run_options.h"

namespace stillgraph::internal {

class Interruption {
 public:
  Interruption() = default;
  explicit Interruption(const RunOptions& options)
      : options_(options.stop.stop_possible() || options.deadline ? &options : nullptr) {}

  bool possible() const { return options_ != nullptr; }

  // Once true, it stays so, and the run must fail.
  bool Poll() {
    if (!possible()) return false;
    if (options_->stop.stop_requested() ||
        (options_->deadline && std::chrono::steady_clock::now() >= *options_->deadline)) {
      happened_.store(true, std::memory_order_relaxed);
    }
    return happened();
  }
  bool happened() const { return happened_.load(std::memory_order_relaxed); }

  absl::Status status() const {
    return options_->stop.stop_requested()
               ? absl::CancelledError("the run was cancelled")
               : absl::DeadlineExceededError("the run's deadline has passed");
  }

 private:
  const RunOptions* options_ = nullptr;
  std::atomic<bool> happened_ = false;
};

}  // namespace stillgraph::internal
