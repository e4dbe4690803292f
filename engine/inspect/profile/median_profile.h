// `bench --profile`: the median time of each step over many runs.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/internal/step_recorder.h"

namespace stillgraph::inspect {

struct MedianProfile {
  // `run` runs the runner, always on the same feeds. It is called for `timed_us`, and at least
  // once.
  static absl::StatusOr<MedianProfile> Take(internal::Runner& runner,
                                            absl::FunctionRef<absl::Status()> run, double timed_us);

  Profile medians;
  // For each phase: its steps, and its log of the fastest run.
  std::vector<internal::Steps> phases;
  std::vector<internal::StepLog> fastest;
};

}  // namespace stillgraph::inspect
