#include "stillgraph/engine/inspect/profile/timed_run.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/inspect/profile/timing.h"
#include "stillgraph/engine/runtime/internal/variants.h"

namespace stillgraph::inspect {

absl::Status TimedRun::Start(const NamedTensors& feeds) {
  std::vector<std::string> names;
  feeds_.clear();
  for (const auto& [name, tensor] : feeds) {
    names.push_back(name);
    feeds_.push_back(tensor);
  }
  compile_us_ = 0;
  runner_.reset();
  askers_.clear();
  internal::Specialisation known;
  Clock::time_point compiled;
  bool answered = false;
  const auto find = [&]() -> absl::StatusOr<internal::Runner*> {
    const Clock::time_point start = Clock::now();
    SG_ASSIGN_OR_RETURN(
        const auto compilation,
        internal::Compilation::Make(
            graph_, device_, {.feeds = names, .fetches = fetches_, .recompile = true}, known));
    compile_us_ += MicrosecondsSince(start);
    SG_RETURN_IF_ERROR(MoveFeedsToDevice(*compilation, absl::MakeSpan(feeds_)));
    compiled = Clock::now();
    if (runner_ && answered) askers_.push_back(std::move(runner_));
    runner_ = std::make_unique<internal::Runner>(compilation);
    return runner_.get();
  };
  const auto run = [&](internal::Runner& runner, absl::Span<Tensor> outputs) {
    internal::Interruption never;
    absl::Status status = runner.Run(feeds_, outputs, never);
    answered = status.ok();
    return status;
  };
  outputs_.assign(fetches_.size(), Tensor());
  SG_RETURN_IF_ERROR(RunVariants(known, find, run, absl::MakeSpan(outputs_)));
  first_run_us_ = MicrosecondsSince(compiled);
  return absl::OkStatus();
}

absl::Status TimedRun::Run() {
  for (const auto& asker : askers_) {
    internal::Interruption never;
    std::vector<Tensor> answers(asker->compilation().questions.size());
    SG_RETURN_IF_ERROR(asker->Run(feeds_, absl::MakeSpan(answers), never));
  }
  return RunLast();
}

absl::Status TimedRun::RunLast() {
  internal::Interruption never;
  return runner_->Run(feeds_, absl::MakeSpan(outputs_), never);
}

}  // namespace stillgraph::inspect
