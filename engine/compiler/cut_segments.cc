#include "stillgraph/engine/compiler/cut_segments.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/loop_ops.h"

namespace stillgraph::internal {
namespace {

constexpr int kNone = -1;

// Until all the segments have been cut, a Source names a segment and its output in place of a
// phase.
class Cutter {
 public:
  Cutter(const Program& whole, int feeds, const GraphData& graph, std::vector<Segment>& segments)
      : whole_(whole),
        graph_(graph),
        segments_(segments),
        parts_(segments.size()),
        home_of_node_(graph.nodes.size()),
        id_of_(graph.primitives.size()),
        base_(whole.size()) {
    for (int i = 0; i < feeds; ++i) given_[whole[whole.inputs[i]].origin] = {Phase::kFeed, i};
    for (int i = 0; const ValueId value : ControlValues(graph, segments))
      given_[graph.values[value].primitive] = {Phase::kControl, i++};
    for (int i = 0; i < segments.size(); ++i) {
      if (segments[i].kind != Segment::kCompute) continue;
      for (const int node : segments[i].nodes) home_of_node_[node] = i;
    }
    FindBases();
  }

  absl::StatusOr<std::vector<Phase>> Cut(int fetches,
                                         absl::FunctionRef<absl::Status(Program&)> optimise) && {
    for (int fetch = 0; fetch < fetches; ++fetch) PlaceFetch(fetch);
    for (int values = 0, states = fetches; Segment& segment : segments_) {
      segment.first_value = values;
      segment.first_state = states;
      if (segment.kind == Segment::kCompute) continue;
      for (const int node : segment.nodes) values += std::ssize(graph_.nodes[node].outputs);
      if (segment.kind == Segment::kLoop)
        states += CountAttr(graph_.nodes[segment.nodes[0]], "states");
      segment.kind == Segment::kIf ? PlaceSides(segment) : PlaceLoopOperands(segment);
    }
    for (PrimitiveId id = 0; id < whole_.size(); ++id) {
      if (!IsComputed(id)) continue;
      if (whole_[id].is_effect()) parts_[HomeOf(id)].effects.push_back(id);
      for (const PrimitiveId input : whole_[id].inputs) Reach(HomeOf(id), input);
    }

    ProgramCutter cutter(whole_);
    for (int segment = 0; segment < segments_.size(); ++segment) {
      if (segments_[segment].kind == Segment::kCompute)
        SG_RETURN_IF_ERROR(CutOne(segment, cutter, optimise));
    }
    for (const auto& [phase, input] : foreign_inputs_) Resolve(phases_[phase].sources[input]);
    for (Segment& segment : segments_) {
      for (Phase::Source& operand : segment.operands) Resolve(operand);
    }
    for (Segment& segment : segments_)
      segment.reads_iteration = read_values_.contains(segment.first_value);
    return std::move(phases_);
  }

 private:
  struct Part {
    std::vector<PrimitiveId> outputs, effects;
    std::vector<int> fetches;           // For each output.
    std::vector<Phase::Source> places;  // Likewise: the phase that gives it.
    absl::flat_hash_map<PrimitiveId, int> output_of;
  };

  // A view, a size or what is made of constants is repeated wherever it is needed, so that weights
  // stay constants and nothing is copied for a view. Any other primitive is its own base.
  void FindBases() {
    std::vector<bool> is_constant(whole_.size());
    for (PrimitiveId id = 0; id < whole_.size(); ++id) {
      const Primitive& primitive = whole_[id];
      id_of_[primitive.origin] = id;
      const bool has_value = !primitive.As<prim::Input>() && !primitive.is_effect();
      is_constant[id] =
          has_value && !primitive.As<prim::Symbolic>() && Evaluate(primitive.type.shape, {}) &&
          std::ranges::all_of(primitive.inputs, [&](PrimitiveId in) { return is_constant[in]; });
      base_[id] = is_constant[id] || (has_value && primitive.inputs.empty()) ? kNone
                  : primitive.As<prim::View>() ? base_[primitive.inputs[0]]
                                               : id;
    }
  }

  // Whether just one segment computes it.
  bool IsComputed(PrimitiveId id) const { return base_[id] == id && !whole_[id].As<prim::Input>(); }
  int HomeOf(PrimitiveId id) const { return home_of_node_[whole_[id].node]; }

  // Sees to it that the segment can read the value.
  void Reach(int segment, PrimitiveId id) {
    const PrimitiveId base = base_[id];
    if (base != kNone && IsComputed(base) && HomeOf(base) != segment) Output(HomeOf(base), base);
  }

  Phase::Source Output(int segment, PrimitiveId id, int fetch = Phase::kNotFetched) {
    Part& part = parts_[segment];
    const auto [known, is_new] = part.output_of.try_emplace(id, part.outputs.size());
    if (!is_new && fetch == Phase::kNotFetched) return {segment, known->second};
    part.outputs.push_back(id);
    part.fetches.push_back(fetch);
    Reach(segment, id);
    return {segment, static_cast<int>(part.outputs.size() - 1)};
  }

  // Where the value lies anyway, or else a copy that the segment makes.
  Phase::Source Wherever(int segment, PrimitiveId origin) {
    if (origin == kOmitted) return {};
    if (const auto given = given_.find(origin); given != given_.end()) return given->second;
    const PrimitiveId id = id_of_[origin];
    return Output(IsComputed(id) ? HomeOf(id) : segment, id);
  }

  // The side of an If that is chosen writes its result straight to the first fetch of it.
  void PlaceFetch(int fetch) {
    const PrimitiveId id = whole_.outputs[fetch];
    const bool is_chosen = whole_[id].As<prim::Input>() && whole_[id].node >= 0 &&
                           graph_.nodes[whole_[id].node].op->chooses;
    if (!is_chosen || !fetch_of_if_.emplace(whole_[id].node, fetch).second)
      Output(IsComputed(id) ? HomeOf(id) : 0, id, fetch);
  }

  void PlaceSides(Segment& segment) {
    for (const int node : segment.nodes) {
      const auto fetch = fetch_of_if_.find(node);
      for (int i = 0; const PrimitiveId operand : graph_.nodes[node].operands) {
        const int part = segment.needs[i];
        segment.operands.push_back(i++ > 0 && fetch != fetch_of_if_.end()
                                       ? Output(part, id_of_[operand], fetch->second)
                                       : Wherever(part, operand));
      }
    }
  }

  // The body writes the next state into the loop's buffers, and its pieces densely.
  void PlaceLoopOperands(Segment& segment) {
    const Node &begin = graph_.nodes[segment.nodes[0]], &end = graph_.nodes[segment.nodes[1]];
    const int entry = segment.needs[0], body = segment.needs[1],
              states = CountAttr(begin, "states");
    for (const PrimitiveId operand : begin.operands)
      segment.operands.push_back(Wherever(entry, operand));
    segment.operands.emplace_back();
    segment.operands.push_back(Wherever(body, end.operands[kLoopCondition]));
    for (int i = 0; i + kLoopValues < end.operands.size(); ++i) {
      segment.operands.push_back(Output(body, id_of_[end.operands[kLoopValues + i]],
                                        i < states ? segment.first_state + i : Phase::kNotFetched));
    }
  }

  absl::Status CutOne(int index, ProgramCutter& cutter,
                      absl::FunctionRef<absl::Status(Program&)> optimise) {
    Segment& segment = segments_[index];
    Part& part = parts_[index];
    std::vector<PrimitiveId> given, roots = part.effects;
    roots.insert(roots.end(), part.outputs.begin(), part.outputs.end());
    const auto has_guards = [&](int node) { return !graph_.nodes[node].guards.empty(); };
    if (roots.empty() && std::ranges::none_of(segment.nodes, has_guards)) return absl::OkStatus();
    const auto is_given = [&](PrimitiveId id) {
      return base_[id] == id && (!IsComputed(id) || HomeOf(id) != index);
    };
    Program program = cutter.Cut(roots, is_given, given);
    for (const PrimitiveId id : part.outputs) program.outputs.push_back(cutter.CopyOf(id));
    SG_RETURN_IF_ERROR(optimise(program));

    segment.first_phase = static_cast<int>(phases_.size());
    part.places.resize(part.outputs.size());
    for (Phase& phase : SplitIntoPhases(std::move(program), graph_, segment.nodes)) {
      const int number = static_cast<int>(phases_.size());
      phase.segment = index;
      for (int i = 0; i < phase.sources.size(); ++i) {
        Phase::Source& source = phase.sources[i];
        if (source.phase != Phase::kFeed) {
          source.phase += segment.first_phase;
        } else {
          source = Wherever(index, whole_[given[source.index]].origin);
          foreign_inputs_.emplace_back(number, i);
        }
      }
      for (int i = 0; i < phase.fetches.size(); ++i) {
        if (phase.fetches[i] == Phase::kNotFetched) continue;
        part.places[phase.fetches[i]] = {number, i};
        phase.fetches[i] = part.fetches[phase.fetches[i]];
      }
      phases_.push_back(std::move(phase));
    }
    segment.end_phase = static_cast<int>(phases_.size());
    return absl::OkStatus();
  }

  void Resolve(Phase::Source& source) {
    if (source.phase == Phase::kControl) read_values_.insert(source.index);
    if (source.phase >= 0) source = parts_[source.phase].places[source.index];
  }

  const Program& whole_;
  const GraphData& graph_;
  std::vector<Segment>& segments_;
  std::vector<Part> parts_;
  std::vector<int> home_of_node_;
  std::vector<PrimitiveId> id_of_;  // By the id in the graph.
  std::vector<PrimitiveId> base_;
  absl::flat_hash_map<PrimitiveId, Phase::Source> given_;  // By the id in the graph.
  absl::flat_hash_map<int, int> fetch_of_if_;
  absl::flat_hash_set<int> read_values_;
  std::vector<Phase> phases_;
  std::vector<std::pair<int, int>> foreign_inputs_;  // A phase, and an input of it.
};

}  // namespace

std::vector<ValueId> ControlValues(const GraphData& graph, absl::Span<const Segment> segments) {
  std::vector<ValueId> values;
  for (const Segment& segment : segments) {
    if (segment.kind == Segment::kCompute) continue;
    for (const int node : segment.nodes) {
      for (const ValueId output : graph.nodes[node].outputs) values.push_back(output);
    }
  }
  return values;
}

std::vector<PrimitiveId> ControlOperands(const GraphData& graph,
                                         absl::Span<const Segment> segments) {
  std::vector<PrimitiveId> operands;
  for (const Segment& segment : segments) {
    if (segment.kind == Segment::kCompute) continue;
    for (const int node : segment.nodes)
      std::ranges::remove_copy(graph.nodes[node].operands, std::back_inserter(operands), kOmitted);
  }
  return operands;
}

absl::StatusOr<std::vector<Phase>> CutSegments(Program whole, int feeds, int fetches,
                                               const GraphData& graph,
                                               std::vector<Segment>& segments,
                                               absl::FunctionRef<absl::Status(Program&)> optimise) {
  if (segments.size() > 1) return Cutter(whole, feeds, graph, segments).Cut(fetches, optimise);
  SG_RETURN_IF_ERROR(optimise(whole));
  std::vector<Phase> phases = SplitIntoPhases(std::move(whole), graph, segments[0].nodes);
  segments[0].end_phase = static_cast<int>(phases.size());
  return phases;
}

}  // namespace stillgraph::internal
