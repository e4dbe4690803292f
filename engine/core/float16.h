// The two 16-bit floats. They only store numbers: convert to float to compute.
#pragma once

#include <cstdint>

namespace stillgraph {

// IEEE binary16: 5 bits of exponent and 10 of mantissa.
struct Float16 {
  Float16() = default;
  // Rounds once, to nearest even.
  explicit Float16(double value);
  explicit operator float() const;

  uint16_t bits;
};

// The upper half of a float: 8 bits of exponent and 7 of mantissa.
struct BFloat16 {
  BFloat16() = default;
  // Rounds once, to nearest even.
  explicit BFloat16(double value);
  explicit operator float() const;

  uint16_t bits;
};

}  // namespace stillgraph
