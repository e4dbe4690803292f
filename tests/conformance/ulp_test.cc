// Measures the error of each transcendental function against the C library's long double one, and
// holds it to the bound that docs/numerics.md states. STILLGRAPH_ULP_SAMPLES sets the effort.
#include <bit>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <numbers>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

using Long = long double;

struct Function {
  std::string name;
  Op op;
  Long (*truth)(Long x, Long y);
};

#define TRUTH(...) \
  []([[maybe_unused]] Long x, [[maybe_unused]] Long y) -> Long { return __VA_ARGS__; }
#define UNARY(Name, name) {#Name, OP(Name(x[0])), TRUTH(std::name(x))}
#define BINARY(Name, name) {#Name, OP(Name(x[0], x[1])), TRUTH(std::name(x, y))}

std::vector<Function> Functions() {
  constexpr Long kTwiceRootOf2OverPi =
      2 * std::numbers::sqrt2_v<Long> * std::numbers::inv_sqrtpi_v<Long>;
  // clang-format off
  return {
    UNARY(Exp, exp), UNARY(Expm1, expm1), UNARY(Log, log), UNARY(Log1p, log1p), UNARY(Log2, log2), UNARY(Log10, log10),
    UNARY(Sin, sin), UNARY(Cos, cos), UNARY(Tan, tan), UNARY(Asin, asin), UNARY(Acos, acos), UNARY(Atan, atan),
    UNARY(Sinh, sinh), UNARY(Cosh, cosh), UNARY(Tanh, tanh), UNARY(Asinh, asinh), UNARY(Acosh, acosh), UNARY(Atanh, atanh),
    UNARY(Erf, erf), BINARY(Pow, pow), BINARY(Atan2, atan2), BINARY(Hypot, hypot),
    {"Sigmoid", OP(Sigmoid(x[0])), TRUTH(1 / (1 + std::exp(-x)))},
    {"Gelu", OP(Gelu(x[0])), TRUTH(x == -INFINITY ? -0.0L : x / 2 * std::erfc(-x / std::sqrt(2.0L)))},
    {"Gelu with tanh", OP(Gelu(x[0], {.tanh = true})),
     TRUTH(x == -INFINITY ? -0.0L : x / (1 + std::exp(-kTwiceRootOf2OverPi * (x + 0.044715L * x * x * x))))},
  };
  // clang-format on
}

// From the row "| Exp | f32 bound | measured | f64 bound | measured | and on accelerators |".
double StatedBound(const std::string& name, bool for_doubles, bool on_accelerator) {
  std::ifstream page("docs/numerics.md");
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("| " + name + " |")) continue;
    const std::vector<std::string> cells = absl::StrSplit(line, '|');
    return std::stod(cells.at(!for_doubles ? 2 : on_accelerator ? 6 : 4));
  }
  return 0;
}

// Special values; then in turn any bits at all, and numbers of each size at which functions bend.
template <class T>
Tensor Samples(int64_t count, bool second) {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> special = {0,
                                  -0.0,
                                  1,
                                  -1,
                                  2,
                                  -3,
                                  0.5,
                                  Limits::infinity(),
                                  -Limits::infinity(),
                                  Limits::quiet_NaN(),
                                  Limits::max(),
                                  Limits::lowest(),
                                  Limits::min(),
                                  Limits::denorm_min(),
                                  -Limits::denorm_min()};
  std::vector<T> values;
  for (const T x : special) {
    for (const T y : special) values.push_back(second ? y : x);
  }
  // Highway's Expm1 and Acosh are at their worst here.
  values.insert(values.end(),
                {static_cast<T>(0.3703624003830349), static_cast<T>(1.0004817348629305)});
  Random random(second);
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr T kReaches[] = {1, 2, 6, 16, 110, sizeof(T) == 4 ? 40000 : 750};
  while (values.size() < count) {
    values.push_back(std::bit_cast<T>(static_cast<Bits>(random())));
    const double reach = kReaches[random() % std::size(kReaches)];
    values.push_back(std::uniform_real_distribution(-reach, reach)(random));
  }
  return Must(Tensor::Of<T>({std::ssize(values)}, values));
}

// Infinite for a wrong special value or a wrong sign of zero.
template <class T>
double UlpError(T actual, Long truth) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(truth) || std::isnan(actual))
    return std::isnan(truth) && std::isnan(actual) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(truth)) return INFINITY;
  if (std::isinf(truth) || truth == 0) return actual == truth ? 0 : INFINITY;
  // An infinity stands for the first power of two beyond the range.
  const Long beyond = std::ldexp(1.0L, Limits::max_exponent);
  const Long wanted = std::min(std::abs(truth), beyond),
             got = std::min<Long>(std::abs(actual), beyond);
  const int exponent =
      std::clamp(std::ilogb(wanted), Limits::min_exponent - 1, Limits::max_exponent - 1);
  return std::ldexp(std::abs(got - wanted), Limits::digits - 1 - exponent);
}

class Ulp : public OnIeeeDevice {
 protected:
  Tensor Run(const Op& op, const std::vector<double>& x, const std::vector<double>& y) {
    const std::vector<Tensor> inputs = {Must(Tensor::Of<double>({std::ssize(x)}, x)),
                                        Must(Tensor::Of<double>({std::ssize(y)}, y))};
    return Must(RunCase(Must(BuildCase(op, inputs, Inputs::kStatic)), inputs, device_))[0];
  }

  template <class T>
  void Measure() {
    const char* const asked = std::getenv("STILLGRAPH_ULP_SAMPLES");
    const int64_t count = asked ? std::stoll(asked) : 40000;
    const std::vector<Tensor> inputs = {Samples<T>(count, false), Samples<T>(count, true)};
    const T *x = inputs[0].data<T>(), *y = inputs[1].data<T>();
    for (const Function& function : Functions()) {
      const Tensor result =
          Must(RunCase(Must(BuildCase(function.op, inputs, Inputs::kStatic)), inputs, device_))[0];
      std::pair<double, int64_t> worst;
      for (int64_t i = 0; i < result.element_count(); ++i) {
        worst = std::max(worst, {UlpError(result.data<T>()[i], function.truth(x[i], y[i])), i});
      }
      const auto [error, at] = worst;
      EXPECT_LE(error, StatedBound(function.name, sizeof(T) == 8, is_accelerator()))
          << absl::StrFormat("%s(%a, %a) is %a", function.name, x[at], y[at], result.data<T>()[at]);
      std::cout << absl::StrFormat("%v %s: %.2f ULP\n", DTypeOf<T>(), function.name, error);
    }
  }
};

TEST_P(Ulp, F32) { Measure<float>(); }
TEST_P(Ulp, F64) { Measure<double>(); }

// Random samples seldom have a base near 1 with a large exponent, which magnifies the logarithm's
// error most, or a negative base with a whole exponent.
TEST_P(Ulp, PowersWithLargeOrWholeExponents) {
  Random random(3);
  std::vector<double> x(6000), y(x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = std::uniform_real_distribution(0.5, 2.0)(random);
    y[i] = std::uniform_real_distribution(-700.0, 700.0)(random) / std::log(x[i]);
    if (i % 2 == 1) x[i] = -x[i], y[i] = std::round(y[i]);
  }
  const Tensor powers = Run(OP(Pow(x[0], x[1])), x, y);
  double worst = 0;
  for (size_t i = 0; i < x.size(); ++i)
    worst = std::max(worst, UlpError(powers.data<double>()[i], std::pow(Long{x[i]}, Long{y[i]})));
  EXPECT_LE(worst, StatedBound("Pow", /*for_doubles=*/true, is_accelerator()));
  std::cout << absl::StrFormat("f64 Pow: %.2f ULP\n", worst);
}

TEST_P(Ulp, WholePowersAndTheirLogarithmsAreExact) {
  if (is_accelerator()) GTEST_SKIP() << "the vendors' functions do not promise this";
  std::vector<double> bases, exponents, powers;
  for (int base = -40; base <= 40; ++base) {
    int64_t power = 1;
    for (int exponent = 0; exponent < 53 && std::abs(power) < int64_t{1} << 53; ++exponent) {
      bases.push_back(base);
      exponents.push_back(exponent);
      powers.push_back(static_cast<double>(power));
      power *= base;
    }
  }
  const Tensor results = Run(OP(Pow(x[0], x[1])), bases, exponents);
  const Tensor logarithms = Run(OP(Where(x[0] == 2, Log2(x[1]), Log10(x[1]))), bases, powers);
  for (size_t i = 0; i < bases.size(); ++i) {
    EXPECT_EQ(results.data<double>()[i], powers[i]) << bases[i] << "^" << exponents[i];
    if (bases[i] == 2 || bases[i] == 10) EXPECT_EQ(logarithms.data<double>()[i], exponents[i]);
  }
}

TEST_P(Ulp, AFunctionGivesTheSameBitsAloneAndInAChain) {
  const std::vector<Tensor> inputs = {Samples<float>(5000, false)};
  const auto run = [&](const Op& op) {
    return Must(RunCase(Must(BuildCase(op, inputs, Inputs::kStatic)), inputs, device_));
  };
  for (const auto function : {Exp, Sigmoid, Tanh}) {
    EXPECT_TRUE(AllSame(run(OP(function(x[0] * 1) * 1)), run(OP(function(x[0])))));
  }
}

INSTANTIATE_TEST_SUITE_P(, Ulp, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
