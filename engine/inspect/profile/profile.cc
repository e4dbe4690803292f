#include "stillgraph/engine/inspect/profile/profile.h"

#include <algorithm>
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/inspect/profile/plan_steps.h"
#include "stillgraph/engine/inspect/profile/timing.h"
#include "stillgraph/engine/inspect/profile/traffic.h"

namespace stillgraph::inspect {
namespace {

using namespace internal;  // NOLINT(google-build-using-namespace): this file is a view of it.
using Steps = std::vector<Profile::Step>;

constexpr int64_t kMaxRuns = 10'000, kMaxSamples = 1 << 22;

Steps StepsOf(const PlanDescriber& describer, const Traffic& traffic) {
  Steps steps;
  for (Json& description : describer.Steps(traffic.program, traffic.plan)) {
    const auto& planned = traffic.plan.steps[steps.size()];
    const auto* loop = std::get_if<RowLoop>(&planned);
    Profile::Step& step = steps.emplace_back();
    step.bytes = loop ? traffic.Of(*loop) : traffic.Of(std::get<FusionGroup>(planned), nullptr);
    for (size_t i = 0; loop && i < loop->groups.size(); ++i)
      step.groups.push_back(
          {std::move(description["steps"][i]), traffic.Of(loop->groups[i], loop)});
    description.erase("steps");
    step.description = std::move(description);
  }
  return steps;
}

// A step in a loop of the device's may run any number of times.
Steps StepsOf(const GraphData& graph, absl::Span<const UnfusedStep> unfused, const StepLog& log) {
  Steps steps(unfused.size());
  for (const StepLog::Span& span : log.steps) {
    const auto& [name, sizes, node, bytes] = unfused[span.step];
    Profile::Step& step = steps[span.step];
    step.bytes += bytes;
    step.description = {{"kind", name}, {"shape", FormatList(sizes)}};
    if (node >= 0) step.description["node"] = graph.values[graph.nodes[node].outputs[0]].name;
  }
  return steps;
}

std::vector<Steps> StepsOf(const GraphData& graph, Runner& runner, absl::Span<const StepLog> logs) {
  const PlanDescriber describer(graph);
  std::vector<Steps> phases;
  for (PhaseRunner& phase : runner.phases()) {
    // The side of an If that was not chosen has no sizes.
    if (logs[phases.size()].steps.empty()) {
      phases.emplace_back();
      continue;
    }
    const StepList list = phase.instance().steps();
    const auto* plan = std::get_if<const Plan*>(&list);
    phases.push_back(plan ? StepsOf(describer, {phase.phase().program, **plan, runner.bindings()})
                          : StepsOf(graph, std::get<1>(list), logs[phases.size()]));
  }
  return phases;
}

// What a timer shows for doing nothing.
double TimerCost() {
  StepLog log;
  for (int i = 0; i < 100; ++i) const StepTimer timer(&log, i);
  double least = INFINITY;
  for (const StepLog::Span& span : log.steps)
    least = std::min(least, Microseconds(span.end - span.begin));
  return least;
}

// Returns the number of samples added.
int64_t AddSamples(const StepLog& log, double timer_us, Steps& steps) {
  const auto length = [&](const StepLog::Span& span) {
    return std::max(Microseconds(span.end - span.begin) - timer_us, 0.0);
  };
  int64_t added = std::ssize(steps);
  for (Profile::Step& step : steps) {
    step.samples.push_back(0);
    for (Profile::Step& group : step.groups) group.samples.push_back(0);
    added += std::ssize(step.groups);
  }
  for (const StepLog::Span& span : log.steps) steps[span.step].samples.back() += length(span);
  for (const StepLog::Worker& worker : log.workers) {
    for (const StepLog::Span& span : worker.groups)
      steps[span.step].groups[span.group].samples.back() += length(span);
  }
  return added;
}

// A loop's fusion groups run on several threads at once, so the loop's time is divided among them
// in proportion to theirs.
void TakeMedians(Profile::Step& step) {
  step.us = Percentile(step.samples, 50);
  double busy = 0;
  for (Profile::Step& group : step.groups) busy += group.us = Percentile(group.samples, 50);
  for (Profile::Step& group : step.groups) group.us *= busy > 0 ? step.us / busy : 0;
}

Json StepAsJson(const Profile::Step& step, double total_us) {
  const double us = RoundedTime(step.us);
  Json json = step.description;
  json["us"] = us;
  json["share"] = total_us > 0 ? step.us / total_us : 0;
  json["bytes"] = step.bytes;
  json["gb_per_s"] =
      us > 0 && step.bytes > 0 ? Json(static_cast<double>(step.bytes) / us / 1000) : Json();
  for (const Profile::Step& group : step.groups)
    json["steps"].push_back(StepAsJson(group, total_us));
  return json;
}

}  // namespace

absl::StatusOr<Profile> Profile::Take(const GraphData& graph, Runner& runner,
                                      absl::FunctionRef<absl::Status()> run, double timed_us) {
  std::vector<StepLog> logs(runner.phases().size());
  for (size_t i = 0; i < logs.size(); ++i) runner.phases()[i].instance().log = &logs[i];
  const absl::Cleanup stop_logging = [&] {
    for (PhaseRunner& phase : runner.phases()) phase.instance().log = nullptr;
  };

  Profile profile;
  profile.order = runner.compilation().PhasesInOrder();
  const double timer_us = TimerCost();
  double fastest_us = INFINITY;
  int64_t runs = 0, samples = 0;
  const Clock::time_point start = Clock::now();
  do {
    for (StepLog& log : logs) {
      log.steps.clear();
      for (StepLog::Worker& worker : log.workers) worker.groups.clear();
    }
    const Clock::time_point run_start = Clock::now();
    SG_RETURN_IF_ERROR(run());
    if (const double us = MicrosecondsSince(run_start); us < fastest_us) {
      fastest_us = us;
      profile.fastest = logs;
    }
    if (runs++ == 0) profile.steps = StepsOf(graph, runner, logs);
    for (size_t i = 0; i < logs.size(); ++i)
      samples += AddSamples(logs[i], timer_us, profile.steps[i]);
  } while (runs < kMaxRuns && samples < kMaxSamples && MicrosecondsSince(start) < timed_us);
  for (Steps& steps : profile.steps) std::ranges::for_each(steps, TakeMedians);
  return profile;
}

Json Profile::AsJson() const {
  double total_us = 0;
  for (const Steps& phase : steps) {
    for (const Step& step : phase) total_us += step.us;
  }
  Json json = Json::array();
  for (const int phase : order) {
    for (const Step& step : steps[phase]) {
      if (!step.description.is_null()) json.push_back(StepAsJson(step, total_us));
    }
  }
  return json;
}

}  // namespace stillgraph::inspect
