// What it costs to start: the time to a first answer, and the memory that loading and running take.
#pragma once

#include <malloc.h>

#include <cmath>
#include <fstream>
#include <iostream>
#include <string>

#include "timing.h"

namespace stillgraph::bench {

// Make one when the feeds are in memory and the graph is not.
class Footprint {
 public:
  Footprint() {
    // Reading the feeds must leave neither a peak to hide under nor free pages to reuse.
    malloc_trim(0);
    const bool reset = (std::ofstream("/proc/self/clear_refs") << "5" << std::flush).good();
    peak_before_ = reset ? PeakBytes() : NAN;
    start_ = Clock::now();
  }

  // Prints the milliseconds until the first `run()` ends, and the bytes by which the peak resident
  // set has grown after some more.
  template <class Run>
  void Print(Run& run) const {
    run();
    const double milliseconds = Milliseconds();
    for (int i = 0; i < 5; ++i) run();
    const double bytes = Growth();
    std::cout << milliseconds << ' ' << bytes << '\n';
  }

  double Milliseconds() const { return MillisecondsSince(start_); }
  double Growth() const { return PeakBytes() - peak_before_; }

 private:
  static double PeakBytes() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;) {
      if (double kib; word == "VmHWM:" && status >> kib) return 1024 * kib;
    }
    return NAN;
  }

  double peak_before_;
  Clock::time_point start_;
};

}  // namespace stillgraph::bench
