#include "stillgraph/engine/compiler/phases.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace stillgraph::internal {
namespace {

// Finds the earliest phase in which each primitive and guard can be evaluated.
class Timeline {
 public:
  Timeline(const Program& program, const GraphData& graph) : graph_(graph), of_(program.size()) {
    for (PrimitiveId id = 0; id < program.size(); ++id) {
      const Primitive& primitive = program[id];
      if (!of_symbol_.empty()) of_[id] = Earliest(primitive);
      if (const auto* measure = primitive.As<prim::Measure>()) {
        of_symbol_[measure->symbol] = of_[id] + 1;
        last_ = std::max(last_, of_[id] + 1);
      }
    }
  }

  int last() const { return last_; }
  int Of(PrimitiveId id) const { return of_[id]; }
  int OfGuard(const Guard& guard) const { return OfDims({guard.left, guard.right}); }

 private:
  int OfDims(absl::Span<const Dim> dims) const {
    int phase = 0;
    for (const Dim& dim : dims) {
      if (dim.size()) continue;
      for (const std::string& symbol : graph_.RootsOf(dim)) {
        const auto found = of_symbol_.find(symbol);
        if (found != of_symbol_.end()) phase = std::max(phase, found->second);
      }
    }
    return phase;
  }

  int Earliest(const Primitive& primitive) {
    int phase = OfDims(primitive.type.shape);
    for (const PrimitiveId input : primitive.inputs) phase = std::max(phase, of_[input]);
    if (const auto* view = primitive.As<prim::View>()) phase = std::max(phase, OfDims(view->start));
    if (const auto* symbolic = primitive.As<prim::Symbolic>()) {
      phase = std::max(phase, OfDims(symbolic->elements));
    }
    // Whatever reads memory may rely on the guards of its node.
    if (primitive.node < 0 || primitive.inputs.empty()) return phase;
    if (std::exchange(guarded_node_, primitive.node) != primitive.node) {
      guards_phase_ = 0;
      for (const Guard& guard : graph_.nodes[primitive.node].guards) {
        guards_phase_ = std::max(guards_phase_, OfGuard(guard));
      }
    }
    return std::max(phase, guards_phase_);
  }

  const GraphData& graph_;
  std::vector<int> of_;
  absl::flat_hash_map<std::string, int> of_symbol_;
  int last_ = 0;
  // These cache the last node's answer, since a node's primitives are consecutive.
  int guarded_node_ = -1, guards_phase_ = 0;
};

void CutPhases(const Program& whole, const Timeline& timeline, std::vector<Phase>& phases) {
  std::vector<std::vector<PrimitiveId>> outputs(phases.size()), checks(phases.size());
  const auto add_output = [&](int phase, PrimitiveId id, int fetch) {
    outputs[phase].push_back(id);
    phases[phase].fetches.push_back(fetch);
    return Phase::Source{phase, static_cast<int>(outputs[phase].size() - 1)};
  };
  absl::flat_hash_map<PrimitiveId, Phase::Source> sources;
  for (int i = 0; i < whole.inputs.size(); ++i) sources[whole.inputs[i]] = {Phase::kFeed, i};
  for (int i = 0; i < whole.outputs.size(); ++i) {
    sources.emplace(whole.outputs[i],
                    add_output(timeline.Of(whole.outputs[i]), whole.outputs[i], i));
  }
  for (PrimitiveId id = 0; id < whole.size(); ++id) {
    const int phase = timeline.Of(id);
    if (whole[id].As<prim::Check>()) checks[phase].push_back(id);
    if (const auto* measure = whole[id].As<prim::Measure>()) {
      phases[phase].measured.push_back(
          {*measure, add_output(phase, whole[id].inputs[0], Phase::kNotFetched).index});
    }
  }

  // A view or a constant costs less to repeat in a later phase than to hand on, unless it is the
  // end of a long chain of views.
  constexpr int kMaxViews = 8;
  std::vector<int> views(whole.size());
  for (PrimitiveId id = 0; id < whole.size(); ++id) {
    if (whole[id].As<prim::View>()) views[id] = (views[whole[id].inputs[0]] + 1) % kMaxViews;
  }

  // Phases are cut from the last to the first, since each adds outputs to the earlier ones.
  ProgramCutter cutter(whole);
  for (int phase = timeline.last(); phase >= 0; --phase) {
    const auto is_given = [&](PrimitiveId id) {
      return whole[id].As<prim::Input>() ||
             (timeline.Of(id) < phase && !whole[id].inputs.empty() && views[id] == 0);
    };
    std::vector<PrimitiveId> given, roots = checks[phase];
    roots.insert(roots.end(), outputs[phase].begin(), outputs[phase].end());
    Program& program = phases[phase].program = cutter.Cut(roots, is_given, given);
    for (const PrimitiveId id : outputs[phase]) program.outputs.push_back(cutter.CopyOf(id));
    for (const PrimitiveId id : given) {
      const auto [source, added] = sources.try_emplace(id);
      if (added) source->second = add_output(timeline.Of(id), id, Phase::kNotFetched);
      phases[phase].sources.push_back(source->second);
    }
  }
}

}  // namespace

std::vector<Phase> SplitIntoPhases(Program program, const GraphData& graph,
                                   absl::Span<const int> nodes) {
  const Timeline timeline(program, graph);
  std::vector<Phase> phases(timeline.last() + 1);
  for (const int node : nodes) {
    for (const Guard& guard : graph.nodes[node].guards) {
      phases[timeline.OfGuard(guard)].guards.push_back({node, &guard});
    }
  }
  if (phases.size() > 1) {
    CutPhases(program, timeline, phases);
    return phases;
  }
  Phase& only = phases[0];
  for (int i = 0; i < program.inputs.size(); ++i) only.sources.push_back({Phase::kFeed, i});
  only.fetches.resize(program.outputs.size());
  std::iota(only.fetches.begin(), only.fetches.end(), 0);
  only.program = std::move(program);
  return phases;
}

std::vector<std::string> SymbolsOf(const Phase& phase) {
  absl::flat_hash_set<Dim> seen;
  std::vector<std::string> symbols;
  const auto add = [&](absl::Span<const Dim> dims) {
    for (const Dim& dim : dims) {
      if (!dim.size() && seen.insert(dim).second)
        std::ranges::move(SymbolsOf(dim), std::back_inserter(symbols));
    }
  };
  for (const Primitive& primitive : phase.program.primitives) {
    add(primitive.type.shape);
    if (const auto* symbolic = primitive.As<prim::Symbolic>()) add(symbolic->elements);
    if (const auto* view = primitive.As<prim::View>()) {
      add(view->start);
      add(view->steps);
    }
  }
  for (const auto& [node, guard] : phase.guards) add({guard->left, guard->right});
  for (const Phase::Measured& measured : phase.measured) add({measured.measure.most});
  return symbols;
}

}  // namespace stillgraph::internal
