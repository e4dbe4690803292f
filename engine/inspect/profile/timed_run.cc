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
  compile_us_ = finding_us_ = 0;
  variants_.clear();
  outputs_.assign(fetches_.size(), Tensor());
  const Clock::time_point start = Clock::now();
  SG_RETURN_IF_ERROR(Run());
  first_run_us_ = MicrosecondsSince(start) - finding_us_;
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
  finding_us_ += MicrosecondsSince(start);
  return last_ = variants_.emplace_back(known, std::make_unique<internal::Runner>(compilation))
                     .second.get();
}

absl::Status TimedRun::Run() {
  if (variants_.size() == 1) return RunLast();
  const auto run = [&](internal::Runner& runner, absl::Span<Tensor> outputs) {
    internal::Interruption never;
    internal::RunSeed seed(internal::kFixedSeed);
    return runner.Run(feeds_, outputs, seed, never);
  };
  internal::Specialisation known;
  return RunVariants(known, [&] { return Find(known); }, run, absl::MakeSpan(outputs_));
}

absl::Status TimedRun::RunLast() {
  internal::Interruption never;
  internal::RunSeed seed(internal::kFixedSeed);
  return last_->Run(feeds_, absl::MakeSpan(outputs_), seed, never);
}

}  // namespace stillgraph::inspect
