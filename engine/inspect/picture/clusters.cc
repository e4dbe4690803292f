#include "stillgraph/engine/inspect/picture/clusters.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/compiler/plan/plan.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::inspect {
namespace {

using namespace internal;  // NOLINT(google-build-using-namespace): this file is a view of it.

// A node is drawn in the first fusion group that does the most significant part of its work.
enum class Weight : uint8_t { kNone, kCopy, kCheck, kMap, kGather, kReduction, kCall };

class Placer {
 public:
  explicit Placer(const GraphData& graph)
      : graph_(graph),
        clusters_{{}, std::vector<Clusters::Place>(graph.nodes.size())},
        weights_(graph.nodes.size()) {}

  void AddPhase(const Phase& phase, const TargetDescription& target) {
    const Program& program = phase.program;
    if (phase.kernel >= 0) {
      AddBox("kernel", program[program.outputs[0]].type.shape, Clusters::kOutside);
      return Note(program[phase.kernel], Weight::kCall);
    }
    const Plan plan = MakePlan(program, target);
    for (const auto& step : plan.steps) {
      const auto* loop = std::get_if<RowLoop>(&step);
      if (loop == nullptr) {
        AddGroup(program, plan, std::get<FusionGroup>(step), nullptr, Clusters::kOutside);
        continue;
      }
      const int parent = static_cast<int>(clusters_.list.size());
      clusters_.list.push_back(
          {(loop->strips ? "for each strip of " : "for each block of ") + FormatShape(loop->rows),
           Clusters::kOutside, 0});
      for (const FusionGroup& group : loop->groups) AddGroup(program, plan, group, loop, parent);
    }
  }

  // A view does no work. It goes in the smallest box that has all its neighbours, so that its edges
  // need not leave one only to come back.
  Clusters Finish() && {
    std::vector<std::optional<int>> of_users(graph_.nodes.size());
    std::vector<std::optional<int>> of_makers(graph_.nodes.size());
    for (size_t node = 0; node < graph_.nodes.size(); ++node) {
      if (Works(node)) continue;
      ForEachMaker(node, [&](int maker) {
        Widen(of_makers[node], Works(maker) ? ClusterOf(maker) : of_makers[maker]);
      });
    }
    for (size_t node = graph_.nodes.size(); node-- > 0;) {
      if (!Works(node) && of_makers[node] && of_users[node]) {
        Widen(of_makers[node], of_users[node]);
        clusters_.places[node].cluster = *of_makers[node];
      }
      ForEachMaker(node, [&](int maker) {
        Widen(of_users[maker], Works(node) ? ClusterOf(node) : of_users[node]);
      });
    }
    return std::move(clusters_);
  }

 private:
  void AddBox(std::string_view kind, const Shape& shape, int parent) {
    ++groups_;
    clusters_.list.push_back(
        {absl::StrCat(groups_, ". ", kind, " ", FormatShape(shape)), parent, groups_});
  }

  void AddGroup(const Program& program, const Plan& plan, const FusionGroup& group,
                const RowLoop* loop, int parent) {
    const auto* call = std::get_if<KernelCall>(&group);
    const auto* region = std::get_if<Region>(&group);
    AddBox(call ? program[call->id].name() : "pass", call ? call->result.shape : region->shape,
           parent);
    if (call) return Note(program[call->id], Weight::kCall);
    const auto written = [&](const Access& access) -> const Primitive& {
      return program[plan.buffers[loop ? loop->windows[access.buffer].buffer : access.buffer]
                         .value];
    };
    for (const Region::Instruction& instruction : region->body) {
      if (instruction.kind == Region::Instruction::kLoad) continue;
      Note(program[instruction.value],
           instruction.kind == Region::Instruction::kMap ? Weight::kMap : Weight::kGather);
    }
    for (const Region::Reduction& reduction : region->reductions)
      Note(written(reduction.target), Weight::kReduction);
    for (const Region::Check& check : region->checks) Note(program[check.id], Weight::kCheck);
    for (const Region::Store& store : region->stores) Note(written(store.target), Weight::kCopy);
  }

  // Records that the latest fusion group does part of the work for this value.
  void Note(const Primitive& value, Weight weight) {
    if (value.node < 0 || value.As<prim::Input>()) return;
    Clusters::Place& place = clusters_.places[value.node];
    if (place.steps.empty() || place.steps.back() != groups_) place.steps.push_back(groups_);
    if (weight <= weights_[value.node]) return;
    weights_[value.node] = weight;
    place.cluster = static_cast<int>(clusters_.list.size()) - 1;
  }

  bool Works(size_t node) const { return weights_[node] != Weight::kNone; }
  std::optional<int> ClusterOf(size_t node) const { return clusters_.places[node].cluster; }

  void ForEachMaker(size_t node, absl::FunctionRef<void(int)> visit) const {
    for (const ValueId input : graph_.nodes[node].inputs) {
      if (input != kOmitted && graph_.values[input].node >= 0) visit(graph_.values[input].node);
    }
  }

  // Widens `box` to the smallest that also holds `other`. A parent's index is below its children's.
  void Widen(std::optional<int>& box, std::optional<int> other) const {
    if (!box) box = other;
    while (other && *box != *other) {
      int& inner = *box > *other ? *box : *other;
      inner = clusters_.list[inner].parent;
    }
  }

  const GraphData& graph_;
  Clusters clusters_;
  std::vector<Weight> weights_;
  int groups_ = 0;
};

}  // namespace

Clusters Clusters::Of(const Compilation& compilation, const GraphData& drawn) {
  Placer placer(*compilation.graph);
  for (const int phase : compilation.PhasesInOrder())
    placer.AddPhase(compilation.phases[phase], compilation.device.backend().target());
  Clusters clusters = std::move(placer).Finish();
  // What was compiled may be a copy of the graph, with other numbers for its nodes.
  const GraphData& compiled = *compilation.graph;
  std::vector<Place> places(drawn.nodes.size());
  for (size_t node = 0; node < compiled.nodes.size(); ++node) {
    const ValueId original =
        drawn.by_name.at(compiled.values[compiled.nodes[node].outputs[0]].name);
    places[drawn.values[original].node] = std::move(clusters.places[node]);
  }
  clusters.places = std::move(places);
  return clusters;
}

}  // namespace stillgraph::inspect
