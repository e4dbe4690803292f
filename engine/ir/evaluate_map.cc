#include <cmath>
#include <cstring>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/ir/evaluate.h"

namespace stillgraph::internal {
namespace {

using enum MapFn;

// In 64 unsigned bits nothing is undefined, and the low bits are those of wrapped arithmetic.
template <std::integral T>
T Arithmetic(MapFn fn, T x, T y) {
  constexpr uint64_t kBits = 8 * sizeof(T);
  const auto a = static_cast<uint64_t>(x);
  const auto b = static_cast<uint64_t>(y);
  // clang-format off
  switch (fn) {
    case kAdd:        return a + b;
    case kSubtract:   return a - b;
    case kMultiply:   return a * b;
    case kMinimum:    return Smaller(x, y);
    case kMaximum:    return Larger(x, y);
    case kAbs:        return x < 0 ? 0 - a : a;
    case kPow:        return WrappingPower(a, b << (64 - kBits) >> (64 - kBits));
    case kShiftLeft:  return b < kBits ? a << b : 0;
    case kShiftRight: return b < kBits ? x >> b : x < 0 ? -1 : 0;
    case kAnd:        return a & b;
    case kOr:         return a | b;
    case kXor:        return a ^ b;
    default:          break;
  }
  // clang-format on
  if (y == 0) return x;
  if (std::is_signed_v<T> && y == static_cast<T>(-1)) return 0 - a;
  return x / y - (fn == kFloorDivide && x % y != 0 && (x < 0) != (y < 0));
}

template <std::floating_point T>
T Arithmetic(MapFn fn, T x, T y) {
  // clang-format off
  switch (fn) {
    case kAdd:       return x + y;
    case kSubtract:  return x - y;
    case kMultiply:  return x * y;
    case kDivide:    return x / y;
    case kMinimum:   return Smaller(x, y);
    case kMaximum:   return Larger(x, y);
    case kAbs:       return std::abs(x);
    case kNegate:    return -x;
    case kFloor:     return std::floor(x);
    case kCeil:      return std::ceil(x);
    case kTruncate:  return std::trunc(x);
    case kRoundEven: return std::nearbyint(x);
    case kSqrt:      return std::sqrt(x);
    case kCopySign:  return std::copysign(x, y);
    default:         return static_cast<T>(Lookup(fn)(x, y));
  }
  // clang-format on
}

template <class T>
bool Predicate(MapFn fn, T x, T y) {
  // clang-format off
  switch (fn) {
    case kIsNan:    return std::isnan(x);
    case kIsInf:    return std::isinf(x);
    case kIsFinite: return std::isfinite(x);
    case kEqual:    return x == y;
    case kNotEqual: return x != y;
    case kLess:     return x < y;
    default:        return x <= y;
  }
  // clang-format on
}

template <class T>
void MapElement(MapFn fn, absl::Span<const Tensor> operands, const Tensor& result, int64_t i) {
  if (fn == kSelect) {
    const bool condition = ElementAt<bool>(operands[0], i);
    result.mutable_data<T>()[i] = ElementAt<T>(operands[condition ? 1 : 2], i);
    return;
  }
  const T x = ElementAt<T>(operands.front(), i);
  const T y = ElementAt<T>(operands.back(), i);
  if (fn == kCast) {
    VisitDType(result.dtype(), [&]<class To>() { result.mutable_data<To>()[i] = Convert<To>(x); });
  } else if (fn == kBitCast) {
    std::memcpy(static_cast<T*>(result.mutable_data()) + i, &x, sizeof(T));
  } else if constexpr (Half<T>) {
    result.mutable_data<bool>()[i] = Predicate(fn, Convert<float>(x), Convert<float>(y));
  } else if (IsPredicate(fn)) {
    result.mutable_data<bool>()[i] = Predicate(fn, x, y);
  } else {
    using Number = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
    result.mutable_data<T>()[i] = Arithmetic<Number>(fn, x, y);
  }
}

}  // namespace

uint64_t WrappingPower(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) power *= (exponent & 1) != 0 ? base : 1;
  return power;
}

void EvaluateMap(MapFn fn, absl::Span<const Tensor> operands, const Tensor& result) {
  VisitDType(operands.back().dtype(), [&]<class T>() {
    for (int64_t i = 0; i < result.element_count(); ++i) MapElement<T>(fn, operands, result, i);
  });
}

}  // namespace stillgraph::internal
