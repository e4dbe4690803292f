#include "stillgraph/engine/inspect/profile/timed_run.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/inspect/profile/timing.h"
#include "stillgraph/engine/runtime/internal/variants.h"

namespace stillgraph::inspect {

absl::Status TimedRun::Start(const NamedTensors& feeds) {
  names_.clear();
  feeds_.clear();
  for (const auto& [name, tensor] : feeds) {
    names_.push_back(name);
    feeds_.push_back(tensor);
  }
  compile_us_ = first_run_us_ = 0;
  variants_.clear();
  outputs_.assign(fetches_.size(), Tensor());
  const Clock::time_point start = Clock::now();
  SG_RETURN_IF_ERROR(Run());
  first_run_us_ += MicrosecondsSince(start);
  return absl::OkStatus();
}

absl::StatusOr<internal::Runner*> TimedRun::Find(const internal::Specialisation& known) {
  for (const auto& [each, runner] : variants_) {
    if (each == known) return last_ = runner.get();
  }
  const Clock::time_point start = Clock::now();
  SG_ASSIGN_OR_RETURN(
      const auto compilation,
      internal::Compilation::Make(
          graph_, device_, {.feeds = names_, .fetches = fetches_, .recompile = true}, known));
  compile_us_ += MicrosecondsSince(start);
  SG_RETURN_IF_ERROR(MoveFeedsToDevice(*compilation, absl::MakeSpan(feeds_)));
  // Neither compiling nor copying the feeds counts towards the first run.
  first_run_us_ -= MicrosecondsSince(start);
  return last_ = variants_.emplace_back(known, std::make_unique<internal::Runner>(compilation))
                     .second.get();
}

absl::Status TimedRun::Run() {
  const auto run = [&](internal::Runner& runner, absl::Span<Tensor> outputs) {
    internal::Interruption never;
    return runner.Run(feeds_, outputs, never);
  };
  if (variants_.size() == 1) return run(*last_, absl::MakeSpan(outputs_));
  internal::Specialisation known;
  return RunVariants(known, [&] { return Find(known); }, run, feeds_, absl::MakeSpan(outputs_));
}

absl::StatusOr<Profile> TimedRun::TakeProfile(double timed_us) {
  std::vector<Tensor> outputs = outputs_;
  outputs.resize(last_->compilation().fetches.size());
  const auto run = [&] {
    internal::Interruption never;
    return last_->Run(feeds_, absl::MakeSpan(outputs), never);
  };
  return Profile::Take(*last_->compilation().graph, *last_, run, timed_us);
}

}  // namespace stillgraph::inspect
