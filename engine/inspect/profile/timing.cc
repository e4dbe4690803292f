#include "stillgraph/engine/inspect/profile/timing.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::inspect {
namespace {

// A sample should last about a hundred readings of the clock.
constexpr double kMinSampleUs = 3;
constexpr size_t kMaxSamples = 1 << 18;

absl::StatusOr<double> TimeBatch(absl::FunctionRef<absl::Status()> run, int64_t runs) {
  const Clock::time_point start = Clock::now();
  for (int64_t i = 0; i < runs; ++i) SG_RETURN_IF_ERROR(run());
  return MicrosecondsSince(start) / static_cast<double>(runs);
}

}  // namespace

double RoundedTime(double us) { return std::round(us * 1000) / 1000; }

double Percentile(std::vector<double>& samples, int percent) {
  const auto rank = samples.begin() + (std::ssize(samples) * percent + 99) / 100 - 1;
  std::ranges::nth_element(samples, rank);
  return *rank;
}

absl::StatusOr<Timing> TimeRuns(absl::FunctionRef<absl::Status()> run, double warm_us,
                                double timed_us) {
  double quickest = kMinSampleUs;
  for (const Clock::time_point start = Clock::now(); MicrosecondsSince(start) < warm_us;) {
    SG_ASSIGN_OR_RETURN(const double us, TimeBatch(run, 1));
    quickest = std::min(quickest, us);
  }
  const auto batch = static_cast<int64_t>(std::ceil(kMinSampleUs / std::max(quickest, 0.01)));

  // A reservoir: once it is full, every sample has the same chance of being in it.
  std::vector<double> kept;
  std::mt19937_64 random;  // NOLINT(cert-msc51-cpp)
  int64_t count = 0;
  double least = INFINITY, total = 0;
  const Clock::time_point start = Clock::now();
  do {
    SG_ASSIGN_OR_RETURN(const double us, TimeBatch(run, batch));
    ++count;
    total += us;
    least = std::min(least, us);
    if (kept.size() < kMaxSamples) {
      kept.push_back(us);
    } else if (const uint64_t place = random() % count; place < kMaxSamples) {
      kept[place] = us;
    }
  } while (MicrosecondsSince(start) < timed_us);
  return Timing{least,
                Percentile(kept, 50),
                Percentile(kept, 99),
                total / static_cast<double>(count),
                count * batch,
                batch};
}

}  // namespace stillgraph::inspect
