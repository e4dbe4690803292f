#include "stillgraph/engine/ir/scalar_functions.h"

#include <cmath>
#include <numbers>

#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::internal {
namespace {

template <class T>
T Logistic(T x) {
  const T small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

// For very negative x, Gelu magnifies the rounding error of its intermediate values many times, so
// they are long doubles.
double AnyGelu(long double x, bool by_tanh) {
  using Long = long double;
  if (std::isinf(x)) return x > 0 ? x : -0.0;
  if (!by_tanh) return x * std::erfc(-x / std::numbers::sqrt2_v<Long>) / 2;
  return x * Logistic(std::sqrt(8 / std::numbers::pi_v<Long>) * (x + 0.044715L * x * x * x));
}

}  // namespace

namespace scalar_table {

double FlooredRemainder(double x, double y) {
  const double rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(0.0, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

double Sigmoid(double x) { return Logistic(x); }
double Gelu(double x) { return AnyGelu(x, false); }
double GeluTanh(double x) { return AnyGelu(x, true); }

}  // namespace scalar_table

bool ScalarFunction::Accepts(DType dtype) const {
  const Domain domain = IsHalf(dtype)      ? kHalves
                        : IsFloat(dtype)   ? kFloats
                        : IsInteger(dtype) ? kIntegers
                                           : kBools;
  return (domains & domain) != 0;
}

}  // namespace stillgraph::internal
