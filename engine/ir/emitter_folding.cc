// The part of the Emitter that computes small values while the graph is built. It is what lets
// shape arithmetic vanish, and lets a Check on constants fail at construction.
#include <algorithm>
#include <numeric>
#include <utility>

#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/ir/emitter.h"
#include "stillgraph/engine/ir/evaluate.h"

namespace stillgraph::internal {
namespace {

// This many elements are enough for any shape, and bound what building allocates for one primitive.
constexpr int64_t kMaxFolded = 64;

std::optional<Sizes> StaticSizes(const TensorType& type) {
  return CheckType(type).ok() ? Evaluate(type.shape, {}) : std::nullopt;
}

bool IsSmall(const TensorType& type) {
  return StaticSizes(type) && *ElementCount(type.shape).size() <= kMaxFolded;
}

std::optional<Dim> Arithmetic(MapFn fn, const Dim& x, const Dim& y) {
  if (fn == MapFn::kAdd) return x + y;
  if (fn == MapFn::kSubtract) return x - y;
  if (fn == MapFn::kMultiply) return x * y;
  if (fn == MapFn::kMinimum) return MinOf(x, y);
  if (fn == MapFn::kMaximum) return MaxOf(x, y);
  // A symbolic divisor that turns out to be 0 is reported when the sizes are bound.
  if (y == 0) return std::nullopt;
  if (fn == MapFn::kFloorDivide) return x / y;
  if (fn != MapFn::kDivide || !IsNonNegative(y)) return std::nullopt;
  return MaxOf(x, 0) / y - (0 - MinOf(x, 0)) / y;
}

// The answer, if it is the same at all sizes.
std::optional<bool> Comparison(MapFn fn, const Dim& x, const Dim& y) {
  if (fn == MapFn::kLess || fn == MapFn::kLessEqual) {
    const Dim room = y - x - (fn == MapFn::kLess ? 1 : 0);
    if (IsNonNegative(room)) return true;
    return IsNonNegative(-1 - room) ? std::optional(false) : std::nullopt;
  }
  if (x == y) return fn == MapFn::kEqual;
  if (IsNonNegative(x - y - 1) || IsNonNegative(y - x - 1)) return fn != MapFn::kEqual;
  return std::nullopt;
}

bool HoldsSizes(DType dtype) { return dtype == DType::kI64 || dtype == DType::kI32; }

// As AsDims, but it also looks through a cast to i32, which is how sizes of that dtype are kept.
// Those are only right modulo 2^32, which is enough to move, add and multiply them. It adds them to
// `narrowed`, since any other use has to assume that they have not wrapped.
std::optional<std::vector<Dim>> SizesIn(Expr x, std::vector<Dim>& narrowed) {
  if (!HoldsSizes(x.dtype())) return std::nullopt;
  const auto* map = x.primitive().As<prim::Map>();
  if (map == nullptr || map->fn != MapFn::kCast) return x.AsDims();
  const auto* source = (*x.emitter)[x.primitive().inputs[0]].As<prim::Symbolic>();
  if (source == nullptr) return std::nullopt;
  narrowed.insert(narrowed.end(), source->elements.begin(), source->elements.end());
  return source->elements;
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
  if (std::optional<Tensor> value = FoldComparison(primitive)) return Constant(*value);
  std::vector<Dim> narrowed;
  if (auto dims = FoldDims(primitive, narrowed); dims && AssumeInI32(narrowed))
    return FromDims(*std::move(dims), primitive.type.shape).Cast(primitive.type.dtype);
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

std::optional<Tensor> Emitter::FoldComparison(const Primitive& primitive) {
  const auto* map = primitive.As<prim::Map>();
  if (map == nullptr || !IsPredicate(map->fn) || primitive.inputs.size() != 2) return std::nullopt;
  std::vector<Dim> narrowed;
  const auto x = SizesIn({this, primitive.inputs[0]}, narrowed);
  const auto y = SizesIn({this, primitive.inputs[1]}, narrowed);
  if (!x || !y) return std::nullopt;
  const auto answers = Tensor::Empty(DType::kBool, *StaticSizes(primitive.type));
  if (!answers.ok()) return std::nullopt;
  for (size_t i = 0; i < x->size(); ++i) {
    const std::optional<bool> answer = Comparison(map->fn, (*x)[i], (*y)[i]);
    if (!answer) return std::nullopt;
    answers->mutable_data<bool>()[i] = *answer;
  }
  return AssumeInI32(narrowed) ? std::optional(*answers) : std::nullopt;
}

std::optional<std::vector<Dim>> Emitter::FoldDims(const Primitive& primitive,
                                                  std::vector<Dim>& narrowed) {
  if (!HoldsSizes(primitive.type.dtype) || !IsSmall(primitive.type)) return std::nullopt;
  const auto* map = primitive.As<prim::Map>();
  const bool casts = map && map->fn == MapFn::kCast;
  if (casts && primitive.type.dtype == DType::kI32) return std::nullopt;
  const bool selects = map && map->fn == MapFn::kSelect;
  std::vector<Dim> pool;  // The elements of every input, end to end.
  std::vector<Tensor> places;
  for (const PrimitiveId id : primitive.inputs) {
    const Expr input{this, id};
    if (selects && places.empty()) {
      if (places.emplace_back(input.primitive().known).is_null()) return std::nullopt;
      continue;
    }
    const std::optional<std::vector<Dim>> dims = SizesIn(input, narrowed);
    if (!dims) return std::nullopt;
    Sizes positions(dims->size());
    std::iota(positions.begin(), positions.end(), pool.size());
    const auto tensor = Tensor::Of<int64_t>(*StaticSizes(input.type()), positions);
    if (!tensor.ok()) return std::nullopt;
    places.push_back(*tensor);
    pool.insert(pool.end(), dims->begin(), dims->end());
  }

  if (casts) return pool;
  std::vector<Dim> result;
  if (map && places.size() == 2) {
    if (map->fn == MapFn::kAdd || map->fn == MapFn::kSubtract || map->fn == MapFn::kMultiply)
      narrowed.clear();
    for (size_t i = 0, count = pool.size() / 2; i < count; ++i) {
      const std::optional<Dim> element = Arithmetic(map->fn, pool[i], pool[count + i]);
      if (!element || !DimAlgebra::IsValid(*element)) return std::nullopt;
      result.push_back(*element);
    }
    return result;
  }
  if (const auto* reduce = primitive.As<prim::Reduce>();
      reduce && ElementCount(primitive.type.shape) == 1) {
    const bool multiplies = reduce->fn == ReduceFn::kProduct;
    if (!multiplies && reduce->fn != ReduceFn::kSum) return std::nullopt;
    Dim total = multiplies ? 1 : 0;
    for (const Dim& element : pool) total = multiplies ? total * element : total + element;
    return DimAlgebra::IsValid(total) ? std::optional(std::vector{total}) : std::nullopt;
  }
  // A primitive that only moves elements is evaluated on their indices in the pool.
  const auto* view = primitive.As<prim::View>();
  // From an empty table a Gather gives zeros, which would be mistaken for indices in the pool.
  const bool gathers = primitive.As<prim::Gather>() && places[0].element_count() > 0 &&
                       !primitives_[primitive.inputs[1]].known.is_null();
  if (gathers) places[1] = primitives_[primitive.inputs[1]].known;
  if (gathers || selects || (view && Evaluate(view->start, {})) || primitive.As<prim::Reshape>() ||
      primitive.As<prim::Concat>()) {
    Primitive on_indices = primitive;
    on_indices.type.dtype = DType::kI64;
    const absl::StatusOr<Tensor> moved = Evaluate(on_indices, places, {});
    if (!moved.ok()) return std::nullopt;
    narrowed.clear();
    for (const int64_t place : IntegersOf(*moved)) result.push_back(pool[place]);
    return result;
  }
  return std::nullopt;
}

}  // namespace stillgraph::internal
