// Runs a graph as a Context would, with its feeds on the device and its outputs reused, and records
// how long compiling and the first run took.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/inspect/profile/median_profile.h"

namespace stillgraph::inspect {

class TimedRun {
 public:
  TimedRun(const Graph& graph, const Device& device, const std::vector<std::string>& fetches)
      : graph_(graph), device_(device), fetches_(internal::FetchesOf(graph, fetches)) {}

  // Compiles afresh for these feeds, and runs once.
  absl::Status Start(const NamedTensors& feeds);

  // Repeats that run, through whichever variants a real one takes, and returns when the device is
  // done.
  absl::Status Run();

  // The profile is only of the last variant.
  absl::StatusOr<MedianProfile> TakeProfile(double timed_us) {
    return MedianProfile::Take(*last_, [&] { return RunLast(); }, timed_us);
  }

  double compile_us() const { return compile_us_; }
  double first_run_us() const { return first_run_us_; }

 private:
  absl::StatusOr<internal::Runner*> Find(const internal::Specialisation& known);
  absl::Status RunLast();

  const Graph graph_;
  const Device device_;
  const std::vector<std::string> fetches_;
  std::vector<std::pair<internal::Specialisation, std::unique_ptr<internal::Runner>>> variants_;
  internal::Runner* last_ = nullptr;
  std::vector<std::string> names_;
  std::vector<Tensor> feeds_, outputs_;
  double compile_us_ = 0, first_run_us_ = 0;
  double finding_us_ = 0;  // Compiling, and copying the feeds to the device.
};

}  // namespace stillgraph::inspect
