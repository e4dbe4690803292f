#include "stillgraph/engine/inspect/compose/replay.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "stillgraph/engine/compiler/extract.h"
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

// When two symbols broadcast, the result's type names one of them, but in a run where that is 1 the
// true size is the other. Returns such a guard on one of the value's sizes, or null.
const internal::Guard* DoubtAbout(const GraphData& graph, ValueId value, const Dim& size) {
  const std::vector<bool> needed = internal::FindNeeded(graph, {value}).nodes;
  const auto symbols = internal::SymbolsOf(size);
  const auto bears_on_it = [&](const Dim& side) {
    return std::ranges::any_of(internal::SymbolsOf(side), [&](const std::string& symbol) {
      return std::ranges::count(symbols, symbol) > 0;
    });
  };
  for (size_t node = 0; node < needed.size(); ++node) {
    for (const internal::Guard& guard : graph.nodes[node].guards) {
      if (needed[node] && guard.relation == internal::Guard::kBroadcast && !guard.left.size() &&
          !guard.right.size() && (bears_on_it(guard.left) || bears_on_it(guard.right)))
        return &guard;
    }
  }
  return nullptr;
}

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
        copies_(graph_.values.size(), internal::kPoisoned) {
    for (const Node& node : graph_.nodes)
      in_attrs_.insert(node.symbols.begin(), node.symbols.end());
  }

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
    return whole_.status();
  }

 private:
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
      if (!dim.symbol()) continue;
      const auto joined = sizes_.find(*dim.symbol());
      const bool known = joined != sizes_.end() && CanSizeAFeed(joined->second);
      dim = known ? joined->second : Dim(plan_.symbols.at(*dim.symbol()));
    }
    // A default that the joined sizes rule out could never be used.
    if (internal::Bindings ignored;
        !internal::MatchType(feed.type, feed.default_value, ignored).ok()) {
      feed.default_value = {};
    }
    return whole_.AddPlaceholder(feed, part_.path);
  }

  bool CanSizeAFeed(const Dim& dim) const {
    return dim.size() || (dim.symbol() && whole_.data().symbols.at(*dim.symbol()).node < 0);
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
    const ValueId joined = value;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<std::string_view> symbol = wanted.shape[axis].symbol();
      // An attribute would silently take the size in the type, and not the true one.
      if (symbol && in_attrs_.contains(*symbol) && !sizes_.contains(*symbol)) {
        if (const auto* guard = DoubtAbout(whole_.data(), joined, shape[axis])) {
          return mismatch(": an attribute needs ", *symbol, ", which depends on whether ",
                          guard->left, " or ", guard->right,
                          " is broadcast; give those two one symbol");
        }
      }
      const Dim size =
          symbol ? sizes_.try_emplace(*symbol, shape[axis]).first->second : wanted.shape[axis];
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
    Node copy{node.op, node.inputs, node.attrs, node.place};
    for (ValueId& input : copy.inputs) input = input == internal::kOmitted ? input : copies_[input];
    for (internal::Attr& attr : copy.attrs) {
      if (auto* dims = std::get_if<std::vector<Dim>>(&attr.value)) {
        for (Dim& dim : *dims) dim = internal::Replace(dim, sizes_);
      } else if (attr.name == "symbol") {
        const std::string own = std::get<std::string>(attr.value);
        attr.value = node.is_value_dependent() ? FreeStem(own) : plan_.symbols.at(own);
      }
    }
    const auto outputs = whole_.AddNode(std::move(copy), graph_.values[node.outputs[0]].name);
    for (size_t i = 0; i < outputs.size(); ++i) copies_[node.outputs[i]] = outputs[i];
    if (node.is_value_dependent() && outputs[0] >= 0) {
      graph_.NoteMeanings(node.outputs[0], whole_.data().TypeOf(outputs[0]).shape, sizes_);
    }
  }

  // Finds an unused stem for the symbols of a value-dependent node, which have their axis after a
  // dot.
  std::string FreeStem(std::string stem) const {
    for (int axis = 0; axis < kMaxRank; ++axis) {
      if (whole_.data().symbols.contains(absl::StrCat(stem, ".", axis)))
        return FreeStem(stem + '\'');
    }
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
  internal::DimMap sizes_;                     // What the part's symbols stand for in the whole.
  absl::flat_hash_set<std::string> in_attrs_;  // The symbols that the part's attributes use.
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
    SG_RETURN_IF_ERROR(whole.data().Find(name, "fetch").status());
    whole.AddFetch(name);
  }
  return whole.Snapshot();
}

}  // namespace stillgraph::inspect
