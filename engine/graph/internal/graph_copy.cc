#include "stillgraph/engine/graph/internal/graph_copy.h"

#include <algorithm>
#include <ranges>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

// Whether a feed of this size tells the symbol in it, as `n` and `2*n+1` do.
bool CanSizeAFeed(const GraphData& graph, const Dim& size) {
  const absl::Span<const DimTerm> terms = DimAlgebra::Terms(size);
  if (terms.empty()) return true;
  const DimFactor& factor = terms[0].factors[0];
  return terms.size() == 1 && terms[0].factors.size() == 1 && factor.kind == DimFactor::kSymbol &&
         !graph.derived.contains(factor.symbol) && !graph.DependsOnValues(size);
}

absl::Status CheckCanFeed(const GraphData& graph, ValueId id, std::string_view name) {
  const char* const reason = graph.LoopOf(id) != kOmitted ? "it belongs to the body of a loop"
                             : graph.values[id].any_rank  ? "its rank depends on a branch"
                             : graph.values[id].scalar    ? "it is a number with no dtype"
                                                          : nullptr;
  return reason ? Invalid("cannot feed ", Quoted(name), ": ", reason) : absl::OkStatus();
}

// A size that a feed could not tell gets a symbol of its own, named after the value and the axis.
PlaceholderInfo PlaceholderFor(const GraphData& graph, ValueId id, const std::string& name,
                               const Bindings& fixed, DimMap& sizes) {
  PlaceholderInfo placeholder{name, graph.TypeOf(id)};
  for (int axis = 0; Dim& size : placeholder.type.shape) {
    std::string symbol = absl::StrCat(name, ".", axis++);
    size = Substitute(size, fixed);
    if (CanSizeAFeed(graph, size)) continue;
    while (graph.symbols.contains(symbol) || graph.derived.contains(symbol)) symbol += '_';
    if (size.symbol()) sizes[*size.symbol()] = symbol;
    size = symbol;
  }
  return placeholder;
}

}  // namespace

void GraphCopy::Add(ValueId id, const absl::flat_hash_map<std::string, std::string>& renamed) {
  const ValueData& value = source_.values[id];
  if (value.scalar) {
    copies[id] = target_.AddScalar(*value.scalar);
  } else if (value.node < 0 && value.placeholder < 0) {
    copies[id] = target_.AddConstant(source_.primitives[value.primitive].known, place_);
  }
  if (value.node < 0 || source_.nodes[value.node].outputs[0] != id) return;
  const Node& node = source_.nodes[value.node];
  Node copy = CopyOf(node, copies);
  for (Attr& attr : copy.attrs) {
    if (attr.name != "symbol" || node.body != nullptr) continue;
    const std::string own = std::get<std::string>(attr.value);
    const bool is_renamed = renamed.contains(own) && source_.symbols.at(own).node >= 0;
    attr.value = is_renamed ? renamed.at(own) : FreeStem(own);
  }
  std::ranges::copy(target_.AddCopy(std::move(copy), source_, node, sizes), copies.begin() + id);
}

// Finds an unused stem for symbols that may have an axis, or a part of a loop, after a dot.
std::string GraphCopy::FreeStem(std::string stem) const {
  const auto& symbols = target_.data().symbols;
  const auto is_taken = [&](const auto& ending) {
    return symbols.contains(absl::StrCat(stem, ".", ending));
  };
  while (symbols.contains(stem) || is_taken("begin") ||
         std::ranges::any_of(std::views::iota(0, kMaxRank), is_taken))
    stem += '\'';
  return stem;
}

absl::StatusOr<ValueId> GraphCopy::Conformed(ValueId value, const PlaceholderInfo& placeholder,
                                             const OpDef& reshape) {
  // A placeholder has a dtype, where a scalar would take that of whatever it meets.
  if (const ValueData& data = target_.data().values[value]; data.scalar)
    value = target_.AddConstant(target_.data().primitives[data.primitive].known, place_);
  const TensorType given = target_.data().TypeOf(value);
  const TensorType& wanted = placeholder.type;
  if (given.dtype != wanted.dtype || given.shape.size() != wanted.shape.size()) return Invalid("");

  Shape shape = given.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::optional<std::string_view> symbol = wanted.shape[axis].symbol();
    const Dim size = symbol ? sizes.try_emplace(*symbol, shape[axis]).first->second
                            : Solved(wanted.shape[axis], shape[axis]);
    if (size == shape[axis]) continue;
    if ((size - shape[axis]).size())
      return symbol ? Invalid(": ", *symbol, " cannot be both ", size, " and ", shape[axis])
                    : Invalid("");
    // A Reshape copies nothing, and fails a run in which the value has another number of elements.
    // It goes one axis at a time, or [2,3] could pass for [3,2].
    shape[axis] = size;
    const std::string name = absl::StrCat(placeholder.name, " as ", FormatShape(shape));
    value = target_.AddNode({&reshape, {value}, {SizesAttr("shape", shape)}, place_}, name)[0];
    holds.emplace_back(value, name);
  }
  return value;
}

// An expression of the source as the target has it. A symbol of it that is not yet joined gets the
// size with which it equals `given`.
Dim GraphCopy::Solved(const Dim& wanted, const Dim& given) {
  for (const DimTerm& term : DimAlgebra::Terms(wanted)) {
    const Dim own = DimAlgebra::FromTerms({{1, term.factors}});
    if (!own.symbol() || sizes.contains(*own.symbol())) continue;
    const Dim rest = Replace(wanted - own * term.coefficient, sizes);
    sizes[*own.symbol()] = (given - rest) / term.coefficient;
    break;
  }
  return Replace(wanted, sizes);
}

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
  absl::flat_hash_map<ValueId, std::string> fed;
  for (const std::string& name : names) {
    const auto found = source.by_name.find(name);
    if (found == source.by_name.end() || source.values[found->second].placeholder >= 0) continue;
    SG_RETURN_IF_ERROR(CheckCanFeed(source, found->second, name));
    fed.emplace(found->second, name);
  }
  if (fed.empty() && sizes.empty()) return graph;
  SG_RETURN_IF_ERROR(CheckFedSymbols(source, sizes));

  Assembler target;
  GraphCopy copy(source, target, "");
  copy.sizes.insert(sizes.begin(), sizes.end());
  for (ValueId id = 0; id < source.values.size(); ++id) {
    const ValueData& value = source.values[id];
    copy.Add(id);
    if (value.placeholder >= 0) {
      copy.copies[id] =
          target.AddPlaceholder(Sized(source.placeholders[value.placeholder], sizes), "");
    } else if (fed.contains(id)) {
      copy.copies[id] =
          target.AddPlaceholder(PlaceholderFor(source, id, fed[id], sizes, copy.sizes), "");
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
