// An op with kernels is lowered to a Kernel that fills outputs of the largest size, a Measure of
// each size that it decides, and views of what it has filled.
#include <numeric>
#include <utility>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/graph/internal/custom_lowering.h"

namespace stillgraph {
namespace internal {
namespace {

// Stands for a new size while the rule runs. No user's symbol has a control character.
Dim StandInFor(size_t new_size) { return absl::StrCat("\1new size ", new_size); }

Shape WithSizes(Shape shape, absl::Span<const Dim> sizes) {
  for (size_t i = 0; i < sizes.size(); ++i) std::ranges::replace(shape, StandInFor(i), sizes[i]);
  return shape;
}

absl::StatusOr<std::vector<TensorType>> RunRule(const CustomOp::Definition& definition,
                                                CustomOp::Signature& signature) {
  if (definition.types) return Catching("the rule", [&] { return definition.types(signature); });
  if (signature.inputs.empty()) return Invalid("an op with no input needs a rule for its types");
  return std::vector(definition.outputs.size(), signature.inputs[0]);
}

// Any other symbol might not be bound when the kernel runs.
absl::Status CheckSizesAreKnown(Lowering& op, absl::Span<const TensorType> types,
                                absl::Span<const std::optional<Dim>> bounds) {
  std::vector<std::string> known;
  for (int i = 0; i < op.input_count(); ++i) {
    for (const Dim& size : op.input(i).shape())
      std::ranges::move(op.graph().RootsOf(size), std::back_inserter(known));
  }
  std::vector<Dim> sizes;
  for (const TensorType& type : types)
    sizes.insert(sizes.end(), type.shape.begin(), type.shape.end());
  for (size_t i = 0; i < bounds.size(); ++i) {
    if (std::erase(sizes, StandInFor(i)) == 0)
      return Invalid("each new size must be a whole axis of an output");
    sizes.push_back(bounds[i].value_or(0));
  }
  for (const Dim& size : sizes) {
    for (const std::string& symbol : op.graph().RootsOf(size)) {
      if (std::ranges::count(known, symbol) > 0) continue;
      return IsValidName(symbol)
                 ? Invalid("the rule gave the symbol ", Quoted(symbol), ", which no input has")
                 : Invalid("a new size can only be a whole axis, and not a part of an expression");
    }
  }
  return absl::OkStatus();
}

// Gives the outputs, which have `rooms` for the new sizes, and then those sizes.
std::vector<Expr> EmitCall(Lowering& op, const UserKernel& kernel,
                           absl::Span<const TensorType> types, const std::vector<Dim>& rooms,
                           bool only_asks) {
  std::vector<TensorType> results;
  for (const TensorType& type : types)
    results.push_back({type.dtype, WithSizes(type.shape, rooms)});
  results.resize(types.size() + rooms.size(), {DType::kI64});
  Primitive call{prim::Kernel{std::make_shared<UserKernel>(kernel), results, rooms, only_asks}};
  for (int i = 0; i < op.input_count(); ++i) call.inputs.push_back(op.input(i).id);
  const PrimitiveId id = op.node().effects.emplace_back(op.Append(std::move(call)).id);
  std::vector<Expr> values;
  values.reserve(results.size());
  for (int i = 0; i < results.size(); ++i)
    values.push_back(op.Append({prim::KernelResult{i}, results[i], {id}}));
  return values;
}

}  // namespace

absl::StatusOr<const CustomOp::Kernel*> KernelFor(const CustomOp::Definition& definition,
                                                  Vendor vendor) {
  const auto [kernel, name] = vendor == Vendor::kCuda     ? std::pair(&definition.cuda, "CUDA")
                              : vendor == Vendor::kAscend ? std::pair(&definition.ascend, "Ascend")
                                                          : std::pair(&definition.host, "the host");
  if (*kernel) return kernel;
  return absl::UnimplementedError(absl::StrCat("it has no kernel for ", name));
}

absl::StatusOr<Outputs> LowerKernel(Lowering& op, CustomOp::Attributes attributes) {
  const OpDef& def = *op.node().op;
  const UserKernel kernel{DefinitionOf(def), attributes, def.custom->shared_from_this()};
  CustomOp::Signature signature{.attributes = std::move(attributes)};
  for (int i = 0; i < op.input_count(); ++i) signature.inputs.push_back(op.input(i).type());
  SG_ASSIGN_OR_RETURN(const std::vector<TensorType> types, RunRule(kernel.definition, signature));
  if (types.size() != def.output_names().size())
    return Invalid("the rule gave ", Counted(types.size(), "type"), ", not ",
                   def.output_names().size());
  const std::vector<std::optional<Dim>>& bounds = signature.new_sizes;
  SG_RETURN_IF_ERROR(CheckSizesAreKnown(op, types, bounds));

  std::vector<Dim> rooms(bounds.size());
  std::vector<Expr> asked;
  if (std::ranges::count(bounds, std::optional<Dim>()) > 0)
    asked = EmitCall(op, kernel, types, rooms, /*only_asks=*/true);
  for (size_t i = 0; i < rooms.size(); ++i) {
    SG_ASSIGN_OR_RETURN(rooms[i], bounds[i]
                                      ? *bounds[i]
                                      : op.Measure(asked[types.size() + i], DimAlgebra::Invalid(),
                                                   absl::StrCat(".room", i)));
  }
  const std::vector<Expr> results = EmitCall(op, kernel, types, rooms, /*only_asks=*/false);
  std::vector<Dim> sizes(rooms.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    SG_ASSIGN_OR_RETURN(sizes[i], op.Measure(results[types.size() + i], rooms[i],
                                             i == 0 ? "" : absl::StrCat(".", i)));
  }
  Outputs outputs;
  for (size_t i = 0; i < types.size(); ++i) {
    const Shape shape = WithSizes(types[i].shape, sizes);
    prim::SourceAxes same(shape.size());
    std::iota(same.begin(), same.end(), 0);
    outputs.push_back(shape == results[i].shape() ? results[i] : results[i].View(same, shape));
  }
  return outputs;
}

}  // namespace internal

Dim CustomOp::Signature::NewSize(std::optional<Dim> most) {
  new_sizes.push_back(std::move(most));
  return internal::StandInFor(new_sizes.size() - 1);
}

}  // namespace stillgraph
