#include "stillgraph/engine/inspect/node_walk.h"

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/graph/internal/match_type.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/engine/runtime/internal/seeds.h"

namespace stillgraph::inspect {
namespace {

using internal::Bindings;
using internal::GraphData;
using internal::ValueId;

void Bind(const TensorType& type, const Tensor& tensor, Bindings& sizes) {
  // A feed that does not match is left to the run, which has a better message for it.
  if (!tensor.is_null()) internal::MatchType(type, tensor, sizes).IgnoreError();
}

// How many of the nodes to fetch together.
size_t CountThatFit(const GraphData& graph, absl::Span<const int> nodes, const Bindings& sizes) {
  constexpr int64_t kMaxBytes = 256 << 20;
  int64_t bytes = 0;
  for (size_t count = 0; count < nodes.size(); ++count) {
    for (const ValueId output : graph.nodes[nodes[count]].outputs) {
      const auto size = internal::Evaluate(internal::BytesOf(graph.TypeOf(output)), sizes);
      bytes = internal::CappedSum(bytes, std::max<int64_t>(size.value_or(0), 0));
    }
    if (count > 0 && bytes > kMaxBytes) return count;
  }
  return nodes.size();
}

absl::StatusOr<std::vector<NamedTensors>> FetchOutputs(const Graph& graph,
                                                       const NamedTensors& feeds,
                                                       absl::Span<const int> nodes,
                                                       absl::Span<Executor* const> executors) {
  const GraphData& data = *internal::GraphAccess::Data(graph);
  std::vector<std::string> names;
  for (const int node : nodes) {
    for (const ValueId output : data.nodes[node].outputs) names.push_back(data.values[output].name);
  }
  std::vector<NamedTensors> fetched;
  for (Executor* executor : executors) {
    SG_ASSIGN_OR_RETURN(fetched.emplace_back(),
                        executor->Run(graph, feeds, names, {.seed = internal::kFixedSeed}));
  }
  return fetched;
}

}  // namespace

absl::Status WalkNodes(const Graph& graph, const NamedTensors& feeds,
                       const std::vector<std::string>& fetches,
                       absl::Span<Executor* const> executors,
                       absl::FunctionRef<absl::Status(const NodeResults&)> visit) {
  const GraphData& data = *internal::GraphAccess::Data(graph);
  Bindings sizes;
  for (const auto& [name, feed] : feeds) Bind(data.TypeOf(data.by_name.at(name)), feed, sizes);
  for (const PlaceholderInfo& each : data.placeholders) Bind(each.type, each.default_value, sizes);
  std::vector<int> nodes;
  const std::vector<bool> needed = NeededFor(graph, fetches).nodes;
  for (int node = 0; node < needed.size(); ++node) {
    // A loop counts as one node, since the values of its body cannot be fetched.
    if (needed[node] && data.LoopOf(data.nodes[node].outputs[0]) == internal::kOmitted)
      nodes.push_back(node);
  }

  for (absl::Span<const int> left = nodes; !left.empty();) {
    size_t count = CountThatFit(data, left, sizes);
    auto fetched = FetchOutputs(graph, feeds, left.first(count), executors);
    // The nodes before one that fails may well show why it does.
    while (count > 1 && absl::IsInvalidArgument(fetched.status()))
      fetched = FetchOutputs(graph, feeds, left.first(count /= 2), executors);
    if (!fetched.ok()) return fetched.status();

    for (ptrdiff_t first = 0; const int node : left.first(count)) {
      const std::vector<ValueId>& outputs = data.nodes[node].outputs;
      NodeResults results{node, data.nodes[node].op->name, data.nodes[node].place, {}, sizes};
      for (const NamedTensors& all : *fetched)
        results.outputs.emplace_back(&all.begin()[first], outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i)
        Bind(data.TypeOf(outputs[i]), results.outputs[0][i].second, sizes);
      SG_RETURN_IF_ERROR(visit(results));
      first += std::ssize(outputs);
    }
    left.remove_prefix(count);
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::inspect
