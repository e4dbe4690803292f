#include "stillgraph/engine/runtime/internal/plan_steps.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/custom_lowering.h"

namespace stillgraph::internal {
namespace {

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

// For a convolution, "3x3, stride 2, groups 32", without what is 1.
std::string ConvDetails(const Primitive& primitive) {
  const auto* conv = primitive.As<prim::Composite>();
  if (conv == nullptr || !conv->name.starts_with("conv")) return "";
  std::string text =
      absl::StrJoin(absl::MakeConstSpan(conv->Get<Sizes>("weights")).subspan(2), "x");
  for (const std::string_view name : {"stride", "dilation"}) {
    const auto& steps = conv->Get<Sizes>(name);
    if (std::ranges::count(steps, steps[0]) < steps.size()) {
      absl::StrAppend(&text, ", ", name, " ", absl::StrJoin(steps, "x"));
    } else if (steps[0] != 1) {
      absl::StrAppend(&text, ", ", name, " ", steps[0]);
    }
  }
  if (const int64_t groups = conv->Get<int64_t>("groups"); groups != 1)
    absl::StrAppend(&text, ", groups ", groups);
  return text;
}

// The node that has the most instructions in a region, where a map counts for less than the rest.
// A region that only copies goes to the node of what it stores, unless that is a feed.
int BusiestNode(const Region& region, const Program& program,
                absl::FunctionRef<const Primitive&(const Access&)> value_at) {
  constexpr int kCopy = 1, kMap = 16, kOther = 64;
  absl::flat_hash_map<int, int> weights;
  int busiest = -1;
  const auto add = [&](int node, int weight) {
    if (node < 0) return;
    const int total = weights[node] += weight;
    if (total >= weights[busiest]) busiest = node;
  };
  for (const Region::Instruction& instruction : region.body) {
    if (instruction.kind == Region::Instruction::kLoad || instruction.value < 0) continue;
    add(program[instruction.value].node,
        instruction.kind == Region::Instruction::kMap ? kMap : kOther);
  }
  for (const Region::Reduction& reduction : region.reductions)
    add(value_at(reduction.target).node, kOther);
  for (const Region::Store& store : region.stores) add(value_at(store.target).node, kCopy);
  return busiest;
}

}  // namespace

PlanDescriber::PlanDescriber(const GraphData& graph) : graph_(graph) {
  for (const ValueData& value : graph.values) names_.emplace(value.primitive, value.name);
}

Steps PlanDescriber::StepsOf(const Program& program, const Plan& plan) const {
  Steps steps;
  for (const auto& step : plan.steps) {
    const auto* loop = std::get_if<RowLoop>(&step);
    if (loop == nullptr) {
      steps.push_back(Describe(program, plan, std::get<FusionGroup>(step), nullptr));
      continue;
    }
    steps.push_back({loop->strips ? "strips" : "rows", FormatShape(loop->rows)});
    for (const FusionGroup& group : loop->groups)
      steps.back().steps.push_back(Describe(program, plan, group, loop));
  }
  return steps;
}

Profile::Step PlanDescriber::KernelStepOf(const Phase& phase) const {
  const Primitive& call = phase.program[phase.kernel];
  const auto& kernel = *call.As<prim::Kernel>();
  Profile::Step step{kernel.kernel->definition.name, FormatShape(kernel.results[0].shape)};
  if (kernel.only_asks) step.details = "for its sizes";
  for (const PrimitiveId id : call.inputs) step.reads.push_back(NameOfValue(phase.program[id]));
  for (const ValueId id : graph_.nodes[call.node].outputs)
    step.writes.push_back(graph_.values[id].name);
  Charge(call.node, step);
  return step;
}

void PlanDescriber::Charge(int node, Profile::Step& step) const {
  if (node < 0) return;
  step.node = graph_.values[graph_.nodes[node].outputs[0]].name;
  step.op = graph_.nodes[node].op->name;
}

// A value that has no name is called after the one that it is a step towards, with a "~".
std::string PlanDescriber::NameOfValue(const Primitive& value) const {
  if (const auto named = names_.find(value.origin); named != names_.end())
    return std::string(named->second);
  if (value.node < 0) return "~constant";
  return absl::StrCat("~", graph_.values[graph_.nodes[value.node].outputs[0]].name);
}

Profile::Step PlanDescriber::Describe(const Program& program, const Plan& plan,
                                      const FusionGroup& group, const RowLoop* loop) const {
  const auto* call = std::get_if<KernelCall>(&group);
  const auto* region = std::get_if<Region>(&group);
  const auto value_at = [&](const Access& access) -> const Primitive& {
    return program[plan.buffers[loop ? loop->windows[access.buffer].buffer : access.buffer].value];
  };
  Profile::Step step{.kind = std::string(call ? program[call->id].name() : "pass"),
                     .shape = FormatShape(call ? call->result.shape : region->shape),
                     .details = call ? ConvDetails(program[call->id]) : "",
                     .work = WorkOf(call ? call->epilogue : *region)};
  Charge(call ? program[call->id].node : BusiestNode(*region, program, value_at), step);
  absl::flat_hash_set<std::pair<std::string, bool>> listed;
  ForEachAccess(group, [&](const Access& access, bool writes) {
    const Primitive& value = value_at(access);
    if (value.As<prim::Constant>() &&
        std::ranges::count(value.known.strides(), 0) == value.known.rank())
      return;
    const std::string name = NameOfValue(value);
    if (listed.emplace(name, writes).second) (writes ? step.writes : step.reads).push_back(name);
  });
  return step;
}

PlanOutline OutlineOf(const Compilation& compilation) {
  const PlanDescriber describer(*compilation.graph);
  PlanOutline outline;
  Steps& steps = outline.steps;
  for (int segment = -1; const int number : compilation.PhasesInOrder()) {
    const Phase& phase = compilation.phases[number];
    if (compilation.has_control_flow() && std::exchange(segment, phase.segment) != phase.segment) {
      steps.push_back({"segment"});
      if (compilation.segments[segment].loop != kOmitted) steps.back().work = {"repeats"};
    }
    if (phase.kernel >= 0) {
      steps.push_back(describer.KernelStepOf(phase));
    } else {
      const Plan plan = MakePlan(phase.program, compilation.device.backend().target());
      std::ranges::move(describer.StepsOf(phase.program, plan), std::back_inserter(steps));
      for (const Dim& slot : plan.slots) outline.arena_bytes = outline.arena_bytes + slot;
    }
    for (size_t i = 0; i < phase.fetches.size(); ++i) {
      Dim& total =
          phase.fetches[i] == Phase::kNotFetched ? outline.arena_bytes : outline.fetch_bytes;
      total = total + BytesOf(phase.program[phase.program.outputs[i]].type);
    }
    if (!phase.measured.empty()) steps.push_back({"measure"});
    for (const Phase::Measured& measured : phase.measured)
      steps.back().work.push_back(measured.measure.symbol);
  }
  return outline;
}

}  // namespace stillgraph::internal
