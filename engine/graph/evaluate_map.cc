#include <cmath>

#include "stillgraph/engine/core/element.h"
#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/graph/evaluate.h"

namespace stillgraph::internal {
namespace {

// In 64 unsigned bits nothing is undefined, and the low bits are those of wrapped arithmetic.
template <Integer T>
T Arithmetic(MapFn fn, T x, T y) {
  const auto a = static_cast<uint64_t>(x);
  const auto b = static_cast<uint64_t>(y);
  switch (fn) {
    case MapFn::kAdd:
      return a + b;
    case MapFn::kSubtract:
      return a - b;
    case MapFn::kMultiply:
      return a * b;
    case MapFn::kAbs:
      return x < 0 ? 0 - a : a;
    case MapFn::kMinimum:
      return Smaller(x, y);
    case MapFn::kMaximum:
      return Larger(x, y);
    default:
      if (y == 0) return x;
      if (std::is_signed_v<T> && y == static_cast<T>(-1)) return 0 - a;
      return x / y - (fn == MapFn::kFloorDivide && x % y != 0 && (x < 0) != (y < 0));
  }
}

template <std::floating_point T>
T Arithmetic(MapFn fn, T x, T y) {
  switch (fn) {
    case MapFn::kAdd:
      return x + y;
    case MapFn::kSubtract:
      return x - y;
    case MapFn::kMultiply:
      return x * y;
    case MapFn::kAbs:
      return std::abs(x);
    case MapFn::kMinimum:
      return Smaller(x, y);
    case MapFn::kMaximum:
      return Larger(x, y);
    case MapFn::kFloor:
      return std::floor(x);
    case MapFn::kTruncate:
      return std::trunc(x);
    case MapFn::kRoundEven:
      return std::nearbyint(x);
    default:
      return x / y;
  }
}

template <class T>
bool Predicate(MapFn fn, T x, T y) {
  switch (fn) {
    case MapFn::kIsNan:
      return std::isnan(x);
    case MapFn::kIsInf:
      return std::isinf(x);
    case MapFn::kIsFinite:
      return std::isfinite(x);
    case MapFn::kEqual:
      return x == y;
    case MapFn::kNotEqual:
      return x != y;
    case MapFn::kLess:
      return x < y;
    case MapFn::kLessEqual:
      return x <= y;
    case MapFn::kAnd:
      return x != 0 && y != 0;
    default:
      return x != 0 || y != 0;
  }
}

template <class T>
void MapElement(MapFn fn, absl::Span<const Tensor> operands, const Tensor& result, int64_t i) {
  if (fn == MapFn::kSelect) {
    const bool condition = ElementAt<bool>(operands[0], i);
    result.mutable_data<T>()[i] = ElementAt<T>(operands[condition ? 1 : 2], i);
    return;
  }
  const T x = ElementAt<T>(operands.front(), i);
  const T y = ElementAt<T>(operands.back(), i);
  if (fn == MapFn::kCast) {
    VisitDType(result.dtype(), [&]<class To>() { result.mutable_data<To>()[i] = Convert<To>(x); });
  } else if constexpr (Half<T>) {
    result.mutable_data<bool>()[i] = Predicate(fn, Convert<float>(x), Convert<float>(y));
  } else if (result.dtype() == DType::kBool) {
    result.mutable_data<bool>()[i] = Predicate(fn, x, y);
  } else if constexpr (!std::is_same_v<T, bool>) {
    result.mutable_data<T>()[i] = Arithmetic(fn, x, y);
  }
}

}  // namespace

void EvaluateMap(MapFn fn, absl::Span<const Tensor> operands, const Tensor& result) {
  VisitDType(operands.back().dtype(), [&]<class T>() {
    for (int64_t i = 0; i < result.element_count(); ++i) MapElement<T>(fn, operands, result, i);
  });
}

}  // namespace stillgraph::internal
