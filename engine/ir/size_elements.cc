#include "stillgraph/engine/ir/size_elements.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/ir/evaluate.h"

namespace stillgraph::internal {
namespace {

using enum MapFn;
// A bool is 0 or 1. Of floats, only whole numbers are known.
using Elements = std::vector<Dim>;

struct Operand {
  const Primitive* primitive;
  Elements elements;
  bool narrowed = false;  // Whether a size has passed through i32 on the way to it.
};

bool HoldsSizes(DType dtype) { return dtype == DType::kI64 || dtype == DType::kI32; }

Elements Unknown(const TensorType& type) {
  Elements elements(*ElementCount(type.shape).size(), DimAlgebra::Invalid());
  return elements;
}

Elements WholeNumbersOf(const Tensor& tensor) {
  Elements elements(tensor.element_count());
  for (size_t i = 0; i < elements.size(); ++i) {
    const auto whole = [](auto number) {
      const auto real = static_cast<double>(number);
      const bool fits = std::is_same_v<decltype(number), int64_t> ||
                        (std::abs(real) < 0x1p53 && real == std::floor(real) &&
                         (real != 0 || !std::signbit(real)));
      return fits ? Dim(static_cast<int64_t>(number)) : DimAlgebra::Invalid();
    };
    elements[i] = std::visit(whole, ScalarAt(tensor, i).value());
  }
  return elements;
}

Elements KnownElements(const Primitive& primitive) {
  const auto* symbolic = primitive.As<prim::Symbolic>();
  return symbolic != nullptr ? symbolic->elements : WholeNumbersOf(primitive.known);
}

// The operand, with 1 for each element that is no number.
absl::StatusOr<Tensor> NumbersOf(const Operand& operand) {
  if (!operand.primitive->known.is_null()) return operand.primitive->known;
  const TensorType& type = operand.primitive->type;
  const auto number_at = [&](int64_t i) {
    const int64_t number = operand.elements[i].size().value_or(1);
    return type.dtype == DType::kBool ? Scalar(number != 0) : Scalar(number);
  };
  return TensorFrom(number_at, type.dtype, *Evaluate(type.shape, {}));
}

// The answer, if it is the same at all sizes.
Dim Comparison(MapFn fn, const Dim& x, const Dim& y) {
  if (fn == kLess || fn == kLessEqual) {
    const Dim room = y - x - (fn == kLess ? 1 : 0);
    return IsNonNegative(room) ? 1 : IsNonNegative(-1 - room) ? 0 : DimAlgebra::Invalid();
  }
  if (x == y) return fn == kEqual ? 1 : 0;
  if (IsNonNegative(x - y - 1) || IsNonNegative(y - x - 1)) return fn == kEqual ? 0 : 1;
  return DimAlgebra::Invalid();
}

// Whether it could leave the range of i32 although no axis is anywhere near that long.
bool MayWrap(const Dim& dim) {
  constexpr int64_t kMaxFactor = 16, kMaxAdded = 1 << 20;
  const auto grows = [](const DimTerm& term) {
    const DimFactor& factor = term.factors[0];
    return term.factors.size() > 1 || term.coefficient > kMaxFactor ||
           term.coefficient < -kMaxFactor || MayWrap(factor.left) || MayWrap(factor.right);
  };
  const int64_t added = DimAlgebra::Constant(dim);
  return !dim.size() && (added > kMaxAdded || added < -kMaxAdded ||
                         std::ranges::any_of(DimAlgebra::Terms(dim), grows));
}

Dim Arithmetic(MapFn fn, const Dim& x, const Dim& y, bool narrowed) {
  if (!DimAlgebra::IsValid(x) || !DimAlgebra::IsValid(y)) return DimAlgebra::Invalid();
  // These are right modulo 2^32, but the others would hide that a size had wrapped.
  if (fn == kAdd) return x + y;
  if (fn == kSubtract) return x - y;
  if (fn == kMultiply) return x * y;
  if (narrowed && (MayWrap(x) || MayWrap(y))) return DimAlgebra::Invalid();
  if (IsPredicate(fn)) return Comparison(fn, x, y);
  if (fn == kMinimum) return MinOf(x, y);
  if (fn == kMaximum) return MaxOf(x, y);
  // A symbolic divisor that turns out to be 0 is reported when the sizes are bound.
  if (fn == kFloorDivide) return x / y;
  if (fn != kDivide || !IsNonNegative(y)) return DimAlgebra::Invalid();
  return MaxOf(x, 0) / y - (0 - MinOf(x, 0)) / y;
}

Elements Mapped(const Primitive& primitive, absl::Span<const Operand> in, bool narrowed) {
  const MapFn fn = primitive.As<prim::Map>()->fn;
  std::vector<Tensor> numbers;
  for (const Operand& operand : in) numbers.push_back(NumbersOf(operand).value_or(Tensor()));
  Elements result = Unknown(primitive.type);
  if (std::ranges::any_of(numbers, &Tensor::is_null)) return result;
  const absl::StatusOr<Tensor> computed = Evaluate(primitive, numbers, {});
  if (!computed.ok()) return result;
  result = WholeNumbersOf(*computed);
  const bool on_sizes = HoldsSizes(in.back().primitive->type.dtype);
  for (size_t i = 0; i < result.size(); ++i) {
    const auto is_number = [&](const Operand& operand) {
      return operand.elements[i].size() || !operand.primitive->known.is_null();
    };
    if (std::ranges::all_of(in, is_number)) continue;
    const Dim& first = in[0].elements[i];
    if (fn == kSelect && first.size()) {
      result[i] = in[first == 1 ? 1 : 2].elements[i];
    } else if (fn == kCast && on_sizes && HoldsSizes(primitive.type.dtype)) {
      result[i] = first;
    } else {
      result[i] = on_sizes && in.size() == 2 ? Arithmetic(fn, first, in[1].elements[i], narrowed)
                                             : DimAlgebra::Invalid();
    }
  }
  return result;
}

// A primitive that only moves elements is evaluated on their positions.
Elements Moved(const Primitive& primitive, absl::Span<const Operand> in) {
  Elements pool, result = Unknown(primitive.type);
  std::vector<Tensor> places;
  for (const Operand& operand : in) {
    const bool holds_indices = primitive.As<prim::Gather>() && !places.empty();
    // From an empty table a Gather gives zeros, which would be mistaken for positions.
    if (holds_indices && (pool.empty() || !Evaluate(operand.elements, {}))) return result;
    Sizes positions(operand.elements.size());
    std::iota(positions.begin(), positions.end(), pool.size());
    const absl::StatusOr<Tensor> tensor =
        holds_indices
            ? NumbersOf(operand)
            : Tensor::Of<int64_t>(*Evaluate(operand.primitive->type.shape, {}), positions);
    if (!tensor.ok()) return result;
    places.push_back(*tensor);
    pool.insert(pool.end(), operand.elements.begin(), operand.elements.end());
  }
  Primitive on_places = primitive;
  on_places.type.dtype = DType::kI64;
  if (const absl::StatusOr<Tensor> moved = Evaluate(on_places, places, {}); moved.ok())
    std::ranges::transform(IntegersOf(*moved), result.begin(), [&](int64_t i) { return pool[i]; });
  return result;
}

Elements Derived(const Primitive& primitive, absl::Span<const Operand> in, bool narrowed) {
  if (primitive.As<prim::Map>()) return Mapped(primitive, in, narrowed);
  const auto* view = primitive.As<prim::View>();
  if ((view && Evaluate(view->start, {})) || primitive.As<prim::Gather>() ||
      primitive.As<prim::Reshape>() || primitive.As<prim::Concat>())
    return Moved(primitive, in);
  const auto* reduce = primitive.As<prim::Reduce>();
  if (reduce == nullptr || ElementCount(primitive.type.shape) != 1 ||
      primitive.type.dtype != DType::kI64)
    return Unknown(primitive.type);
  const bool multiplies = reduce->fn == ReduceFn::kProduct;
  if (!multiplies && reduce->fn != ReduceFn::kSum) return Unknown(primitive.type);
  Dim total = multiplies ? 1 : 0;
  for (const Dim& element : in[0].elements) total = multiplies ? total * element : total + element;
  return {total};
}

}  // namespace

bool IsSmall(const TensorType& type) {
  const auto is_number = [](const Dim& dim) { return dim.size().has_value(); };
  return std::ranges::all_of(type.shape, is_number) && CheckType(type).ok() &&
         *ElementCount(type.shape).size() <= kMaxFolded;
}

std::optional<std::vector<Dim>> FoldSizes(const std::deque<Primitive>& primitives,
                                          const Primitive& primitive) {
  const auto is_known = [&](PrimitiveId id) {
    return primitives[id].is_known() && IsSmall(primitives[id].type);
  };
  if ((primitive.type.dtype != DType::kI64 && primitive.type.dtype != DType::kBool) ||
      !std::ranges::all_of(primitive.inputs, is_known) || !IsSmall(primitive.type))
    return std::nullopt;
  std::vector<Operand> operands;
  for (const PrimitiveId id : primitive.inputs)
    operands.push_back({&primitives[id], KnownElements(primitives[id])});
  Elements elements = Derived(primitive, operands, /*narrowed=*/false);
  if (!std::ranges::all_of(elements, DimAlgebra::IsValid)) return std::nullopt;
  return elements;
}

std::vector<Dim> SizesIn(const std::deque<Primitive>& primitives, PrimitiveId id) {
  // The search goes back no further, so that many shapes along one chain do not each walk it.
  constexpr size_t kMaxVisited = 256;
  std::map<PrimitiveId, Operand> found = {{id, {&primitives[id]}}};
  for (auto next = found.end(); next != found.begin() && found.size() < kMaxVisited;) {
    for (const PrimitiveId input : (--next)->second.primitive->inputs) {
      if (IsSmall(primitives[input].type)) found.insert({input, {&primitives[input]}});
    }
  }
  for (auto& [own, value] : found) {
    const Primitive& primitive = *value.primitive;
    std::vector<Operand> operands;
    for (const PrimitiveId input : primitive.inputs) {
      if (const auto operand = found.find(input); operand != found.end())
        operands.push_back(operand->second);
    }
    value.narrowed =
        primitive.type.dtype == DType::kI32 || std::ranges::any_of(operands, &Operand::narrowed);
    value.elements = primitive.is_known() ? KnownElements(primitive)
                     : operands.size() == primitive.inputs.size()
                         ? Derived(primitive, operands, value.narrowed)
                         : Unknown(primitive.type);
  }
  return found.at(id).elements;
}

}  // namespace stillgraph::internal
