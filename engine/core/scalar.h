// A number with no dtype of its own, such as the 255 in `x / 255`.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>

#include "stillgraph/engine/core/dtype.h"

namespace stillgraph {

// In an op, a Scalar takes the dtype of the tensor that it meets; docs/numerics.md has the rules.
class Scalar {
 public:
  // An integer is held as a uint64_t only if an int64_t cannot hold it.
  using Variant = std::variant<bool, int64_t, uint64_t, double>;

  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) {
    if constexpr (std::same_as<T, bool>) {
      value_ = value;
    } else if constexpr (std::floating_point<T>) {
      value_ = static_cast<double>(value);
    } else if (std::in_range<int64_t>(+value)) {
      value_ = static_cast<int64_t>(value);
    } else {
      value_ = static_cast<uint64_t>(value);
    }
  }

  const Variant& value() const { return value_; }

  // What it is when it meets no tensor: bool, i64, u64 or f64.
  DType dtype() const;

  // Text that reads back exactly: "true", "-3", "0.1", "2.0", "nan".
  std::string ToString() const;

 private:
  Variant value_;
};

}  // namespace stillgraph
