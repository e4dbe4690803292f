// How the C++ contenders are timed. time_peer.py times the peers in the same way.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"

namespace stillgraph::bench {

inline constexpr int kThreads = 2;

// The median time of `run(call)` in milliseconds, over at least `seconds`, after a warm-up.
inline double MedianMilliseconds(double seconds, absl::FunctionRef<void(int64_t call)> run) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kWarmUpCalls = 2, kLeastCalls = 5;
  std::vector<double> times;
  double total = 0;
  for (size_t call = 0; times.size() < kLeastCalls || total < seconds * 1e3; ++call) {
    const Clock::time_point start = Clock::now();
    run(static_cast<int64_t>(call));
    if (call < kWarmUpCalls) continue;
    total +=
        times.emplace_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  if (getenv("V")) fprintf(stderr, "[%.3f %.3f %.3f] ", times[0], times[times.size()/10], times[times.size()/2]);
  return times[times.size() / 2];
}

}  // namespace stillgraph::bench
