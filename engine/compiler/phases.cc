#include "stillgraph/engine/compiler/phases.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace stillgraph::internal {
namespace {

// Finds the earliest phase in which each primitive and guard can be evaluated. It counts in rounds:
// each is a phase for the back end, and then one for each user's kernel that can follow that.
class Timeline {
 public:
  Timeline(const Program& program, const GraphData& graph)
      : graph_(graph), round_(program.size()), turn_(program.size()) {
    std::vector<int> kernels = {0};  // By round.
    for (PrimitiveId id = 0; id < program.size(); ++id) {
      const Primitive& primitive = program[id];
      if (kernels.size() > 1) round_[id] = Earliest(primitive);
      const auto* measure = primitive.As<prim::Measure>();
      if (primitive.As<prim::KernelResult>() || (measure && IsKernelsSize(program, primitive))) {
        round_[id] = round_[primitive.inputs[0]];
        turn_[id] = turn_[primitive.inputs[0]];
      }
      if (measure == nullptr && !primitive.As<prim::Kernel>()) continue;
      kernels.resize(std::max<size_t>(kernels.size(), round_[id] + 2));
      if (measure) of_symbol_[measure->symbol] = round_[id] + 1;
      if (!measure) turn_[id] = ++kernels[round_[id]];
    }
    for (const int count : kernels) first_phase_.push_back(first_phase_.back() + 1 + count);
  }

  int last() const { return first_phase_.back() - 1; }
  int Of(PrimitiveId id) const { return first_phase_[round_[id]] + turn_[id]; }
  // The first phase of the back end's that can read a kernel's result.
  int After(PrimitiveId id) const { return first_phase_[round_[id] + 1]; }
  int OfGuard(const Guard& guard) const { return first_phase_[RoundOf(guard)]; }

 private:
  static bool IsKernelsSize(const Program& program, const Primitive& measure) {
    const Primitive& input = program[measure.inputs[0]];
    if (!input.As<prim::KernelResult>()) return false;
    const prim::Kernel& kernel = *program[input.inputs[0]].As<prim::Kernel>();
    return input.As<prim::KernelResult>()->index + kernel.rooms.size() >= kernel.results.size();
  }

  int RoundOf(const Guard& guard) const { return OfDims({guard.left, guard.right}); }

  int OfDims(absl::Span<const Dim> dims) const {
    int round = 0;
    for (const Dim& dim : dims) {
      if (dim.size()) continue;
      for (const std::string& symbol : graph_.RootsOf(dim)) {
        const auto found = of_symbol_.find(symbol);
        if (found != of_symbol_.end()) round = std::max(round, found->second);
      }
    }
    return round;
  }

  int Earliest(const Primitive& primitive) {
    int round = OfDims(primitive.type.shape);
    for (const PrimitiveId input : primitive.inputs)
      round = std::max(round, round_[input] + (turn_[input] > 0));
    if (const auto* kernel = primitive.As<prim::Kernel>()) {
      for (const TensorType& type : kernel->results) round = std::max(round, OfDims(type.shape));
    }
    if (const auto* view = primitive.As<prim::View>()) round = std::max(round, OfDims(view->start));
    if (const auto* symbolic = primitive.As<prim::Symbolic>()) {
      round = std::max(round, OfDims(symbolic->elements));
    }
    // Whatever reads memory may rely on the guards of its node.
    if (primitive.node < 0 || primitive.inputs.empty()) return round;
    if (std::exchange(guarded_node_, primitive.node) != primitive.node) {
      guards_round_ = 0;
      for (const Guard& guard : graph_.nodes[primitive.node].guards) {
        guards_round_ = std::max(guards_round_, RoundOf(guard));
      }
    }
    return std::max(round, guards_round_);
  }

  const GraphData& graph_;
  // By primitive. The turn is 0 for the back end, and counts the kernels of a round from 1.
  std::vector<int> round_, turn_;
  std::vector<int> first_phase_ = {0};  // By round.
  absl::flat_hash_map<std::string, int> of_symbol_;
  // These cache the last node's answer, since a node's primitives are consecutive.
  int guarded_node_ = -1, guards_round_ = 0;
};

// Gives the phase all of the kernel's results, since it writes those that nothing reads too.
void AddResults(Phase& phase) {
  const Primitive call = phase.program[phase.kernel];
  for (int i = 0; const TensorType& type : call.As<prim::Kernel>()->results) {
    phase.program.outputs.push_back(phase.program.Append(
        {prim::KernelResult{i}, type, {phase.kernel}, {}, call.node, call.origin + 1 + i}));
    ++i;
  }
}

void CutPhases(const Program& whole, const Timeline& timeline, std::vector<Phase>& phases) {
  std::vector<std::vector<PrimitiveId>> outputs(phases.size()), effects(phases.size());
  const auto add_output = [&](int phase, PrimitiveId id, int fetch) {
    outputs[phase].push_back(id);
    phases[phase].fetches.push_back(fetch);
    return Phase::Source{phase, static_cast<int>(outputs[phase].size() - 1)};
  };
  absl::flat_hash_map<PrimitiveId, Phase::Source> sources;
  for (int i = 0; i < whole.inputs.size(); ++i) sources[whole.inputs[i]] = {Phase::kFeed, i};
  for (PrimitiveId id = 0; id < whole.size(); ++id) {
    const int phase = timeline.Of(id);
    if (const auto* result = whole[id].As<prim::KernelResult>())
      sources[id] = {phase, result->index};
    if (const auto* kernel = whole[id].As<prim::Kernel>()) {
      phases[phase].kernel = id;
      phases[phase].fetches.resize(kernel->results.size(), Phase::kNotFetched);
    }
  }
  for (int i = 0; i < whole.outputs.size(); ++i) {
    const PrimitiveId id = whole.outputs[i];
    if (!whole[id].As<prim::KernelResult>()) {
      sources.emplace(id, add_output(timeline.Of(id), id, i));
    } else if (int& fetch = phases[sources[id].phase].fetches[sources[id].index];
               fetch == Phase::kNotFetched) {
      fetch = i;
    } else {
      add_output(timeline.After(id), id, i);
    }
  }
  for (PrimitiveId id = 0; id < whole.size(); ++id) {
    const int phase = timeline.Of(id);
    if (const auto* measure = whole[id].As<prim::Measure>()) {
      const PrimitiveId count = whole[id].inputs[0];
      const Phase::Source source =
          phases[phase].kernel >= 0 ? sources[count] : add_output(phase, count, Phase::kNotFetched);
      phases[phase].measured.push_back({*measure, source.index});
    } else if (whole[id].is_effect()) {
      effects[phase].push_back(id);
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
    PrimitiveId& kernel = phases[phase].kernel;
    const auto is_given = [&](PrimitiveId id) {
      if (kernel >= 0) return id != kernel && !whole[id].As<prim::Constant>();
      return whole[id].As<prim::Input>() ||
             (timeline.Of(id) < phase && !whole[id].inputs.empty() && views[id] == 0);
    };
    std::vector<PrimitiveId> given, roots = effects[phase];
    roots.insert(roots.end(), outputs[phase].begin(), outputs[phase].end());
    Program& program = phases[phase].program = cutter.Cut(roots, is_given, given);
    for (const PrimitiveId id : outputs[phase]) program.outputs.push_back(cutter.CopyOf(id));
    if (kernel >= 0) {
      kernel = cutter.CopyOf(kernel);
      AddResults(phases[phase]);
    }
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
