// Lazy globals that survive a fork.
#pragma once

#include <atomic>

namespace stillgraph::internal {

// The result of the lambda `make`, which is made on first use and never destroyed. A static local
// takes a lock while it is made, and a child that was forked just then would wait for it forever.
// This takes none: threads that race each make one, and all but the winner destroy theirs.
template <class Make>
auto& MadeOnce(const Make& make) {
  using T = decltype(make());
  static constinit std::atomic<T*> shared = nullptr;
  T* winner = shared.load(std::memory_order_acquire);
  if (winner != nullptr) return *winner;
  T* const own = new T(make());
  if (shared.compare_exchange_strong(winner, own, std::memory_order_acq_rel)) return *own;
  delete own;
  return *winner;
}

}  // namespace stillgraph::internal
