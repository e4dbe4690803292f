// Keeping an object usable in the child of a fork, which has only the thread that forked.
#pragma once

#include <functional>
#include <mutex>

namespace stillgraph::internal {

// While it lives, `mutex` is held across every fork, so that the child finds it free and what it
// guards whole. No ForkGuard may be made or destroyed under such a mutex.
class ForkGuard {
 public:
  explicit ForkGuard(std::mutex& mutex, std::function<void()> in_child = nullptr);
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;

 private:
  class Registry;

  std::mutex& mutex_;
  const std::function<void()> in_child_;
};

}  // namespace stillgraph::internal
