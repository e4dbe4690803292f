// `bench --profile`: where the time of a run goes.
#pragma once

#include <ostream>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/inspect/json.h"
#include "stillgraph/engine/runtime/internal/runner.h"

namespace stillgraph::inspect {

struct Profile {
  struct Step {
    Json description;  // As in plan_steps.h.
    int64_t bytes = 0;
    std::vector<Step> groups;     // The fusion groups of a row loop.
    std::vector<double> samples;  // In microseconds, one for each run.
    double us = 0;                // Their median.
  };

  // `run` runs the runner, always on the same feeds. It is called for `timed_us`, and at least
  // once.
  static absl::StatusOr<Profile> Take(const internal::GraphData& graph, internal::Runner& runner,
                                      absl::FunctionRef<absl::Status()> run, double timed_us);

  // The steps that ran, each with its "us", "share", "bytes" and "gb_per_s".
  Json AsJson() const;

  // For each phase: its steps, and its log of the fastest run.
  std::vector<std::vector<Step>> steps;
  std::vector<internal::StepLog> fastest;
  std::vector<int> order;  // The phases, as runs take them.
};

}  // namespace stillgraph::inspect
