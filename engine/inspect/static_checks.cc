#include "stillgraph/engine/inspect/static_checks.h"

#include "stillgraph/engine/compiler/specialise.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/engine/graph/internal/custom_lowering.h"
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

absl::Status CheckKernels(const Graph& graph, internal::Vendor vendor) {
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  std::vector<absl::Status> errors;
  for (const internal::Primitive& primitive : data.primitives) {
    const auto* const call = primitive.As<internal::prim::Kernel>();
    if (call == nullptr || call->only_asks) continue;
    const absl::Status status = KernelFor(call->kernel->definition, vendor).status();
    if (!status.ok()) errors.push_back(data.Blame(primitive.node, status, {}));
  }
  return internal::JoinErrors(errors);
}

}  // namespace

size_t CountNodes(const Graph& graph) { return internal::GraphAccess::Data(graph)->nodes.size(); }

absl::Status CheckCompiles(const Graph& graph, const Device& device, internal::Vendor vendor) {
  SG_RETURN_IF_ERROR(CheckKernels(graph, vendor));
  // The host cannot stand in for a device if an op has a kernel only there.
  if (!CheckKernels(graph, internal::Vendor::kNone).ok()) return absl::OkStatus();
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
