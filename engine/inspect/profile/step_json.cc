#include "stillgraph/engine/inspect/profile/step_json.h"

#include "stillgraph/engine/inspect/profile/timing.h"

namespace stillgraph::inspect {
namespace {

Json Description(const Profile::Step& step) {
  if (step.kind == "measure") return {{"kind", step.kind}, {"symbols", step.work}};
  if (step.kind == "segment") return {{"kind", step.kind}, {"repeats", !step.work.empty()}};
  Json json = {{"kind", step.kind}, {"shape", step.shape}};
  if (!step.details.empty()) json["details"] = step.details;
  if (!step.work.empty() || !step.writes.empty())
    json.update({{"work", step.work}, {"reads", step.reads}, {"writes", step.writes}});
  if (!step.node.empty()) json.update({{"node", step.node}, {"op", step.op}});
  return json;
}

}  // namespace

Json StepsAsJson(absl::Span<const Profile::Step> steps, std::optional<double> total_us) {
  Json list = Json::array();
  for (const Profile::Step& step : steps) {
    Json& json = list.emplace_back(Description(step));
    if (total_us) {
      const double us = RoundedTime(step.microseconds);
      json["us"] = us;
      json["share"] = *total_us > 0 ? step.microseconds / *total_us : 0;
      json["bytes"] = step.bytes;
      json["gb_per_s"] =
          us > 0 && step.bytes > 0 ? Json(static_cast<double>(step.bytes) / us / 1000) : Json();
    }
    if (!step.steps.empty()) json["steps"] = StepsAsJson(step.steps, total_us);
  }
  return list;
}

}  // namespace stillgraph::inspect
