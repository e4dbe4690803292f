// A lock that is held for as long as compiling takes, so that racing threads do the work once.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "stillgraph/engine/runtime/backend/interruption.h"

namespace stillgraph::internal {

// A mutex would not do: a waiting run must still see its deadline, and the child of a fork must not
// wait for a thread that it does not have. So the lock records which process holds it, and one that
// another process holds counts as free.
class CompileLock {
 public:
  // Gives false, without the lock, if the wait is interrupted.
  bool Lock(Interruption& interruption) {
    for (const pid_t self = getpid(); holder_.exchange(self) == self;) {
      if (interruption.Poll()) return false;
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
    return true;
  }
  void Unlock() { holder_ = 0; }

 private:
  std::atomic<pid_t> holder_ = 0;
};

}  // namespace stillgraph::internal
