#include "stillgraph/engine/compiler/extract.h"

#include <algorithm>

namespace stillgraph::internal {
namespace {

// A Check's other inputs are computed only for its message, after it has failed.
absl::Span<const PrimitiveId> RunTimeInputs(const Primitive& primitive) {
  const absl::Span<const PrimitiveId> inputs = primitive.inputs;
  return primitive.As<prim::Check>() ? inputs.first(1) : inputs;
}

}  // namespace

Program ExtractProgram(const GraphData& graph, absl::Span<const PrimitiveId> inputs,
                       absl::Span<const PrimitiveId> outputs,
                       absl::Span<const PrimitiveId> effects) {
  std::vector<bool> live(graph.primitives.size());
  for (const absl::Span<const PrimitiveId> roots : {inputs, outputs, effects}) {
    for (const PrimitiveId id : roots) live[id] = true;
  }
  for (size_t id = live.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const PrimitiveId input : RunTimeInputs(graph.primitives[id])) live[input] = true;
  }

  Program program;
  program.primitives.reserve(std::count(live.begin(), live.end(), true));
  std::vector<PrimitiveId> renumbered(live.size());
  for (PrimitiveId id = 0; id < live.size(); ++id) {
    if (!live[id]) continue;
    renumbered[id] = program.size();
    Primitive& copy = program.primitives.emplace_back(graph.primitives[id]);
    copy.origin = id;
    copy.inputs.resize(RunTimeInputs(copy).size());
    for (PrimitiveId& input : copy.inputs) input = renumbered[input];
  }
  for (const PrimitiveId id : inputs) program.inputs.push_back(renumbered[id]);
  for (const PrimitiveId id : outputs) program.outputs.push_back(renumbered[id]);
  return program;
}

}  // namespace stillgraph::internal
