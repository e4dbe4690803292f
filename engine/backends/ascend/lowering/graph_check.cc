#include "stillgraph/engine/backends/ascend/lowering/graph_check.h"

#include "stillgraph/engine/compiler/extract.h"
#include "stillgraph/engine/compiler/pipeline.h"

namespace stillgraph::internal::ascend {

std::vector<RefusedNode> RefusedNodes(const Graph& graph, const Chip& chip,
                                      const AscendOptions& options) {
  const GraphData& data = *GraphAccess::Data(graph);
  // Every node's result counts as an output, since a caller may fetch any of them.
  std::vector<PrimitiveId> inputs, outputs, effects;
  for (const ValueData& value : data.values) {
    if (value.placeholder >= 0) inputs.push_back(value.primitive);
    if (value.node >= 0) outputs.push_back(value.primitive);
  }
  for (const Node& node : data.nodes) {
    effects.insert(effects.end(), node.effects.begin(), node.effects.end());
  }
  Program program = ExtractProgram(data, inputs, outputs, effects);
  if (absl::Status status = RunPipeline(program, DescribeTarget(), std::nullopt); !status.ok())
    return {{status, std::string(status.message())}};
  return Refusals(program, {chip, options},
                  [&](int node, const absl::Status& error) { return data.Blame(node, error, {}); });
}

}  // namespace stillgraph::internal::ascend
