// Times the steps of a Runner's runs, for as long as it lives.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/runtime/internal/plan_steps.h"
#include "stillgraph/engine/runtime/internal/runner.h"

namespace stillgraph::internal {

class StepRecorder {
 public:
  explicit StepRecorder(Runner& runner);
  StepRecorder(const StepRecorder&) = delete;
  ~StepRecorder();

  // Call it before each run but the first.
  void Clear();
  // After a run that has succeeded: for each phase, the steps that its log numbers, with no times.
  std::vector<Steps> Describe() const;
  // Gives those steps the times of the latest run, which must have taken the same ones.
  void Time(std::vector<Steps>& phases) const;
  // Leaves out the steps that did not run, and puts the others in their order.
  Steps InOrder(const std::vector<Steps>& phases) const;

  const std::vector<StepLog>& logs() const { return logs_; }

 private:
  Runner& runner_;
  std::vector<StepLog> logs_;  // By phase.
  double timer_us_;            // What a timer shows for doing nothing.
};

// A loop's steps run on several threads at once, so this divides its time among them in proportion
// to theirs.
void ShareTime(Profile::Step& loop);

// Calls `run`, which runs the runner once, and adds its steps to the profile.
absl::Status RunProfiled(Runner& runner, Profile& profile, absl::FunctionRef<absl::Status()> run);

}  // namespace stillgraph::internal
