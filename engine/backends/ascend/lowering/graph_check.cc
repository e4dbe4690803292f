#include "stillgraph/engine/backends/ascend/lowering/graph_check.h"

#include "stillgraph/engine/backends/ascend/lowering/half_products.h"
#include "stillgraph/engine/backends/ascend/lowering/lower.h"

namespace stillgraph::internal::ascend {

std::vector<absl::Status> RefusedNodes(const Graph& graph, const Chip& chip,
                                       const AscendOptions& options) {
  const GraphData& data = *GraphAccess::Data(graph);
  // Any value can be fetched.
  std::vector<PrimitiveId> inputs, outputs, effects;
  for (const ValueData& value : data.values) {
    if (value.placeholder >= 0) inputs.push_back(value.primitive);
    if (value.node >= 0) outputs.push_back(value.primitive);
  }
  for (const Node& node : data.nodes) {
    effects.insert(effects.end(), node.effects.begin(), node.effects.end());
  }
  const auto narrow = [](const Tensor& constant, DType half) {
    return NarrowExactly(constant, half).value_or(Tensor());
  };
  return Refusals(WithHalfProducts(ExtractProgram(data, inputs, outputs, effects), narrow),
                  {chip, options},
                  [&](int node, const absl::Status& error) { return data.Blame(node, error, {}); });
}

}  // namespace stillgraph::internal::ascend
