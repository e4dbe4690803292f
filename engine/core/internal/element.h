// Single elements: from a DType to its C++ type, and conversion between those types.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "stillgraph/engine/core/dtype.h"

namespace stillgraph::internal {

inline constexpr DType kAllDTypes[] = {
    DType::kBool, DType::kI8,  DType::kI16, DType::kI32,  DType::kI64, DType::kU8,  DType::kU16,
    DType::kU32,  DType::kU64, DType::kF16, DType::kBF16, DType::kF32, DType::kF64,
};

constexpr bool IsValid(DType dtype) { return dtype <= DType::kF64; }
constexpr bool IsHalf(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

// The dtype in which sums and products are accumulated.
constexpr DType TotalDType(DType dtype) {
  return IsFloat(dtype) ? DType::kF64 : IsUnsigned(dtype) ? DType::kU64 : DType::kI64;
}

template <class T>
concept Half = IsHalf(DTypeOf<T>());
template <class T>
concept Integer = IsInteger(DTypeOf<T>());
template <class T>
concept Float = IsFloat(DTypeOf<T>());

// Holds a TotalDType. Integers are totalled as u64, in which wrapping is defined.
template <class T>
using Total = std::conditional_t<Float<T>, double, uint64_t>;

// Calls `[]<class T>() { ... }` with the element type of `dtype`.
template <class Visitor>
decltype(auto) VisitDType(DType dtype, Visitor&& visit) {
  // clang-format off
  switch (dtype) {
    case DType::kBool: return visit.template operator()<bool>();
    case DType::kI8:   return visit.template operator()<int8_t>();
    case DType::kI16:  return visit.template operator()<int16_t>();
    case DType::kI32:  return visit.template operator()<int32_t>();
    case DType::kI64:  return visit.template operator()<int64_t>();
    case DType::kU8:   return visit.template operator()<uint8_t>();
    case DType::kU16:  return visit.template operator()<uint16_t>();
    case DType::kU32:  return visit.template operator()<uint32_t>();
    case DType::kU64:  return visit.template operator()<uint64_t>();
    case DType::kF16:  return visit.template operator()<Float16>();
    case DType::kBF16: return visit.template operator()<BFloat16>();
    case DType::kF32:  return visit.template operator()<float>();
    default:           return visit.template operator()<double>();
  }
  // clang-format on
}

// Calls the visitor with the unsigned type of `bytes` bytes, for code that only moves elements.
template <class Visitor>
decltype(auto) VisitWidth(int bytes, Visitor&& visit) {
  if (bytes == 1) return visit.template operator()<uint8_t>();
  if (bytes == 2) return visit.template operator()<uint16_t>();
  if (bytes == 4) return visit.template operator()<uint32_t>();
  return visit.template operator()<uint64_t>();
}

// A double that rounds to a 16-bit float as `value` itself would. Bits that a double cannot hold
// collapse into one low bit, which keeps a near tie from becoming a tie.
template <Integer T>
double RoundToOdd(T value) {
  uint64_t magnitude = value < 0 ? 0 - static_cast<uint64_t>(value) : value;
  if (magnitude >> 53 != 0 && (magnitude & 0x7FF) != 0) magnitude = (magnitude & ~0x7FFULL) | 0x800;
  return value < 0 ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

// The meaning of a cast. Integers wrap. Floats become integers by truncating and saturating, with
// NaN as 0. Anything becomes a float by rounding once, to nearest even.
template <class To, class From>
To Convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (Half<From>) {
    return Convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (Half<To> && Integer<From>) {
    return To(RoundToOdd(value));
  } else if constexpr (Integer<To> && Float<From>) {
    using Limits = std::numeric_limits<To>;
    constexpr To kHalfRange = Limits::max() / 2 + 1;
    constexpr From kAboveMax = static_cast<From>(kHalfRange) * 2;
    // Selections, not branches, so that loops over this function vectorise.
    const From low = value < static_cast<From>(Limits::min()) ? Limits::min() : value;
    const To truncated = static_cast<To>(low < kAboveMax ? low : 0);
    return value >= kAboveMax ? Limits::max() : truncated;
  } else {
    return static_cast<To>(value);
  }
}

// The ends of a type's range; for floats, the infinities.
template <class T>
T Lowest() {
  return Convert<T>(std::is_same_v<T, bool> ? 0 : -std::numeric_limits<double>::infinity());
}
template <class T>
T Highest() {
  return Convert<T>(std::numeric_limits<double>::infinity());
}

// Minimum and maximum that propagate NaN and order -0 below +0.
template <class T>
T Smaller(T x, T y) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(x) || (x == y && std::signbit(x))) return x;
  }
  return x < y ? x : y;
}
template <class T>
T Larger(T x, T y) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(x) || (x == y && !std::signbit(x))) return x;
  }
  return x > y ? x : y;
}

// The order of sorting and searching: NaN is largest, and the zeros tie.
template <class T>
bool SortsBefore(T x, T y) {
  return x < y || (std::isnan(y) && !std::isnan(x));
}

// Whether `x` replaces the extreme so far. It does not on a tie, nor once that is NaN.
template <class T>
bool BeatsMinimum(T x, T best) {
  return x < best || (std::isnan(x) && !std::isnan(best));
}
template <class T>
bool BeatsMaximum(T x, T best) {
  return x > best || (std::isnan(x) && !std::isnan(best));
}

}  // namespace stillgraph::internal
