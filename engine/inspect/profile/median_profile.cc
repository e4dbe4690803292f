#include "stillgraph/engine/inspect/profile/median_profile.h"

#include <algorithm>
#include <cmath>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/inspect/profile/timing.h"

namespace stillgraph::inspect {
namespace {

constexpr size_t kMaxRuns = 10'000, kMaxSamples = 1 << 22;

std::vector<double*> TimesIn(std::vector<internal::Steps>& phases) {
  std::vector<double*> times;
  for (internal::Steps& steps : phases) {
    for (Profile::Step& step : steps) {
      times.push_back(&step.microseconds);
      for (Profile::Step& group : step.steps) times.push_back(&group.microseconds);
    }
  }
  return times;
}

}  // namespace

absl::StatusOr<MedianProfile> MedianProfile::Take(internal::Runner& runner,
                                                  absl::FunctionRef<absl::Status()> run,
                                                  double timed_us) {
  internal::StepRecorder recorder(runner);
  MedianProfile profile;
  std::vector<double*> times;
  std::vector<std::vector<double>> samples;  // For each of those.
  double fastest_us = INFINITY;
  size_t runs = 0;
  const Clock::time_point start = Clock::now();
  do {
    recorder.Clear();
    const Clock::time_point run_start = Clock::now();
    SG_RETURN_IF_ERROR(run());
    if (const double us = MicrosecondsSince(run_start); us < fastest_us) {
      fastest_us = us;
      profile.fastest = recorder.logs();
    }
    if (runs++ == 0) {
      profile.phases = recorder.Describe();
      times = TimesIn(profile.phases);
      samples.resize(times.size());
    }
    recorder.Time(profile.phases);
    for (size_t i = 0; i < times.size(); ++i) samples[i].push_back(*times[i]);
  } while (runs < kMaxRuns && runs * times.size() < kMaxSamples &&
           MicrosecondsSince(start) < timed_us);
  for (size_t i = 0; i < times.size(); ++i) *times[i] = Percentile(samples[i], 50);
  for (internal::Steps& steps : profile.phases) std::ranges::for_each(steps, internal::ShareTime);
  profile.medians.steps = recorder.InOrder(profile.phases);
  return profile;
}

}  // namespace stillgraph::inspect
