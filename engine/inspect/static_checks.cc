#include "stillgraph/engine/inspect/static_checks.h"

#include "stillgraph/engine/compiler/specialise.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/engine/runtime/executable.h"
#include "stillgraph/engine/runtime/internal/compilation.h"

namespace stillgraph::inspect {
namespace {

std::vector<std::string> ComputedValues(const Graph& graph) {
  std::vector<std::string> names;
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  for (internal::ValueId id = 0; id < data.values.size(); ++id) {
    if (data.values[id].node >= 0 && data.LoopOf(id) == internal::kOmitted)
      names.push_back(data.values[id].name);
  }
  return names;
}

}  // namespace

size_t CountNodes(const Graph& graph) { return internal::GraphAccess::Data(graph)->nodes.size(); }

absl::Status CheckCompiles(const Graph& graph, const Device& device) {
  std::vector<std::string> outputs = ComputedValues(graph);
  if (outputs.empty()) return absl::OkStatus();
  SG_ASSIGN_OR_RETURN(const auto closed, internal::Specialise(graph, outputs, std::nullopt, {}));
  outputs = ComputedValues(closed.graph);
  if (outputs.empty()) return absl::OkStatus();
  return Compile(closed.graph, device, {.fetches = outputs}).status();
}

absl::Status CheckEarlyFeeds(const Graph& graph, const std::vector<std::string>& fetches,
                             const NamedTensors& early,
                             absl::FunctionRef<bool(std::string_view name)> comes_later) {
  const std::vector<bool> needed = NeededFor(graph, fetches).placeholders;
  internal::Bindings sizes;
  for (size_t i = 0; const PlaceholderInfo& placeholder : graph.placeholders()) {
    const bool is_optional = !needed[i++] || !placeholder.default_value.is_null();
    if (const Tensor feed = early[placeholder.name]; !feed.is_null()) {
      SG_RETURN_IF_ERROR(internal::Within("feed " + internal::Quoted(placeholder.name),
                                          internal::MatchType(placeholder.type, feed, sizes)));
    } else if (!is_optional && !comes_later(placeholder.name)) {
      return internal::MissingFeed(placeholder);
    }
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::inspect
