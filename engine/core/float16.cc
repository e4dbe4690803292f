#include "stillgraph/engine/core/float16.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace stillgraph {
namespace {

template <int kMantissaBits>
uint16_t RoundToBits(double value) {
  constexpr int kBias = (1 << (14 - kMantissaBits)) - 1;
  constexpr uint64_t kInfinity = 0x7FFF >> kMantissaBits << kMantissaBits;
  const uint64_t bits = std::bit_cast<uint64_t>(value);
  const uint16_t sign = bits >> 48 & 0x8000;
  if (std::isnan(value)) return sign | kInfinity | 1 << (kMantissaBits - 1);

  const int exponent = static_cast<int>(bits >> 52 & 0x7FF) - 1023 + kBias;
  // A subnormal result keeps fewer bits.
  const int dropped = 52 - kMantissaBits + std::max(0, 1 - exponent);
  if (dropped > 53) return sign;
  const uint64_t significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  const uint64_t odd = significand >> dropped & 1;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading bit of `rounded` adds one to the exponent, or two after a carry.
  const uint64_t base = static_cast<uint64_t>(std::max(exponent, 1) - 1) << kMantissaBits;
  return sign | std::min(base + rounded, kInfinity);
}

}  // namespace

Float16::Float16(double value) : bits(RoundToBits<10>(value)) {}

Float16::operator float() const {
  const uint32_t sign = static_cast<uint32_t>(bits & 0x8000) << 16;
  const uint32_t exponent = bits >> 10 & 0x1F;
  const uint32_t mantissa = bits & 0x3FF;
  if (exponent == 0) {
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(mantissa * 0x1p-24F));
  }
  const uint32_t wide_exponent = exponent == 0x1F ? 0xFF : exponent + 127 - 15;
  return std::bit_cast<float>(sign | wide_exponent << 23 | mantissa << 13);
}

BFloat16::BFloat16(double value) : bits(RoundToBits<7>(value)) {}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace stillgraph
