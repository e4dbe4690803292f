#include "stillgraph/tests/fakes/ascend/kernels/numbers.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>

namespace stillgraph::test::ascend {
namespace {

// A 16-bit float with this many fraction bits.
template <int kFraction>
struct Half {
  static constexpr int kBias = (1 << (14 - kFraction)) - 1;
  static constexpr int kInfinity = 0x7FFF >> kFraction << kFraction;
  static constexpr int kDropped = 52 - kFraction;

  static double PowerOfTwo(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }

  static double Widen(uint16_t bits) {
    const int magnitude = bits & 0x7FFF;
    double value = magnitude == kInfinity ? INFINITY : NAN;
    if (magnitude < (1 << kFraction)) {
      value = magnitude * PowerOfTwo(1 - kBias - kFraction);
    } else if (magnitude < kInfinity) {
      value =
          std::bit_cast<double>((magnitude + (uint64_t{1023 - kBias} << kFraction)) << kDropped);
    }
    return std::bit_cast<double>(std::bit_cast<uint64_t>(value) | uint64_t{bits} >> 15 << 63);
  }

  static uint16_t Narrow(double value) {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    const double magnitude = std::fabs(value);
    if (std::isnan(value)) return sign | kInfinity | 1 << (kFraction - 1);
    if (magnitude < PowerOfTwo(1 - kBias)) {
      // Adding 2^52 leaves the nearest integer in the low bits.
      const double steps = magnitude * PowerOfTwo(kBias - 1 + kFraction) + 0x1p52;
      return sign | (std::bit_cast<uint64_t>(steps) & 0xFFFF);
    }
    const uint64_t bits = std::bit_cast<uint64_t>(magnitude);
    const uint64_t rounded =
        (bits + (uint64_t{1} << (kDropped - 1)) - 1 + (bits >> kDropped & 1)) >> kDropped;
    return sign | std::min<uint64_t>(rounded - (uint64_t{1023 - kBias} << kFraction), kInfinity);
  }
};

using F16 = Half<10>;
using Bf16 = Half<7>;

template <class From, class To, class Function>
void Map(const void* source, int64_t count, void* result, Function function) {
  for (int64_t i = 0; i < count; ++i) {
    From from;
    std::memcpy(&from, static_cast<const char*>(source) + i * sizeof(From), sizeof(From));
    const To to = function(from);
    std::memcpy(static_cast<char*>(result) + i * sizeof(To), &to, sizeof(To));
  }
}

template <class From, class To>
void Convert(const void* source, int64_t count, void* result) {
  Map<From, To>(source, count, result, [](From from) { return static_cast<To>(from); });
}

double RoundToOdd(uint64_t value) {
  const int excess = std::max<int>(std::bit_width(value) - 53, 0);
  const uint64_t kept = value >> excess << excess;
  return static_cast<double>(kept == value ? value : kept | uint64_t{1} << excess);
}

double SignedRoundToOdd(int64_t value) {
  return value < 0 ? -RoundToOdd(-static_cast<uint64_t>(value)) : RoundToOdd(value);
}

double Saturate(aclDataType dtype, double value) {
  const double largest = dtype == ACL_FLOAT16 ? 65504 : dtype == ACL_DOUBLE ? DBL_MAX : FLT_MAX;
  return std::isnan(value) ? 0 : std::clamp(value, -largest, largest);
}

}  // namespace

void Decode(aclDataType dtype, const char* packed, int64_t count, int64_t* numbers) {
  switch (dtype) {
    case ACL_BOOL:
      return Map<uint8_t, int64_t>(packed, count, numbers, [](uint8_t byte) { return byte != 0; });
    case ACL_INT8:
      return Convert<int8_t, int64_t>(packed, count, numbers);
    case ACL_UINT8:
      return Convert<uint8_t, int64_t>(packed, count, numbers);
    case ACL_INT16:
      return Convert<int16_t, int64_t>(packed, count, numbers);
    case ACL_UINT16:
      return Convert<uint16_t, int64_t>(packed, count, numbers);
    case ACL_INT32:
      return Convert<int32_t, int64_t>(packed, count, numbers);
    case ACL_UINT32:
      return Convert<uint32_t, int64_t>(packed, count, numbers);
    default:
      return Convert<int64_t, int64_t>(packed, count, numbers);
  }
}

void Decode(aclDataType dtype, const char* packed, int64_t count, double* numbers) {
  switch (dtype) {
    case ACL_FLOAT:
      return Convert<float, double>(packed, count, numbers);
    case ACL_DOUBLE:
      return Convert<double, double>(packed, count, numbers);
    case ACL_FLOAT16:
      return Map<uint16_t, double>(packed, count, numbers, F16::Widen);
    case ACL_BF16:
      return Map<uint16_t, double>(packed, count, numbers, Bf16::Widen);
    case ACL_INT64:
      return Map<int64_t, double>(packed, count, numbers, SignedRoundToOdd);
    case ACL_UINT64:
      return Map<uint64_t, double>(packed, count, numbers, RoundToOdd);
    default:
      int64_t integers[kBatch];
      for (int64_t at = 0; at < count; at += kBatch) {
        const int64_t batch = std::min(kBatch, count - at);
        Decode(dtype, packed + at * Facts(dtype).size, batch, integers);
        std::copy_n(integers, batch, numbers + at);
      }
  }
}

void Encode(aclDataType dtype, const double* numbers, int64_t count, char* packed, bool saturate) {
  if (saturate) {
    for (int64_t i = 0; i < count; ++i) {
      const double finite = Saturate(dtype, numbers[i]);
      Encode(dtype, &finite, 1, packed + i * Facts(dtype).size, false);
    }
    return;
  }
  switch (dtype) {
    case ACL_FLOAT:
      return Convert<double, float>(numbers, count, packed);
    case ACL_FLOAT16:
      return Map<double, uint16_t>(numbers, count, packed, F16::Narrow);
    case ACL_BF16:
      return Map<double, uint16_t>(numbers, count, packed, Bf16::Narrow);
    default:
      return Convert<double, double>(numbers, count, packed);
  }
}

void Encode(aclDataType dtype, const int64_t* numbers, int64_t count, char* packed, bool saturate) {
  if (dtype == ACL_BOOL) return Convert<int64_t, bool>(numbers, count, packed);
  if (dtype == ACL_DOUBLE) return Convert<int64_t, double>(numbers, count, packed);
  if (IsFloat(dtype)) {
    for (int64_t i = 0; i < count; ++i) {
      const double value = SignedRoundToOdd(numbers[i]);
      Encode(dtype, &value, 1, packed + i * Facts(dtype).size, saturate);
    }
    return;
  }
  switch (Facts(dtype).size) {
    case 1:
      return Convert<int64_t, uint8_t>(numbers, count, packed);
    case 2:
      return Convert<int64_t, uint16_t>(numbers, count, packed);
    case 4:
      return Convert<int64_t, uint32_t>(numbers, count, packed);
    default:
      return Convert<int64_t, int64_t>(numbers, count, packed);
  }
}

double RoundTo(aclDataType dtype, double value, bool saturate) {
  if (saturate) value = Saturate(dtype, value);
  switch (dtype) {
    case ACL_FLOAT:
      return static_cast<float>(value);
    case ACL_FLOAT16:
      return F16::Widen(F16::Narrow(value));
    case ACL_BF16:
      return Bf16::Widen(Bf16::Narrow(value));
    default:
      return value;
  }
}

}  // namespace stillgraph::test::ascend
