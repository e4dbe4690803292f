#include "stillgraph/engine/graph/internal/lowering.h"

#include <utility>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/ir/evaluate.h"

namespace stillgraph::internal {

int Lowering::ChoiceIndex(std::string_view name) const {
  const auto& choices = std::ranges::find(node_.op->attrs, name, &AttrDef::name)->choices;
  const std::optional<std::string> chosen = attr<std::string>(name);
  return chosen ? static_cast<int>(std::ranges::find(choices, *chosen) - choices.begin()) : 0;
}

std::optional<double> Lowering::number(std::string_view name) const {
  if (const auto integer = attr<int64_t>(name)) return static_cast<double>(*integer);
  return attr<double>(name);
}

std::optional<Dim> Lowering::size(std::string_view name) const {
  if (const auto dims = attr<std::vector<Dim>>(name)) return dims->front();
  return attr<int64_t>(name);
}

std::optional<Shape> Lowering::sizes(std::string_view name) const {
  if (const auto ints = attr<std::vector<int64_t>>(name)) return Shape(ints->begin(), ints->end());
  if (const auto dims = attr<std::vector<Dim>>(name)) return Shape(dims->begin(), dims->end());
  return std::nullopt;
}

absl::Status Lowering::Require(const Dim& left, Guard::Relation relation, const Dim& right,
                               std::string rule) {
  const std::optional<int64_t> slack = (right - left).size();
  // Even n and n+1 broadcast if one of them is 1.
  const bool may_be_one = (relation == Guard::kBroadcast && !right.size()) ||
                          (relation >= Guard::kBroadcast && !left.size());
  if (slack == 0 || (slack > 0 && relation == Guard::kAtMost)) return absl::OkStatus();
  if (slack && !may_be_one) return Invalid(rule);
  node_.guards.push_back({left, relation, right, std::move(rule)});
  return absl::OkStatus();
}

absl::Status Lowering::RequireBroadcast() {
  for (int second = 1; second < input_count(); ++second) {
    for (int first = 0; first < second; ++first) {
      if (!has_input(first) || !has_input(second)) continue;
      SG_RETURN_IF_ERROR(RequireBroadcast(input(first).shape(), input(second).shape()));
    }
  }
  return absl::OkStatus();
}

absl::Status Lowering::RequireBroadcast(absl::Span<const Dim> a, absl::Span<const Dim> b) {
  for (auto x = a.rbegin(), y = b.rbegin(); x != a.rend() && y != b.rend(); ++x, ++y) {
    if (*x == 1 || *y == 1 || *x == *y) continue;
    SG_RETURN_IF_ERROR(
        Require(*x, Guard::kBroadcast, *y,
                "shapes do not broadcast: counted from the last axis, sizes must be equal or 1"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Expr> Lowering::Broadcast(Expr x, const Shape& to, std::string_view name) {
  const std::string rule = absl::StrCat(name, " must broadcast to ", FormatShape(to));
  if (x.rank() > to.size()) return Invalid(rule);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& size = x.shape()[axis];
    if (size == 1) continue;
    SG_RETURN_IF_ERROR(Require(size, Guard::kStretches, to[to.size() - x.rank() + axis], rule));
  }
  return x.BroadcastTo(to);
}

namespace {

bool IsTaken(const GraphData& graph, const std::string& name,
             absl::Span<const std::string> endings) {
  return std::ranges::any_of(endings, [&](const std::string& ending) {
    return graph.symbols.contains(name + ending) || graph.derived.contains(name + ending);
  });
}

std::string FreeName(const GraphData& graph, std::string_view stem,
                     absl::Span<const std::string> endings) {
  for (size_t serial = graph.symbols.size();; ++serial) {
    std::string name = absl::StrCat(stem, "#", serial);
    if (!IsTaken(graph, name, endings)) return name;
  }
}

}  // namespace

absl::StatusOr<std::string> Lowering::NewSymbolName(std::string_view stem,
                                                    absl::Span<const std::string> endings) {
  std::string name = attr<std::string>("symbol").value_or("");
  if (attr<std::string>("symbol")) {
    if (!IsValidName(name)) return Invalid(Quoted(name), " is not a name for a symbol");
    if (IsTaken(graph_, name, endings))
      return Invalid("the symbol ", Quoted(name), " is already taken");
  } else if (!endings.empty()) {
    name = FreeName(graph_, stem, endings);
    node_.attrs.push_back({"symbol", name});
  }
  return name;
}

absl::StatusOr<Dim> Lowering::Measure(Expr count, const Dim& most, const std::string& ending) {
  SG_ASSIGN_OR_RETURN(std::string symbol, NewSymbolName("count", {"", ending}));
  symbol += ending;
  node_.effects.push_back(count.Emit(prim::Measure{symbol, most}, count.type()).id);
  return Dim(symbol);
}

Expr Lowering::NewSeed() {
  const std::string symbol = FreeName(graph_, "seed", {""});
  node_.seeds.push_back(symbol);
  return FromDims({Dim(symbol)}, {});
}

std::vector<Expr> Lowering::Iterations() {
  std::vector<Expr> iterations;
  for (ValueId loop = node_.loop; loop != kOmitted; loop = graph_.LoopAround(loop))
    iterations.push_back({this, graph_.values[loop].primitive});
  for (const ValueId outer : graph_.outer_iterations)
    iterations.push_back({this, graph_.values[outer].primitive});
  return iterations;
}

absl::StatusOr<Shape> Lowering::NameSizes(Shape sizes) {
  std::vector<std::string> endings;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!DimAlgebra::IsValid(sizes[axis])) endings.push_back(absl::StrCat(".", axis));
  }
  SG_ASSIGN_OR_RETURN(const std::string name, NewSymbolName("size", endings));
  for (size_t axis = 0; axis < sizes.size() && !name.empty(); ++axis) {
    const std::string symbol = absl::StrCat(name, ".", axis);
    if (DimAlgebra::IsValid(sizes[axis])) {
      synonyms[symbol] = sizes[axis];
    } else {
      sizes[axis] = new_symbols.emplace_back(symbol);
    }
  }
  return sizes;
}

absl::StatusOr<Shape> Lowering::MeasureSizes(const Shape& sizes, Expr values) {
  SG_ASSIGN_OR_RETURN(Shape named, NameSizes(sizes));
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (DimAlgebra::IsValid(sizes[axis])) continue;
    const Expr size = values.At(0, axis);
    const prim::Measure measure{std::string(*named[axis].symbol()), DimAlgebra::Invalid()};
    node_.effects.push_back(size.Emit(measure, size.type()).id);
  }
  return named;
}

absl::Status Lowering::Check(Expr failed, absl::Span<const Expr> details, Describe describe) {
  if (const Tensor& condition = failed.primitive().known; !condition.is_null()) {
    const std::optional<int64_t> element = FirstTrue(condition);
    if (!element) return absl::OkStatus();
    std::vector<Tensor> values;
    for (const Expr& detail : details) values.push_back(detail.primitive().known);
    if (std::ranges::none_of(values, &Tensor::is_null)) return Invalid(describe(*element, values));
  }
  CheckInRuns(failed, details, std::move(describe));
  return absl::OkStatus();
}

void Lowering::CheckInRuns(Expr failed, absl::Span<const Expr> details, Describe describe) {
  Primitive check{prim::Check{std::move(describe)}, failed.type(), {failed.id}};
  for (const Expr& detail : details) check.inputs.push_back(detail.id);
  node_.effects.push_back(Emit(std::move(check)).id);
}

}  // namespace stillgraph::internal
