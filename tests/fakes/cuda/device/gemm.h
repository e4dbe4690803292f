// C = alpha op(A) op(B) + beta C, for one set of column-major matrices.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "stillgraph/tests/fakes/cuda/device/half.h"

namespace stillgraph::test::cuda {

struct MatrixLayout {
  bool transposed;
  int64_t leading;

  int64_t Index(int64_t row, int64_t column) const {
    return transposed ? column + row * leading : row + column * leading;
  }
};

struct Gemm {
  int64_t m, n, k;
  MatrixLayout a, b, c;
  double alpha, beta;
  bool tf32;
  // Whether a sum is split, with its first part rounded to C's type, as cuBLAS may by default.
  bool narrow_sums;
};

// To ten bits of mantissa, with ties away from zero.
inline float RoundToTf32(float value) {
  if (!std::isfinite(value)) return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1FFFU);
}

// A 16-bit float in memory, which converts as a built-in one would.
template <uint16_t (*kRound)(float), float (*kWiden)(uint16_t)>
struct Narrow {
  Narrow(float value) : bits(kRound(value)) {}     // NOLINT(google-explicit-constructor)
  operator float() const { return kWiden(bits); }  // NOLINT(google-explicit-constructor)

  uint16_t bits;
};
using Half = Narrow<ToHalf, FromHalf>;
using Brain = Narrow<ToBrain, FromBrain>;

template <class T, class Result>
void Multiply(const Gemm& gemm, const T* a, const T* b, Result* c) {
  using Sum = std::conditional_t<sizeof(T) == 8 || std::is_integral_v<T>, double, float>;
  const auto input = [&](Sum value) -> Sum { return gemm.tf32 ? RoundToTf32(value) : value; };
  const int64_t m = gemm.m, k = gemm.alpha == 0 ? 0 : gemm.k;
  std::vector<Sum> packed(m * k), sums;
  for (int64_t p = 0; p < k; ++p) {
    for (int64_t i = 0; i < m; ++i) packed[p * m + i] = input(a[gemm.a.Index(i, p)]);
  }
  const Sum alpha = gemm.alpha, beta = gemm.beta;
  for (int64_t j = 0; j < gemm.n; ++j) {
    sums.assign(m, 0);
    for (int64_t p = 0; p < k; ++p) {
      if (gemm.narrow_sums && p == k / 2) {
        for (Sum& sum : sums) sum = static_cast<Result>(sum);
      }
      const Sum factor = input(b[gemm.b.Index(p, j)]);
      for (int64_t i = 0; i < m; ++i) sums[i] += packed[p * m + i] * factor;
    }
    Result* column = c + gemm.c.Index(0, j);
    for (int64_t i = 0; i < m; ++i) {
      Sum value = beta == 0 ? alpha * sums[i] : alpha * sums[i] + beta * column[i];
      // The manual leaves overflow open. The engine needs it to wrap, so here it does not.
      if constexpr (std::is_integral_v<T>) value = std::clamp<Sum>(value, INT32_MIN, INT32_MAX);
      column[i] = value;
    }
  }
}

}  // namespace stillgraph::test::cuda
