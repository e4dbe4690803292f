// How the C++ contenders are timed. time_peer.py times the peers in the same way.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <latch>
#include <thread>
#include <vector>

namespace stillgraph::bench {

inline constexpr int kThreads = 2;

using Clock = std::chrono::steady_clock;

inline double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// Calls `run()` for `seconds`, in windows of at least 3 samples and 25 ms, and returns the lowest
// median of a window, in milliseconds a call. On a shared machine, that is the time when it is
// quietest. A sample is one call, or as many as make the cost of reading the clock negligible.
template <class Run>
double BestMedianMilliseconds(double seconds, Run&& run) {
  constexpr size_t kMinSamples = 3;
  constexpr double kWindowMilliseconds = 25;
  constexpr double kMinSampleMilliseconds = 0.01;
  run();
  int64_t calls = 1;
  double best = INFINITY;
  for (double total = 0; total < seconds * 1e3 || std::isinf(best);) {
    std::vector<double> times;
    for (const double start = total;
         times.size() < kMinSamples || total < start + kWindowMilliseconds;) {
      const Clock::time_point before = Clock::now();
      for (int64_t i = 0; i < calls; ++i) run();
      total += times.emplace_back(MillisecondsSince(before));
    }
    std::ranges::sort(times);
    const double median = times[times.size() / 2];
    if (median >= kMinSampleMilliseconds) {
      best = std::min(best, median / calls);
    } else {
      calls *= median * 32 < kMinSampleMilliseconds ? 32 : 4;
    }
  }
  return best;
}

// Calls `first()` and `second()` over and over, each on its own thread, and returns the 99th
// percentile of all calls, in milliseconds. Each call is timed alone, as a batch would hide a tail.
template <class Run>
double ConcurrentP99Milliseconds(double seconds, Run& first, Run& second) {
  constexpr size_t kMinCalls = 100;
  std::latch warm(2);
  const auto keep_calling = [&](Run& run, std::vector<double>& times) {
    run();
    warm.arrive_and_wait();
    for (const Clock::time_point start = Clock::now();
         times.size() < kMinCalls || MillisecondsSince(start) < seconds * 1e3;) {
      const Clock::time_point before = Clock::now();
      run();
      times.push_back(MillisecondsSince(before));
    }
  };
  // Apart, so that the callers do not fight over a cache line.
  alignas(128) std::vector<double> times;
  alignas(128) std::vector<double> others;
  std::thread other([&] { keep_calling(second, others); });
  keep_calling(first, times);
  other.join();
  times.insert(times.end(), others.begin(), others.end());
  std::ranges::sort(times);
  return times[times.size() * 99 / 100];
}

}  // namespace stillgraph::bench
