#include "stillgraph/engine/graph/internal/with_feeds.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_copy.h"

namespace stillgraph::internal {
namespace {

// Makes the placeholders that stand for fed values, or refuses where a node would miss the feed.
class StandIns {
 public:
  // `is_fed` is by value.
  StandIns(const GraphData& graph, std::vector<bool> is_fed)
      : graph_(graph),
        is_fed_(std::move(is_fed)),
        is_read_(is_fed_.size()),
        can_run_(graph.nodes.size()),
        is_needed_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) {
      in_attributes_.insert(node.symbols.begin(), node.symbols.end());
      for (const ValueId input : node.inputs) {
        if (input != kOmitted) is_read_[input] = true;
      }
    }
    FindWhatCanRun();
    FindWhatIsNeeded();
  }

  absl::Status CheckCanFeed(ValueId id, std::string_view name) const {
    const ValueData& value = graph_.values[id];
    const bool is_known = !graph_.primitives[value.primitive].known.is_null() ||
                          graph_.primitives[value.primitive].As<prim::Symbolic>();
    const bool is_used = is_read_[id] || std::ranges::count(graph_.fetches, name) > 0;
    // An importer takes such values into attributes, and looks past some nodes to their inputs.
    const std::string reason =
        graph_.LoopOf(id) != kOmitted ? "it belongs to the body of a loop"
        : value.any_rank              ? "its rank depends on a branch"
        : is_known        ? "it is a constant or a shape, which is built into the nodes that use it"
        : value.is_merged ? "the importer has merged it into the nodes that use it"
        : name != value.name ? "it is another name for " + Quoted(value.name) + "; feed that"
        : !is_used           ? "no node reads it"
                             : "";
    return reason.empty() ? absl::OkStatus() : Invalid("cannot feed ", Quoted(name), ": ", reason);
  }

  // A size that a feed could not tell gets a symbol of its own, named after the value and the axis.
  // `sizes` learns those that take the place of a symbol.
  absl::StatusOr<PlaceholderInfo> For(ValueId id, const Bindings& fixed, DimMap& sizes) {
    PlaceholderInfo placeholder{graph_.values[id].name, graph_.TypeOf(id)};
    for (int axis = 0; Dim& size : placeholder.type.shape) {
      std::string symbol = absl::StrCat(placeholder.name, ".", axis++);
      size = Substitute(size, fixed);
      if (CanSizeAFeed(size)) continue;
      if (IsAlsoComputed(size)) {
        // As an expression in the placeholder's type, it is checked against the other feeds.
        if (std::ranges::all_of(SymbolsOf(size), [&](const auto& each) { return IsOfAFeed(each); }))
          continue;
        if (!CanTakeOver(size)) {
          return Invalid("cannot feed ", Quoted(placeholder.name), " beside the feeds that decide ",
                         "its size ", size, ", since other nodes use that size");
        }
      }
      while (graph_.symbols.contains(symbol) || graph_.derived.contains(symbol)) symbol += '_';
      const Dim own = own_sizes_.try_emplace(size, symbol).first->second;
      if (size.symbol()) sizes[*size.symbol()] = own;
      size = own;
    }
    return placeholder;
  }

 private:
  bool IsOfAFeed(std::string_view symbol) const {
    return !graph_.derived.contains(symbol) && graph_.symbols.at(symbol).node < 0;
  }

  // Whether a feed of this size tells the symbol in it, as `n` and `2*n+1` do.
  bool CanSizeAFeed(const Dim& size) const {
    const absl::Span<const DimTerm> terms = DimAlgebra::Terms(size);
    if (terms.empty()) return true;
    const DimFactor& factor = terms[0].factors[0];
    return terms.size() == 1 && terms[0].factors.size() == 1 && factor.kind == DimFactor::kSymbol &&
           IsOfAFeed(factor.symbol);
  }

  // Whether an attribute may have this size, and a run can work it out without the fed value. With
  // a symbol of its own, the feed could then disagree with that attribute.
  bool IsAlsoComputed(const Dim& size) const {
    const std::vector<std::string> roots = graph_.RootsOf(size);
    return std::ranges::any_of(roots,
                               [&](const auto& each) { return in_attributes_.contains(each); }) &&
           std::ranges::all_of(roots, [&](const auto& each) {
             return IsOfAFeed(each) ? told_.contains(each) : can_run_[graph_.symbols.at(each).node];
           });
  }

  // Whether it is measured by a node that only fed values need.
  bool CanTakeOver(const Dim& size) const {
    const auto found = graph_.symbols.find(size.symbol().value_or(""));
    return found != graph_.symbols.end() && !is_needed_[found->second.node];
  }

  void FindWhatCanRun() {
    const auto is_at_hand = [&](ValueId id) {
      if (id == kOmitted || is_fed_[id]) return true;
      const ValueData& value = graph_.values[id];
      if (value.node >= 0) return static_cast<bool>(can_run_[value.node]);
      return value.placeholder < 0 ||
             !graph_.placeholders[value.placeholder].default_value.is_null();
    };
    for (size_t index = 0; index < graph_.nodes.size(); ++index)
      can_run_[index] = std::ranges::all_of(graph_.nodes[index].inputs, is_at_hand);
    for (ValueId id = 0; id < is_fed_.size(); ++id) {
      const bool is_placeholder = graph_.values[id].placeholder >= 0;
      if (is_placeholder ? !is_at_hand(id) : !is_fed_[id]) continue;
      for (const Dim& size : graph_.TypeOf(id).shape) {
        if (!is_placeholder && !CanSizeAFeed(size)) continue;
        for (std::string& symbol : SymbolsOf(size)) told_.insert(std::move(symbol));
      }
    }
  }

  // Any value may be fetched, so this begins at the fetches and at each node that nothing reads.
  void FindWhatIsNeeded() {
    const auto need = [&](ValueId id) {
      if (id != kOmitted && !is_fed_[id] && graph_.values[id].node >= 0)
        is_needed_[graph_.values[id].node] = true;
    };
    for (const std::string& name : graph_.fetches) need(graph_.by_name.at(name));
    for (size_t index = graph_.nodes.size(); index-- > 0;) {
      const Node& node = graph_.nodes[index];
      if (std::ranges::none_of(node.outputs, [&](ValueId id) { return is_read_[id]; }))
        std::ranges::for_each(node.outputs, need);
      if (is_needed_[index]) std::ranges::for_each(node.inputs, need);
    }
  }

  const GraphData& graph_;
  std::vector<bool> is_fed_, is_read_;     // By value.
  std::vector<bool> can_run_, is_needed_;  // By node.
  absl::flat_hash_set<std::string> in_attributes_;
  absl::flat_hash_set<std::string> told_;  // The symbols that the feeds and the defaults bind.
  absl::flat_hash_map<Dim, Dim> own_sizes_;
};

}  // namespace

absl::Status CheckFedSymbols(const GraphData& graph, const Bindings& sizes) {
  std::vector<std::string_view> known, unknown;
  for (const auto& [symbol, source] : graph.symbols) {
    if (source.placeholder >= 0) known.push_back(symbol);
  }
  std::ranges::sort(known);
  for (const auto& [symbol, size] : sizes) {
    if (!std::ranges::binary_search(known, symbol)) unknown.push_back(symbol);
  }
  if (unknown.empty()) return absl::OkStatus();
  const std::string_view first = std::ranges::min(unknown);
  return Invalid("unknown symbol ", Quoted(first), Suggestion(first, known));
}

absl::StatusOr<Graph> WithFeeds(const Graph& graph, absl::Span<const std::string> names,
                                const Bindings& sizes) {
  const GraphData& source = *GraphAccess::Data(graph);
  std::vector<bool> is_fed(source.values.size());
  std::vector<std::string_view> inner;
  for (const std::string& name : names) {
    const auto found = source.by_name.find(name);
    if (found == source.by_name.end()) continue;
    is_fed[found->second] = true;
    if (source.values[found->second].placeholder < 0) inner.push_back(name);
  }
  if (inner.empty() && sizes.empty()) return graph;
  SG_RETURN_IF_ERROR(CheckFedSymbols(source, sizes));
  StandIns stand_ins(source, is_fed);
  for (const std::string_view name : inner)
    SG_RETURN_IF_ERROR(stand_ins.CheckCanFeed(source.by_name.at(name), name));

  Assembler target;
  GraphCopy copy(source, target, "");
  copy.sizes.insert(sizes.begin(), sizes.end());
  for (ValueId id = 0; id < source.values.size(); ++id) {
    const ValueData& value = source.values[id];
    copy.Add(id);
    if (value.placeholder >= 0) {
      copy.copies[id] =
          target.AddPlaceholder(Sized(source.placeholders[value.placeholder], sizes), "");
    } else if (is_fed[id]) {
      SG_ASSIGN_OR_RETURN(const PlaceholderInfo placeholder, stand_ins.For(id, sizes, copy.sizes));
      copy.copies[id] = target.AddPlaceholder(placeholder, "");
    }
    target.AddName(value.name, copy.copies[id], "");
  }
  for (const std::string& alias : source.aliases)
    target.AddName(alias, copy.copies[source.by_name.at(alias)], "");
  SG_RETURN_IF_ERROR(target.status());
  for (const std::string& name : source.fetches) target.AddFetch(name);
  target.CopyLabels(source, copy.copies, "");
  SG_RETURN_IF_ERROR(target.status());
  return target.Snapshot();
}

}  // namespace stillgraph::internal
