#include "stillgraph/engine/inspect/node_case.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/assembler.h"

namespace stillgraph::inspect {
namespace {

using internal::GraphData;
using internal::ValueId;

// What was known at construction stays so: the op may need that, and a kernel may differ by it.
bool IsKnown(const GraphData& graph, ValueId value) {
  const internal::Primitive& primitive = graph.primitives[graph.values[value].primitive];
  return primitive.As<internal::prim::Constant>() || primitive.As<internal::prim::Symbolic>();
}

}  // namespace

absl::StatusOr<NodeCase> NodeCase::Of(const Graph& graph, int node, const internal::Bindings& sizes,
                                      const NamedTensors& feeds, Executor& executor) {
  const GraphData& data = *internal::GraphAccess::Data(graph);
  const internal::Node& original = data.nodes[node];
  if (original.op->loop_part != internal::OpDef::kNoLoop)
    return absl::UnimplementedError("a loop cannot be taken out of its graph");
  std::vector<std::string> inputs;
  for (const ValueId input : original.inputs) {
    if (input >= 0) inputs.push_back(data.values[input].name);
  }
  std::ranges::sort(inputs);
  inputs.erase(std::ranges::unique(inputs).begin(), inputs.end());
  NamedTensors given;
  if (!inputs.empty()) {
    SG_ASSIGN_OR_RETURN(given, executor.Run(graph, feeds, inputs));
  }

  internal::Assembler alone;
  NamedTensors own_feeds;
  for (const auto& [name, tensor] : given) {
    const ValueId input = data.by_name.at(name);
    if (const std::optional<Scalar>& scalar = data.values[input].scalar) {
      alone.AddName(name, alone.AddScalar(*scalar), "");
    } else if (IsKnown(data, input)) {
      alone.AddName(name, alone.AddConstant(tensor, ""), "");
    } else {
      alone.AddPlaceholder({name, tensor.type()}, "");
      own_feeds.Add(name, tensor);
    }
  }
  SG_RETURN_IF_ERROR(alone.status());
  internal::Node copy{original.op, original.inputs, original.attrs, original.place};
  for (ValueId& input : copy.inputs) {
    if (input >= 0) input = alone.data().by_name.at(data.values[input].name);
  }
  internal::DimMap meanings(sizes.begin(), sizes.end());
  alone.Adopt(copy.attrs, data.derived, meanings);
  for (size_t i = 0; const ValueId output : alone.AddNode(std::move(copy))) {
    const std::string& name = data.values[original.outputs[i++]].name;
    if (alone.AddName(name, output, "")) alone.AddFetch(name);
  }
  SG_RETURN_IF_ERROR(alone.status());
  const Graph own = alone.Snapshot();
  SG_ASSIGN_OR_RETURN(NamedTensors expected, executor.Run(own, own_feeds));
  return NodeCase{own, std::move(own_feeds), std::move(expected)};
}

}  // namespace stillgraph::inspect
