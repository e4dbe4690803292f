#include "stillgraph/ops/call_graph.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_copy.h"
#include "stillgraph/engine/graph/internal/needed.h"
#include "stillgraph/engine/graph/internal/value_access.h"
#include "stillgraph/engine/graph/internal/with_feeds.h"
#include "stillgraph/ops/internal/call_graph.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

class Call {
 public:
  Call(const GraphData& source, Assembler& target, const std::string& place)
      : source_(source),
        target_(target),
        place_(place),
        copy_(source, target, place),
        given_(source.placeholders.size(), kOmitted) {}

  absl::StatusOr<std::vector<ValueId>> Run(absl::Span<const std::pair<std::string, ValueId>> feeds,
                                           absl::Span<const std::string> fetches) {
    if (fetches.empty()) return Invalid("the graph lists no fetches, and none were asked for");
    std::vector<ValueId> results;
    for (const std::string& name : fetches) {
      SG_ASSIGN_OR_RETURN(results.emplace_back(), source_.FindFetch(name));
    }
    for (const auto& [name, value] : feeds) {
      SG_ASSIGN_OR_RETURN(const int index, source_.FindPlaceholder(name));
      if (std::exchange(given_[index], value) != kOmitted)
        return Invalid("feed ", Quoted(name), " is given twice");
      TakePlainSizes(index);
    }
    const Needed needed = FindNeeded(source_, results, Sides::kAll);
    for (int index = 0; index < given_.size(); ++index) {
      if (given_[index] != kOmitted) SG_RETURN_IF_ERROR(Feed(index));
    }
    for (int index = 0; index < given_.size(); ++index) {
      if (needed.placeholders[index] && given_[index] == kOmitted) SG_RETURN_IF_ERROR(Feed(index));
    }
    SG_RETURN_IF_ERROR(CopyNodes(needed));
    for (ValueId& result : results) {
      CopyIfConstant(result);
      result = copy_.copies[result];
    }
    // Errors and profiles then speak of the called graph's values as it does.
    for (ValueId id = 0; id < source_.values.size(); ++id) {
      if (source_.values[id].placeholder < 0)
        target_.HintName(copy_.copies[id], source_.values[id].name);
    }
    return results;
  }

 private:
  // These come first, since an expression in another feed may need them.
  void TakePlainSizes(int index) {
    const Shape &wanted = source_.placeholders[index].type.shape,
                &given = target_.data().TypeOf(given_[index]).shape;
    for (size_t axis = 0; axis < std::min(wanted.size(), given.size()); ++axis) {
      if (const auto symbol = wanted[axis].symbol()) copy_.sizes.try_emplace(*symbol, given[axis]);
    }
  }

  absl::Status Feed(int index) {
    const PlaceholderInfo& placeholder = source_.placeholders[index];
    ValueId& value = given_[index];
    if (value == kOmitted && placeholder.default_value.is_null())
      return Invalid("missing feed ", Quoted(placeholder.name), ": expected ", placeholder.type);
    if (value == kOmitted) value = target_.AddConstant(placeholder.default_value, place_);
    const TensorType type = target_.data().TypeOf(value);
    const OpDef& reshape = **std::ranges::find(StandardOps(), "Reshape", &OpDef::name);
    const absl::StatusOr<ValueId> held = copy_.Conformed(value, placeholder, reshape);
    if (!held.ok()) {
      return Invalid("feed ", Quoted(placeholder.name), ": expected ", placeholder.type, ", got ",
                     type, held.status().message());
    }
    // With these names, a run's error says which feed has the wrong size.
    for (auto& [hold, name] : std::exchange(copy_.holds, {})) target_.HintName(hold, name);
    copy_.copies[source_.placeholder_values[index]] = *held;
    for (const Dim& size : placeholder.type.shape) {
      for (const std::string& symbol : SymbolsOf(size)) SG_RETURN_IF_ERROR(RequireSize(symbol));
    }
    return absl::OkStatus();
  }

  // Without a meaning, a symbol would pass for the caller's own of that name.
  absl::Status RequireSize(const std::string& symbol) {
    const int index = source_.symbols.at(symbol).placeholder;
    if (index < 0 || copy_.sizes.contains(symbol)) return absl::OkStatus();
    if (given_[index] == kOmitted) return Feed(index);
    return Invalid("the sizes of the feeds do not tell that of ", Quoted(symbol));
  }

  void CopyIfConstant(ValueId id) {
    if (id != kOmitted && source_.values[id].node < 0 && copy_.copies[id] == kPoisoned)
      copy_.Add(id);
  }

  absl::Status CopyNodes(const Needed& needed) {
    for (int index = 0; index < source_.nodes.size(); ++index) {
      if (!needed.nodes[index]) continue;
      const Node& node = source_.nodes[index];
      for (const std::string& symbol : node.symbols) SG_RETURN_IF_ERROR(RequireSize(symbol));
      std::ranges::for_each(node.inputs, [&](ValueId input) { CopyIfConstant(input); });
      copy_.Add(node.outputs[0]);
    }
    return absl::OkStatus();
  }

  const GraphData& source_;
  Assembler& target_;
  const std::string& place_;
  GraphCopy copy_;
  std::vector<ValueId> given_;  // By placeholder.
};

}  // namespace

std::vector<ValueId> AddCall(Assembler& target, const Graph& graph,
                             absl::Span<const std::pair<std::string, ValueId>> feeds,
                             absl::Span<const std::string> fetches, const std::string& place) {
  if (fetches.empty()) fetches = graph.fetches();
  std::vector<ValueId> poisoned(std::max<size_t>(fetches.size(), 1), kPoisoned);
  std::vector<std::string> names;
  for (const auto& [name, value] : feeds) {
    if (value == kPoisoned) return poisoned;
    names.push_back(name);
  }
  const absl::StatusOr<Graph> source = WithFeeds(graph, names);
  absl::StatusOr<std::vector<ValueId>> results =
      source.ok() ? Call(*GraphAccess::Data(*source), target, place).Run(feeds, fetches)
                  : source.status();
  if (results.ok()) return *std::move(results);
  target.Fail(place, Invalid("CallGraph: ", results.status().message()));
  return poisoned;
}

}  // namespace internal

std::vector<Value> CallGraph(Builder& builder, const Graph& graph,
                             const std::vector<std::pair<std::string, Value>>& feeds,
                             const std::vector<std::string>& fetches, std::source_location where) {
  using internal::ValueAccess;
  const std::shared_ptr<internal::Assembler>& target = ValueAccess::AssemblerOf(builder);
  const std::string place = internal::PlaceOf(where);
  std::vector<std::pair<std::string, internal::ValueId>> ids;
  ids.reserve(feeds.size());
  for (const auto& [name, value] : feeds)
    ids.emplace_back(name, ValueAccess::IdIn(*target, value, place, "CallGraph"));
  std::vector<Value> results;
  for (const internal::ValueId id : internal::AddCall(*target, graph, ids, fetches, place))
    results.push_back(ValueAccess::Make(target, id));
  return results;
}

}  // namespace stillgraph
