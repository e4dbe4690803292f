#include "stillgraph/engine/ir/program.h"

#include <algorithm>
#include <utility>

namespace stillgraph::internal {

std::vector<PrimitiveId> ChecksOf(const Program& program) {
  std::vector<PrimitiveId> checks;
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    if (program[id].As<prim::Check>()) checks.push_back(id);
  }
  return checks;
}

void Rewrite(Program& program, Rewriter rewrite) {
  Program result;
  result.primitives.reserve(program.size());
  std::vector<PrimitiveId> renumbered(program.size());
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    Primitive& primitive = program.primitives[id];
    for (PrimitiveId& input : primitive.inputs) input = renumbered[input];
    renumbered[id] = rewrite(id, std::move(primitive), result);
  }
  program.primitives = std::move(result.primitives);
  for (PrimitiveId& id : program.inputs) id = renumbered[id];
  for (PrimitiveId& id : program.outputs) id = renumbered[id];
}

std::vector<int> UseCounts(const Program& program) {
  std::vector<int> uses(program.size());
  for (const PrimitiveId output : program.outputs) ++uses[output];
  for (const Primitive& user : program.primitives) {
    for (const PrimitiveId input : user.inputs) ++uses[input];
  }
  return uses;
}

void Prune(Program& program) {
  std::vector<bool> live(program.size());
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    live[id] = program[id].As<prim::Input>() || program[id].is_effect();
  }
  for (const PrimitiveId id : program.outputs) live[id] = true;
  for (PrimitiveId id = program.size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    for (const PrimitiveId input : program[id].inputs) live[input] = true;
  }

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
