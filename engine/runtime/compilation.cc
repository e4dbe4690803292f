#include "stillgraph/engine/runtime/compilation.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"

namespace stillgraph::internal {
namespace {

// An attribute may use a symbol of a placeholder whose values the fetches do not need. Unless a
// feed binds that symbol anyway, the placeholder is needed for its size.
void NeedSymbols(const GraphData& graph, const std::vector<bool>& fed, Needed& needed) {
  absl::flat_hash_set<std::string_view> bound;
  for (size_t i = 0; i < fed.size(); ++i) {
    if (!fed[i] && !needed.placeholders[i]) continue;
    for (const Dim& dim : graph.placeholders[i].type.shape) bound.insert(dim.symbol().value_or(""));
  }
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    if (!needed.nodes[node]) continue;
    for (const std::string& symbol : SymbolsOf(graph.nodes[node].attrs)) {
      if (!bound.contains(symbol)) needed.placeholders[graph.symbols.at(symbol)] = true;
    }
  }
}

absl::Status ChooseInputs(const CompileOptions& options, Needed& needed, Compilation& result) {
  const GraphData& graph = *result.graph;
  std::vector<bool> fed(graph.placeholders.size());
  const auto& listed = options.feeds.list();
  if (listed) result.feeds = *listed;
  for (const std::string& name : result.feeds) {
    SG_ASSIGN_OR_RETURN(const int index, graph.FindPlaceholder(name));
    if (fed[index]) return Invalid("feed ", Quoted(name), " is given twice");
    fed[index] = true;
    result.placeholders.push_back(index);
  }
  NeedSymbols(graph, fed, needed);
  for (int index = 0; index < fed.size(); ++index) {
    if (fed[index] || !needed.placeholders[index]) continue;
    const PlaceholderInfo& placeholder = graph.placeholders[index];
    if (listed && placeholder.default_value.is_null()) return MissingFeed(placeholder);
    if (!listed) result.feeds.push_back(placeholder.name);
    result.placeholders.push_back(index);
  }
  return absl::OkStatus();
}

std::vector<PrimitiveId> SizedPrimitives(const Program& program) {
  std::vector<PrimitiveId> sized;
  absl::flat_hash_set<std::pair<DType, Shape>> seen;
  for (PrimitiveId id = 0; id < program.primitives.size(); ++id) {
    const Primitive& primitive = program.primitives[id];
    const bool is_static =
        std::ranges::all_of(primitive.type.shape, [](const Dim& dim) { return !!dim.size(); });
    const bool is_new =
        !is_static && seen.emplace(primitive.type.dtype, primitive.type.shape).second;
    // An input has the sizes of a tensor that exists.
    if (primitive.As<prim::Symbolic>() || (is_new && !primitive.As<prim::Input>())) {
      sized.push_back(id);
    }
  }
  return sized;
}

ExtentSet ConstantMemory(const GraphData& graph) {
  std::vector<Extent> extents;
  extents.reserve(graph.placeholders.size() + graph.values.size());
  for (const PlaceholderInfo& placeholder : graph.placeholders)
    extents.emplace_back(placeholder.default_value);
  for (const ValueData& value : graph.values)
    extents.emplace_back(graph.primitives[value.primitive].known);
  return ExtentSet(std::move(extents));
}

}  // namespace

const std::vector<std::string>& FetchesOf(const Graph& graph, const Names& asked) {
  return asked.list() && !asked.list()->empty() ? *asked.list() : graph.fetches();
}

absl::Status MissingFeed(const PlaceholderInfo& placeholder) {
  return Invalid("missing feed ", Quoted(placeholder.name), ": expected ", placeholder.type);
}

absl::StatusOr<std::shared_ptr<const Compilation>> Compilation::Make(
    const Graph& graph, const Device& device, const CompileOptions& options) {
  auto result = std::make_shared<Compilation>(Compilation{GraphAccess::Data(graph), device});
  const GraphData& data = *result->graph;
  result->fetches = FetchesOf(graph, options.fetches);
  if (result->fetches.empty()) {
    return Invalid("nothing to fetch: the graph lists no fetches, and none were asked for");
  }
  std::vector<ValueId> fetched;
  std::vector<PrimitiveId> inputs, outputs, checks;
  for (const std::string& name : result->fetches) {
    SG_ASSIGN_OR_RETURN(fetched.emplace_back(), data.Find(name, "fetch"));
    outputs.push_back(data.values[fetched.back()].primitive);
  }
  Needed needed = FindNeeded(data, fetched);
  SG_RETURN_IF_ERROR(ChooseInputs(options, needed, *result));
  for (const int index : result->placeholders) {
    inputs.push_back(data.values[data.placeholder_values[index]].primitive);
  }
  for (int index = 0; index < data.nodes.size(); ++index) {
    if (!needed.nodes[index]) continue;
    const Node& node = data.nodes[index];
    checks.insert(checks.end(), node.checks.begin(), node.checks.end());
    if (!node.guards.empty()) result->guarded_nodes.push_back(index);
  }
  result->constants = ConstantMemory(data);
  result->program = ExtractProgram(data, inputs, outputs, checks);
  result->sized_primitives = SizedPrimitives(result->program);
  SG_ASSIGN_OR_RETURN(result->module, device.backend().Compile(result->program));
  return result;
}

}  // namespace stillgraph::internal
