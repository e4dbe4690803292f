// How long something takes when it is done over and over.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace stillgraph::inspect {

using Clock = std::chrono::steady_clock;

inline double Microseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}
inline double MicrosecondsSince(Clock::time_point start) {
  return Microseconds(Clock::now() - start);
}

// To the nanosecond, for JSON.
double RoundedTime(double us);

// By nearest rank. There must be a sample, and they are reordered.
double Percentile(std::vector<double>& samples, int percent);

struct Timing {
  double min_us, p50_us, p99_us, mean_us;
  int64_t runs;
  // Runs so short that reading the clock would show are timed in batches.
  int64_t runs_per_sample;
};

// Warms up for `warm_us` and samples for `timed_us`, and at least once.
absl::StatusOr<Timing> TimeRuns(absl::FunctionRef<absl::Status()> run, double warm_us,
                                double timed_us);

}  // namespace stillgraph::inspect
