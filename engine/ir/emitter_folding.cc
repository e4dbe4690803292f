// The part of the Emitter that computes small values while the graph is built. It is what lets
// shape arithmetic vanish, and lets a Check on constants fail at construction.
#include <algorithm>
#include <utility>

#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/ir/emitter.h"
#include "stillgraph/engine/ir/evaluate.h"
#include "stillgraph/engine/ir/size_elements.h"

namespace stillgraph::internal {
namespace {

std::optional<Sizes> StaticSizes(const TensorType& type) {
  return CheckType(type).ok() ? Evaluate(type.shape, {}) : std::nullopt;
}

}  // namespace

std::optional<std::vector<Dim>> Expr::AsDims() const {
  if (const auto* symbolic = primitive().As<prim::Symbolic>()) return symbolic->elements;
  const Tensor& known = primitive().known;
  if (known.is_null() || !IsInteger(dtype()) || !IsSmall(type())) return std::nullopt;
  const Sizes numbers = IntegersOf(known);
  return std::vector<Dim>(numbers.begin(), numbers.end());
}

Expr Emitter::FromDims(std::vector<Dim> elements, const Shape& shape) {
  if (const std::optional<Sizes> numbers = Evaluate(elements, {})) {
    const auto tensor = Tensor::Of<int64_t>(*Evaluate(shape, {}), *numbers);
    if (tensor.ok()) return Constant(*tensor);
  }
  return Append({prim::Symbolic{std::move(elements)}, {DType::kI64, shape}});
}

Expr Emitter::Emit(Primitive primitive) {
  if (primitive.As<prim::Input>() || primitive.is_effect()) {
    return Append(std::move(primitive));
  }
  if (std::optional<Tensor> value = FoldNumbers(primitive)) return Constant(*value);
  if (std::optional<std::vector<Dim>> dims = FoldSizes(primitives_, primitive)) {
    if (primitive.type.dtype == DType::kI64)
      return FromDims(*std::move(dims), primitive.type.shape);
    const auto truth = [&](int64_t i) { return Scalar((*dims)[i] == 1); };
    if (const auto answers = TensorFrom(truth, DType::kBool, *StaticSizes(primitive.type));
        answers.ok())
      return Constant(*answers);
  }
  return Append(std::move(primitive));
}

std::optional<Tensor> Emitter::FoldNumbers(const Primitive& primitive) const {
  std::vector<Tensor> inputs;
  for (const PrimitiveId input : primitive.inputs) {
    if (primitives_[input].known.is_null()) return std::nullopt;
    inputs.push_back(primitives_[input].known);
  }
  if (const auto* view = primitive.As<prim::View>()) {
    // A view allocates nothing, so it may be of any size.
    if (!StaticSizes(primitive.type) || !Evaluate(view->start, {})) return std::nullopt;
  } else {
    const auto small = [](const Tensor& input) { return input.element_count() <= kMaxFolded; };
    if (!IsSmall(primitive.type) || !std::ranges::all_of(inputs, small)) return std::nullopt;
  }
  absl::StatusOr<Tensor> value = Evaluate(primitive, inputs, {});
  if (value.ok()) value = InMemoryIfSmall(*value);
  return value.ok() ? std::optional(*std::move(value)) : std::nullopt;
}

}  // namespace stillgraph::internal
