// How the C++ contenders are timed. time_peer.py times the peers in the same way.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"

namespace stillgraph::bench {

inline constexpr int kThreads = 2;

// Calls `run(call)` for `seconds`, in windows of at least 3 calls and 25 ms, and returns the lowest
// median of a window, in milliseconds. On a shared machine, that is the time when it is quietest.
inline double BestMedianMilliseconds(double seconds, absl::FunctionRef<void(int64_t call)> run) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kLeastCalls = 3;
  constexpr double kWindowMilliseconds = 25;
  int64_t call = 0;
  run(call++);
  double best = INFINITY;
  for (double total = 0; total < seconds * 1e3;) {
    std::vector<double> times;
    for (const double start = total;
         times.size() < kLeastCalls || total < start + kWindowMilliseconds;) {
      const Clock::time_point before = Clock::now();
      run(call++);
      total += times.emplace_back(
          std::chrono::duration<double, std::milli>(Clock::now() - before).count());
    }
    std::ranges::sort(times);
    best = std::min(best, times[times.size() / 2]);
  }
  return best;
}

}  // namespace stillgraph::bench
