#include "stillgraph/engine/runtime/internal/step_recorder.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/runtime/internal/traffic.h"

namespace stillgraph::internal {
namespace {

double LengthOf(const StepLog::Span& span) {
  return std::chrono::duration<double, std::micro>(span.end - span.begin).count();
}

double TimerCost() {
  StepLog log;
  for (int i = 0; i < 100; ++i) const StepTimer timer(&log, i);
  return LengthOf(std::ranges::min(log.steps, {}, LengthOf));
}

Steps PlannedSteps(const PlanDescriber& describer, const Traffic& traffic) {
  Steps steps = describer.StepsOf(traffic.program, traffic.plan);
  for (size_t i = 0; i < steps.size(); ++i) {
    const PlanStep& planned = traffic.plan.steps[i];
    const auto* loop = std::get_if<RowLoop>(&planned);
    steps[i].bytes = loop ? traffic.Of(*loop) : traffic.Of(std::get<FusionGroup>(planned), nullptr);
    for (size_t group = 0; group < steps[i].steps.size(); ++group)
      steps[i].steps[group].bytes = traffic.Of(loop->groups[group], loop);
  }
  return steps;
}

Steps UnfusedSteps(const PlanDescriber& describer, const Phase& phase,
                   absl::Span<const UnfusedStep> unfused) {
  Steps steps;
  for (const auto& [name, sizes, node, bytes] : unfused) {
    steps.push_back(phase.kernel >= 0 ? describer.KernelStepOf(phase)
                                      : Profile::Step{std::string(name), FormatList(sizes)});
    describer.Charge(node, steps.back());
    steps.back().bytes = bytes;
  }
  return steps;
}

}  // namespace

StepRecorder::StepRecorder(Runner& runner)
    : runner_(runner), logs_(runner.phases().size()), timer_us_(TimerCost()) {
  for (size_t i = 0; i < logs_.size(); ++i) runner.phases()[i].instance().log = &logs_[i];
}

StepRecorder::~StepRecorder() {
  for (PhaseRunner& phase : runner_.phases()) phase.instance().log = nullptr;
}

void StepRecorder::Clear() {
  for (StepLog& log : logs_) {
    log.steps.clear();
    for (StepLog::Worker& worker : log.workers) worker.groups.clear();
  }
}

std::vector<Steps> StepRecorder::Describe() const {
  const PlanDescriber describer(*runner_.compilation().graph);
  std::vector<Steps> phases(logs_.size());
  for (size_t i = 0; i < phases.size(); ++i) {
    // The side of an If that was not chosen has no sizes.
    if (logs_[i].steps.empty()) continue;
    PhaseRunner& runner = runner_.phases()[i];
    const StepList list = runner.instance().steps();
    const auto* plan = std::get_if<const Plan*>(&list);
    Steps& steps = phases[i] =
        plan ? PlannedSteps(describer, {runner.phase().program, **plan, runner_.bindings()})
             : UnfusedSteps(describer, runner.phase(), std::get<1>(list));
    std::vector<int64_t> times_run(steps.size());
    for (const StepLog::Span& span : logs_[i].steps) {
      // An NPU lists its steps anew for each binding, so an earlier iteration may have had more.
      if (span.step < steps.size()) ++times_run[span.step];
    }
    for (size_t step = 0; step < steps.size(); ++step) {
      if (times_run[step] == 0 && !plan) steps[step].kind.clear();
      steps[step].bytes *= times_run[step];
      for (Profile::Step& group : steps[step].steps) group.bytes *= times_run[step];
    }
  }
  return phases;
}

void StepRecorder::Time(std::vector<Steps>& phases) const {
  const auto length = [&](const StepLog::Span& span) {
    return std::max(LengthOf(span) - timer_us_, 0.0);
  };
  for (size_t i = 0; i < phases.size(); ++i) {
    Steps& steps = phases[i];
    if (steps.empty()) continue;
    for (Profile::Step& step : steps) {
      step.microseconds = 0;
      for (Profile::Step& group : step.steps) group.microseconds = 0;
    }
    for (const StepLog::Span& span : logs_[i].steps)
      steps[std::min<size_t>(span.step, steps.size() - 1)].microseconds += length(span);
    for (const StepLog::Worker& worker : logs_[i].workers) {
      for (const StepLog::Span& span : worker.groups)
        steps[span.step].steps[span.group].microseconds += length(span);
    }
    std::ranges::for_each(steps, ShareTime);
  }
}

Steps StepRecorder::InOrder(const std::vector<Steps>& phases) const {
  Steps steps;
  for (const int phase : runner_.compilation().PhasesInOrder()) {
    std::ranges::remove_copy(phases[phase], std::back_inserter(steps), "", &Profile::Step::kind);
  }
  return steps;
}

void ShareTime(Profile::Step& loop) {
  double busy = 0;
  for (const Profile::Step& group : loop.steps) busy += group.microseconds;
  for (Profile::Step& group : loop.steps)
    group.microseconds *= busy > 0 ? loop.microseconds / busy : 0;
}

absl::Status RunProfiled(Runner& runner, Profile& profile, absl::FunctionRef<absl::Status()> run) {
  const StepRecorder recorder(runner);
  SG_RETURN_IF_ERROR(run());
  std::vector<Steps> phases = recorder.Describe();
  recorder.Time(phases);
  std::ranges::move(recorder.InOrder(phases), std::back_inserter(profile.steps));
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
