// The element types of tensors, and the C++ types that hold them.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "stillgraph/engine/core/float16.h"

namespace stillgraph {

enum class DType : uint8_t {
  kBool,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
};

// "bool", "i8", ... "bf16", "f32", "f64".
std::string_view DTypeName(DType dtype);

// The size of one element. A bool is one byte that holds 0 or 1.
int ByteSize(DType dtype);

constexpr bool IsSigned(DType dtype) { return dtype >= DType::kI8 && dtype <= DType::kI64; }
constexpr bool IsUnsigned(DType dtype) { return dtype >= DType::kU8 && dtype <= DType::kU64; }
constexpr bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }
constexpr bool IsFloat(DType dtype) { return dtype >= DType::kF16 && dtype <= DType::kF64; }

// DTypeOf<float>() is DType::kF32.
template <class T>
constexpr DType DTypeOf() {
  using enum DType;
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, bool>) {
    return kBool;
  } else if constexpr (std::is_integral_v<U> && std::is_signed_v<U>) {
    return sizeof(U) == 1 ? kI8 : sizeof(U) == 2 ? kI16 : sizeof(U) == 4 ? kI32 : kI64;
  } else if constexpr (std::is_integral_v<U>) {
    return sizeof(U) == 1 ? kU8 : sizeof(U) == 2 ? kU16 : sizeof(U) == 4 ? kU32 : kU64;
  } else if constexpr (std::is_same_v<U, Float16>) {
    return kF16;
  } else if constexpr (std::is_same_v<U, BFloat16>) {
    return kBF16;
  } else if constexpr (std::is_same_v<U, float>) {
    return kF32;
  } else {
    static_assert(std::is_same_v<U, double>, "not the element type of any tensor");
    return kF64;
  }
}

template <class Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(DTypeName(dtype));
}

std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace stillgraph
