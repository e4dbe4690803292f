#include "stillgraph/engine/inspect/compose/replay.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_copy.h"

namespace stillgraph::inspect {
namespace {

using internal::GraphData;
using internal::Quoted;
using internal::ValueId;

// Adds one part to the whole.
class PartReplay {
 public:
  PartReplay(absl::Span<const Part> parts, absl::Span<const PartPlan> plans, int index,
             internal::OpRegistry ops, internal::Assembler& whole)
      : parts_(parts),
        plans_(plans),
        part_(parts[index]),
        graph_(part_.data()),
        plan_(plans[index]),
        ops_(ops),
        whole_(whole),
        copy_(graph_, whole, part_.path) {}

  absl::Status Run() {
    // Joins come first, since they decide the sizes of the part's own feeds.
    for (const Source::Kind kind : {Source::kJoined, Source::kShared, Source::kFed}) {
      for (size_t i = 0; i < graph_.placeholders.size(); ++i) {
        if (plan_.sources[i].kind == kind) AddPlaceholder(i);
      }
    }
    SG_RETURN_IF_ERROR(whole_.status());
    for (const auto& [symbol, name] : plan_.symbols) copy_.sizes.try_emplace(symbol, name);

    for (ValueId id = 0; id < copy_.copies.size(); ++id) {
      copy_.Add(id, plan_.symbols);
      Name(graph_.values[id].name);
    }
    for (const std::string& alias : graph_.aliases) Name(alias);
    CopyLabels();
    return whole_.status();
  }

 private:
  // A joined feed is no longer at an edge, so its labels go. Its ids must mean what its source's
  // do.
  void CopyLabels() {
    std::vector<ValueId> labelled = copy_.copies;
    for (size_t i = 0; i < graph_.placeholders.size(); ++i) {
      const Source& source = plan_.sources[i];
      if (source.kind != Source::kJoined) continue;
      labelled[graph_.placeholder_values[i]] = internal::kOmitted;
      const std::string& name = graph_.placeholders[i].name;
      const auto& own = part_.graph.LabelsOf(name).categories;
      const auto& given = parts_[source.part].graph.LabelsOf(source.name).categories;
      if (own.empty() || given.empty() || own == given) continue;
      whole_.Fail(part_.path, internal::Invalid("cannot feed ", Quoted(name), " with ",
                                                Quoted(source.name), ", whose categories differ"));
    }
    whole_.CopyLabels(graph_, labelled, part_.path);
  }

  // A joined placeholder may have the name of its source, which then has it already.
  void Name(const std::string& own) {
    const std::string& name = plan_.names.at(own);
    if (whole_.data().by_name.contains(name)) return;
    whole_.AddName(name, copy_.copies[graph_.by_name.at(own)], part_.path);
  }

  void AddPlaceholder(size_t index) {
    const PlaceholderInfo& placeholder = graph_.placeholders[index];
    const Source& source = plan_.sources[index];
    const ValueId value = source.kind == Source::kFed
                              ? AddFeed(placeholder)
                              : whole_.data().by_name.at(plans_[source.part].names.at(source.name));
    if (value == internal::kPoisoned) return;
    copy_.copies[graph_.placeholder_values[index]] = Conformed(value, placeholder, source);
  }

  ValueId AddFeed(PlaceholderInfo feed) {
    feed.name = plan_.names.at(feed.name);
    for (Dim& dim : feed.type.shape) {
      internal::DimMap meanings;
      for (const std::string& symbol : internal::SymbolsOf(dim)) {
        const auto joined = copy_.sizes.find(symbol);
        const bool known = joined != copy_.sizes.end() && CanSizeAFeed(joined->second);
        meanings[symbol] = known ? joined->second : Dim(plan_.symbols.at(symbol));
      }
      dim = internal::Replace(dim, meanings);
    }
    // A default that the joined sizes rule out could never be used.
    if (internal::Bindings ignored;
        !internal::MatchType(feed.type, feed.default_value, ignored).ok()) {
      feed.default_value = {};
    }
    return whole_.AddPlaceholder(feed, part_.path);
  }

  bool CanSizeAFeed(const Dim& dim) const {
    return dim.size() || (dim.symbol() && !whole_.data().derived.contains(*dim.symbol()) &&
                          !whole_.data().DependsOnValues(dim));
  }

  ValueId Conformed(ValueId value, const PlaceholderInfo& placeholder, const Source& source) {
    const TensorType given = whole_.data().TypeOf(value);
    const internal::OpDef* reshape = *std::ranges::find(ops_, "Reshape", &internal::OpDef::name);
    const absl::StatusOr<ValueId> held = copy_.Conformed(value, placeholder, *reshape);
    for (auto& [hold, name] : std::exchange(copy_.holds, {})) {
      const auto has_name = [&](const Part& part) { return part.data().by_name.contains(name); };
      while (whole_.data().by_name.contains(name) || std::ranges::any_of(parts_, has_name))
        name += '\'';
      whole_.AddName(name, hold, part_.path);
    }
    if (held.ok()) return *held;
    return whole_.Fail("", internal::Invalid("cannot feed ", Quoted(placeholder.name), " of ",
                                             part_.path, ", which is ", placeholder.type, ", with ",
                                             Quoted(source.name), " of ", parts_[source.part].path,
                                             ", which is ", given, held.status().message()));
  }

  absl::Span<const Part> parts_;
  absl::Span<const PartPlan> plans_;
  const Part& part_;
  const GraphData& graph_;
  const PartPlan& plan_;
  internal::OpRegistry ops_;
  internal::Assembler& whole_;
  internal::GraphCopy copy_;
};

}  // namespace

absl::StatusOr<Graph> Replay(absl::Span<const Part> parts, absl::Span<const PartPlan> plans,
                             absl::Span<const std::string> fetches, internal::OpRegistry ops) {
  internal::Assembler whole;
  for (int part = 0; part < parts.size(); ++part) {
    SG_RETURN_IF_ERROR(PartReplay(parts, plans, part, ops, whole).Run());
  }
  if (fetches.empty()) fetches = parts.back().graph.fetches();
  for (const std::string& name : fetches) {
    SG_RETURN_IF_ERROR(whole.data().FindFetch(name).status());
    whole.AddFetch(name);
  }
  return whole.Snapshot();
}

}  // namespace stillgraph::inspect
