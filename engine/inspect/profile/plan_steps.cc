#include "stillgraph/engine/inspect/profile/plan_steps.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::inspect {
namespace {

using namespace internal;  // NOLINT(google-build-using-namespace): this file is a view of it.

std::vector<std::string> WorkOf(const Region& region) {
  std::vector<std::string> work;
  for (const Region::Instruction& instruction : region.body) {
    if (instruction.kind == Region::Instruction::kGather) work.emplace_back("gather");
    if (instruction.kind == Region::Instruction::kComposite)
      work.emplace_back(region.composites[instruction.entry].name);
    if (instruction.kind == Region::Instruction::kMap) work.emplace_back(NameOf(instruction.fn));
  }
  for (const Region::Reduction& reduction : region.reductions) {
    Sizes axes;
    for (int axis = 0; axis < region.shape.size(); ++axis) {
      if (Contains(reduction.axes, axis)) axes.push_back(axis);
    }
    work.push_back(absl::StrCat(NameOf(reduction.fn), FormatList(axes)));
  }
  work.insert(work.end(), region.checks.size(), "check");
  if (work.empty() && !region.body.empty())
    work.emplace_back(region.only_packs ? "copy unless dense" : "copy");
  return work;
}

std::string Joined(std::string_view before, const Json& step, std::string_view key) {
  constexpr size_t kMaxShown = 16;
  const auto words = step.find(key);
  if (words == step.end() || words->empty()) return "";
  std::vector<std::string> shown(words->begin(),
                                 words->begin() + std::min(words->size(), kMaxShown));
  if (words->size() > kMaxShown)
    shown.push_back(absl::StrCat("and ", words->size() - kMaxShown, " more"));
  return absl::StrCat(before, absl::StrJoin(shown, ", "));
}

}  // namespace

PlanDescriber::PlanDescriber(const GraphData& graph) : graph_(graph) {
  for (const ValueData& value : graph.values) names_.emplace(value.primitive, value.name);
}

Json PlanDescriber::Steps(const Program& program, const Plan& plan) const {
  Json steps = Json::array();
  for (const auto& step : plan.steps) {
    const auto* loop = std::get_if<RowLoop>(&step);
    if (loop == nullptr) {
      steps.push_back(Describe(program, plan, std::get<FusionGroup>(step), nullptr));
      continue;
    }
    Json groups = Json::array();
    for (const FusionGroup& group : loop->groups)
      groups.push_back(Describe(program, plan, group, loop));
    steps.push_back({{"kind", loop->strips ? "strips" : "rows"},
                     {"shape", FormatShape(loop->rows)},
                     {"steps", groups}});
  }
  return steps;
}

// A value that has no name is called after the one that it is a step towards, with a "~".
std::string PlanDescriber::NameOfValue(const Primitive& value) const {
  if (const auto named = names_.find(value.origin); named != names_.end())
    return std::string(named->second);
  return absl::StrCat("~", graph_.values[graph_.nodes[value.node].outputs[0]].name);
}

Json PlanDescriber::Describe(const Program& program, const Plan& plan, const FusionGroup& group,
                             const RowLoop* loop) const {
  const auto* call = std::get_if<KernelCall>(&group);
  const auto* region = std::get_if<Region>(&group);
  Json step = {{"kind", call ? program[call->id].name() : "pass"},
               {"shape", FormatShape(call ? call->result.shape : region->shape)},
               {"work", WorkOf(call ? call->epilogue : *region)},
               {"reads", Json::array()},
               {"writes", Json::array()}};
  absl::flat_hash_set<std::pair<std::string, bool>> listed;
  ForEachAccess(group, [&](const Access& access, bool writes) {
    const int buffer = loop ? loop->windows[access.buffer].buffer : access.buffer;
    const Primitive& value = program[plan.buffers[buffer].value];
    if (value.As<prim::Constant>() &&
        std::ranges::count(value.known.strides(), 0) == value.known.rank())
      return;
    const std::string name = NameOfValue(value);
    if (listed.emplace(name, writes).second) step[writes ? "writes" : "reads"].push_back(name);
  });
  return step;
}

std::string StepTitle(const Json& step) {
  const std::string kind = step["kind"], shape = step.value("shape", "");
  if (kind == "measure") return "measure" + Joined(" ", step, "symbols");
  if (kind == "segment")
    return step["repeats"].get<bool>() ? "in an iteration, when needed:" : "when needed:";
  if (kind == "rows") return "for each block of " + shape;
  if (kind == "strips") return "for each strip of " + shape;
  return absl::StrCat(kind, " ", shape, Joined(": ", step, "work"));
}

std::string StepLine(const Json& step) {
  return absl::StrCat(StepTitle(step), Joined("; reads ", step, "reads"),
                      Joined("; writes ", step, "writes"));
}

}  // namespace stillgraph::inspect
