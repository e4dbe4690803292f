#include "stillgraph/engine/compiler/program.h"

#include <algorithm>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"

namespace stillgraph::internal {
namespace {

absl::Span<const PrimitiveId> RunTimeInputs(const Primitive& primitive, bool composites) {
  const absl::Span<const PrimitiveId> inputs = primitive.inputs;
  if (primitive.As<prim::Conv>()) return composites ? inputs.first(2) : inputs.last(1);
  return primitive.As<prim::Check>() ? inputs.first(1) : inputs;
}

// Marks the inputs of all that is marked.
void MarkInputs(std::vector<bool>& live,
                absl::FunctionRef<absl::Span<const PrimitiveId>(PrimitiveId)> inputs_of) {
  for (auto id = static_cast<PrimitiveId>(live.size()); id-- > 0;) {
    if (!live[id]) continue;
    for (const PrimitiveId input : inputs_of(id)) live[input] = true;
  }
}

// Small constants are the same if their bytes are, and others if they are the same memory.
std::string_view SmallBytes(const Tensor& tensor) {
  constexpr int64_t kMostCompared = 512;
  const int64_t bytes = tensor.element_count() * ByteSize(tensor.dtype());
  if (!tensor.is_dense() || bytes > kMostCompared) return {};
  return {static_cast<const char*>(tensor.data()), static_cast<size_t>(bytes)};
}

bool SameConstant(const Tensor& a, const Tensor& b) {
  if (!SmallBytes(a).empty()) return SmallBytes(a) == SmallBytes(b);
  return a.data() == b.data() && a.strides() == b.strides();
}

// Hashes and compares the ids of a program's primitives by what they compute.
struct SameValue {
  size_t operator()(PrimitiveId id) const {
    const Primitive& primitive = program[id];
    size_t own = 0;  // Whatever may tell very many apart that have the same inputs and type.
    if (const auto* view = primitive.As<prim::View>()) {
      own = absl::HashOf(view->start, view->source, view->steps);
    } else if (const auto* symbolic = primitive.As<prim::Symbolic>()) {
      own = absl::HashOf(symbolic->elements);
    } else if (const auto* measure = primitive.As<prim::Measure>()) {
      own = absl::HashOf(measure->symbol);
    } else if (primitive.As<prim::Constant>()) {
      const std::string_view bytes = SmallBytes(primitive.known);
      own = bytes.empty() ? absl::HashOf(primitive.known.data()) : absl::HashOf(bytes);
    }
    return absl::HashOf(primitive.kind.index(), primitive.inputs, primitive.type.shape, own);
  }
  bool operator()(PrimitiveId first, PrimitiveId second) const {
    const Primitive &a = program[first], &b = program[second];
    return a.inputs == b.inputs && a.kind == b.kind && a.type == b.type &&
           SameConstant(a.known, b.known);
  }

  const Program& program;
};

}  // namespace

Needed FindNeeded(const GraphData& graph, absl::Span<const ValueId> values) {
  Needed needed{std::vector<bool>(graph.nodes.size()),
                std::vector<bool>(graph.placeholders.size())};
  const auto need = [&](ValueId id) {
    if (id == kOmitted) return;
    const ValueData& value = graph.values[id];
    if (value.node >= 0) needed.nodes[value.node] = true;
    if (value.placeholder >= 0) needed.placeholders[value.placeholder] = true;
  };
  for (const ValueId value : values) need(value);
  for (size_t node = graph.nodes.size(); node-- > 0;) {
    if (!needed.nodes[node]) continue;
    for (int i = 0; const ValueId input : graph.nodes[node].inputs) {
      if (i++ != graph.nodes[node].unused) need(input);
    }
    std::ranges::for_each(graph.nodes[node].relies_on, need);
    for (const std::string& symbol : graph.nodes[node].symbols) {
      if (const int source = graph.symbols.at(symbol).node; source >= 0)
        needed.nodes[source] = true;
    }
  }
  return needed;
}

Program ExtractProgram(const GraphData& graph, absl::Span<const PrimitiveId> inputs,
                       absl::Span<const PrimitiveId> outputs, absl::Span<const PrimitiveId> effects,
                       bool composites) {
  std::vector<bool> live(graph.primitives.size());
  for (const absl::Span<const PrimitiveId> roots : {inputs, outputs, effects}) {
    for (const PrimitiveId id : roots) live[id] = true;
  }
  MarkInputs(live, [&](PrimitiveId id) { return RunTimeInputs(graph.primitives[id], composites); });

  Program program;
  program.primitives.reserve(std::count(live.begin(), live.end(), true));
  absl::flat_hash_set<PrimitiveId, SameValue, SameValue> distinct(
      program.primitives.capacity(), SameValue{program}, SameValue{program});
  std::vector<PrimitiveId> renumbered(live.size());
  for (PrimitiveId id = 0; id < live.size(); ++id) {
    if (!live[id]) continue;
    if (graph.primitives[id].As<prim::Conv>() && !composites) {
      renumbered[id] = renumbered[graph.primitives[id].inputs.back()];
      continue;
    }
    const PrimitiveId next = program.size();
    Primitive& copy = program.primitives.emplace_back(graph.primitives[id]);
    copy.origin = id;
    copy.inputs.resize(RunTimeInputs(copy, composites).size());
    for (PrimitiveId& input : copy.inputs) input = renumbered[input];
    renumbered[id] = copy.As<prim::Input>() ? next : *distinct.insert(next).first;
    if (renumbered[id] != next) program.primitives.pop_back();
  }
  for (const PrimitiveId id : inputs) program.inputs.push_back(renumbered[id]);
  for (const PrimitiveId id : outputs) program.outputs.push_back(renumbered[id]);
  return program;
}

std::vector<PrimitiveId> ChecksOf(const Program& program) {
  std::vector<PrimitiveId> checks;
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    if (program[id].As<prim::Check>()) checks.push_back(id);
  }
  return checks;
}

void Prune(Program& program) {
  std::vector<bool> live(program.size());
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    live[id] = program[id].As<prim::Input>() || program[id].is_effect();
  }
  for (const PrimitiveId id : program.outputs) live[id] = true;
  MarkInputs(live, [&](PrimitiveId id) { return absl::MakeConstSpan(program[id].inputs); });

  std::vector<PrimitiveId> renumbered(live.size());
  PrimitiveId kept = 0;
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    if (!live[id]) continue;
    for (PrimitiveId& input : program.primitives[id].inputs) input = renumbered[input];
    if (kept != id) program.primitives[kept] = std::move(program.primitives[id]);
    renumbered[id] = kept++;
  }
  program.primitives.resize(kept);
  for (PrimitiveId& id : program.inputs) id = renumbered[id];
  for (PrimitiveId& id : program.outputs) id = renumbered[id];
}

Program ProgramCutter::Cut(absl::Span<const PrimitiveId> roots,
                           absl::FunctionRef<bool(PrimitiveId)> is_given,
                           std::vector<PrimitiveId>& given) {
  // The work is in proportion to the part, so that cutting many parts is not quadratic.
  for (const PrimitiveId id : std::exchange(members_, {})) copies_[id] = -1;
  const auto add = [&](PrimitiveId id) {
    if (std::exchange(copies_[id], 0) < 0) members_.push_back(id);
  };
  std::ranges::for_each(roots, add);
  for (size_t i = 0; i < members_.size(); ++i) {
    if (!is_given(members_[i])) std::ranges::for_each(whole_[members_[i]].inputs, add);
  }
  std::ranges::sort(members_);

  Program part;
  for (const PrimitiveId id : members_) {
    copies_[id] = part.size();
    Primitive& copy = part.primitives.emplace_back(whole_[id]);
    if (is_given(id)) {
      copy.kind = prim::Input{};
      copy.inputs.clear();
      part.inputs.push_back(copies_[id]);
      given.push_back(id);
    }
    for (PrimitiveId& input : copy.inputs) input = copies_[input];
  }
  return part;
}

}  // namespace stillgraph::internal
