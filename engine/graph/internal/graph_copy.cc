#include "stillgraph/engine/graph/internal/graph_copy.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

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

std::vector<ValueId> CopyBody(const CustomBody& source, Assembler& body, DimMap& sizes) {
  GraphCopy copy(source.graph, body, "");
  std::iota(copy.copies.begin(), copy.copies.begin() + source.first_own, 0);
  copy.sizes.swap(sizes);
  for (ValueId id = source.first_own; id < source.graph.values.size(); ++id) copy.Add(id);
  copy.sizes.swap(sizes);
  std::vector<ValueId> results = source.results;
  for (ValueId& result : results) result = copy.copies[result];
  return results;
}

}  // namespace stillgraph::internal
