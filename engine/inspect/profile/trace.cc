#include "stillgraph/engine/inspect/profile/trace.h"

#include <sstream>

#include "absl/container/btree_set.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/inspect/json.h"
#include "stillgraph/engine/inspect/profile/timing.h"
#include "stillgraph/engine/runtime/internal/step_text.h"

namespace stillgraph::inspect {
namespace {

using internal::StepLog;

constexpr int kProcess = 1, kStepsTrack = 1, kFirstWorkerTrack = 2;

Json Naming(std::string_view what, int track, std::string_view name) {
  return {
      {"name", what}, {"ph", "M"}, {"pid", kProcess}, {"tid", track}, {"args", {{"name", name}}}};
}

Json Slice(const Profile::Step& step, const StepLog::Span& span, int track,
           Clock::time_point origin) {
  Json slice = {{"name", internal::TitleOf(step)},
                {"ph", "X"},
                {"ts", Microseconds(span.begin - origin)},
                {"dur", Microseconds(span.end - span.begin)},
                {"pid", kProcess},
                {"tid", track}};
  if (!step.writes.empty()) slice["args"] = {{"reads", step.reads}, {"writes", step.writes}};
  if (!step.node.empty()) slice["args"]["node"] = step.node;
  return slice;
}

}  // namespace

absl::Status WriteTrace(const MedianProfile& profile, std::string_view device,
                        internal::NewFile& file) {
  constexpr int kBufferBytes = 1 << 20;
  std::ostringstream text;
  absl::Status status;
  const auto add = [&](const Json& event) {
    WriteJson(event, text << ',');
    if (text.tellp() < kBufferBytes) return;
    status.Update(file.Append(text.view()));
    text.str("");
  };
  text << R"({"displayTimeUnit":"ns","traceEvents":[)" << '\n';
  WriteJson(Naming("process_name", kStepsTrack, absl::StrCat("stillgraph on ", device)), text);
  add(Naming("thread_name", kStepsTrack, "steps"));

  std::optional<Clock::time_point> origin;
  absl::btree_set<int> busy_workers;
  for (size_t phase = 0; phase < profile.phases.size(); ++phase) {
    const std::vector<Profile::Step>& steps = profile.phases[phase];
    const StepLog& log = profile.fastest[phase];
    if (log.steps.empty()) continue;
    if (!origin) origin = log.steps.front().begin;
    for (const StepLog::Span& span : log.steps) {
      if (span.step < steps.size()) add(Slice(steps[span.step], span, kStepsTrack, *origin));
    }
    for (int worker = 0; worker < log.workers.size(); ++worker) {
      for (const StepLog::Span& span : log.workers[worker].groups) {
        busy_workers.insert(worker);
        add(Slice(steps[span.step].steps[span.group], span, kFirstWorkerTrack + worker, *origin));
      }
    }
  }
  for (const int worker : busy_workers)
    add(Naming("thread_name", kFirstWorkerTrack + worker, absl::StrCat("worker ", worker)));
  text << "]}\n";
  SG_RETURN_IF_ERROR(status);
  SG_RETURN_IF_ERROR(file.Append(text.view()));
  return file.Commit();
}

}  // namespace stillgraph::inspect
