#include "stillgraph/engine/inspect/compose/replay.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::inspect {
namespace {

using internal::GraphData;
using internal::Node;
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
        copies_(graph_.values.size(), internal::kPoisoned) {}

  absl::Status Run() {
    // Joins come first, since they decide the sizes of the part's own feeds.
    for (const Source::Kind kind : {Source::kJoined, Source::kShared, Source::kFed}) {
      for (size_t i = 0; i < graph_.placeholders.size(); ++i) {
        if (plan_.sources[i].kind == kind) AddPlaceholder(i);
      }
    }
    SG_RETURN_IF_ERROR(whole_.status());
    for (const auto& [symbol, name] : plan_.symbols) sizes_.try_emplace(symbol, name);

    for (ValueId id = 0; id < copies_.size(); ++id) {
      const internal::ValueData& value = graph_.values[id];
      if (value.scalar) {
        copies_[id] = whole_.AddScalar(*value.scalar);
      } else if (value.node >= 0) {
        if (graph_.nodes[value.node].outputs[0] == id) AddNode(graph_.nodes[value.node]);
      } else if (value.placeholder < 0) {
        copies_[id] = whole_.AddConstant(graph_.primitives[value.primitive].known, part_.path);
      }
      Name(value.name);
    }
    for (const std::string& alias : graph_.aliases) Name(alias);
    CopyLabels();
    return whole_.status();
  }

 private:
  // A joined feed is no longer at an edge, so its labels go. Its ids must mean what its source's
  // do.
  void CopyLabels() {
    std::vector<ValueId> labelled = copies_;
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
    whole_.AddName(name, copies_[graph_.by_name.at(own)], part_.path);
  }

  void AddPlaceholder(size_t index) {
    const PlaceholderInfo& placeholder = graph_.placeholders[index];
    const Source& source = plan_.sources[index];
    ValueId value = source.kind == Source::kFed
                        ? AddFeed(placeholder)
                        : whole_.data().by_name.at(plans_[source.part].names.at(source.name));
    if (value == internal::kPoisoned) return;
    // A placeholder has a dtype, where a scalar would take that of whatever it meets.
    if (const internal::ValueData& data = whole_.data().values[value]; data.scalar) {
      value = whole_.AddConstant(whole_.data().primitives[data.primitive].known, part_.path);
    }
    copies_[graph_.placeholder_values[index]] = Conformed(value, placeholder, source);
  }

  ValueId AddFeed(PlaceholderInfo feed) {
    feed.name = plan_.names.at(feed.name);
    for (Dim& dim : feed.type.shape) {
      internal::DimMap meanings;
      for (const std::string& symbol : internal::SymbolsOf(dim)) {
        const auto joined = sizes_.find(symbol);
        const bool known = joined != sizes_.end() && CanSizeAFeed(joined->second);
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

  // Binds the placeholder's symbols to the value's sizes, and holds the value to its type.
  ValueId Conformed(ValueId value, const PlaceholderInfo& placeholder, const Source& source) {
    const TensorType given = whole_.data().TypeOf(value);
    const TensorType& wanted = placeholder.type;
    const auto mismatch = [&](const auto&... reason) {
      return whole_.Fail(
          "", internal::Invalid("cannot feed ", Quoted(placeholder.name), " of ", part_.path,
                                ", which is ", wanted, ", with ", Quoted(source.name), " of ",
                                parts_[source.part].path, ", which is ", given, reason...));
    };
    if (given.dtype != wanted.dtype || given.shape.size() != wanted.shape.size()) return mismatch();

    Shape shape = given.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<std::string_view> symbol = wanted.shape[axis].symbol();
      const Dim size = symbol ? sizes_.try_emplace(*symbol, shape[axis]).first->second
                              : Solved(wanted.shape[axis], shape[axis]);
      if (size == shape[axis]) continue;
      if ((size - shape[axis]).size()) {
        return symbol ? mismatch(": ", *symbol, " cannot be both ", size, " and ", shape[axis])
                      : mismatch();
      }
      // One axis at a time, or [2,3] could pass for [3,2].
      shape[axis] = size;
      value = HeldTo(shape, value, placeholder.name);
    }
    return value;
  }

  // An expression of the part as the whole has it. A symbol of it that is not yet joined gets the
  // size with which it equals `given`.
  Dim Solved(const Dim& wanted, const Dim& given) {
    for (const internal::DimTerm& term : internal::DimAlgebra::Terms(wanted)) {
      const Dim own = internal::DimAlgebra::FromTerms({{1, term.factors}});
      if (!own.symbol() || sizes_.contains(*own.symbol())) continue;
      const Dim rest = internal::Replace(wanted - own * term.coefficient, sizes_);
      sizes_[*own.symbol()] = (given - rest) / term.coefficient;
      break;
    }
    return internal::Replace(wanted, sizes_);
  }

  // A Reshape copies nothing, and fails a run in which the value has another number of elements.
  ValueId HeldTo(const Shape& shape, ValueId value, std::string_view feed) {
    const internal::OpDef* reshape = *std::ranges::find(ops_, "Reshape", &internal::OpDef::name);
    std::string name = absl::StrCat(feed, " as ", internal::FormatShape(shape));
    const auto has_name = [&](const Part& part) { return part.data().by_name.contains(name); };
    while (whole_.data().by_name.contains(name) || std::ranges::any_of(parts_, has_name))
      name += '\'';
    Node node{reshape, {value}, {internal::SizesAttr("shape", shape)}, part_.path};
    const ValueId held = whole_.AddNode(std::move(node), name)[0];
    whole_.AddName(name, held, part_.path);
    return held;
  }

  void AddNode(const Node& node) {
    Node copy = internal::CopyOf(node, copies_);
    for (internal::Attr& attr : copy.attrs) {
      if (attr.name != "symbol") continue;
      const std::string own = std::get<std::string>(attr.value);
      attr.value = plan_.symbols.contains(own) && graph_.symbols.at(own).node >= 0
                       ? plan_.symbols.at(own)
                       : FreeStem(own);
    }
    const auto outputs = whole_.AddCopy(std::move(copy), graph_, node, sizes_);
    for (size_t i = 0; i < outputs.size(); ++i) copies_[node.outputs[i]] = outputs[i];
  }

  // Finds an unused stem for symbols that have an axis, or a part of a loop, after a dot.
  std::string FreeStem(std::string stem) const {
    const auto is_taken = [&](const auto& ending) {
      return whole_.data().symbols.contains(absl::StrCat(stem, ".", ending));
    };
    while (is_taken("begin") || std::ranges::any_of(std::views::iota(0, kMaxRank), is_taken))
      stem += '\'';
    return stem;
  }

  absl::Span<const Part> parts_;
  absl::Span<const PartPlan> plans_;
  const Part& part_;
  const GraphData& graph_;
  const PartPlan& plan_;
  internal::OpRegistry ops_;
  internal::Assembler& whole_;
  std::vector<ValueId> copies_;
  internal::DimMap sizes_;  // What the part's symbols stand for in the whole.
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
