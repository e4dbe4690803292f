#include <limits>

#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using internal::DimAlgebra;
using internal::Evaluate;
using internal::Substitute;

TEST(Dim, EqualExpressionsHaveOneForm) {
  const Dim n = "n", m = "m";
  EXPECT_EQ(n * 2, n + n);
  EXPECT_EQ((n + m) * (n - m), n * n - m * m);
  EXPECT_EQ((n + 3 - n).size(), 3);
  EXPECT_EQ(n * m * 6 / (m * 3), n * 2);
  EXPECT_NE(n / 2 * 2, n);
  EXPECT_NE(Dim("m*n"), m * n);
  EXPECT_EQ((n * 1 + 0).symbol(), "n");
  EXPECT_EQ((n * 2).symbol(), std::nullopt);
}

static_assert(!std::is_convertible_v<char, Dim>);

TEST(Dim, Prints) {
  EXPECT_EQ((Dim("rows") * 3 - 1).ToString(), "3*rows-1");
  EXPECT_EQ(((Dim("n") + 1) / 2).ToString(), "((n+1)/2)");
}

TEST(Dim, AgreesWithArithmeticOnSeededExpressions) {
  Random random(7);
  const internal::Bindings bindings = {{"a", 7}, {"b", 12}};
  for (int round = 0; round < 500; ++round) {
    std::vector<std::pair<Dim, int64_t>> pool = {{"a", 7}, {"b", 12}, {3, 3}, {-2, -2}};
    for (int step = 0; step < 4; ++step) {
      const auto [x, i] = pool[random() % pool.size()];
      const auto [y, j] = pool[random() % pool.size()];
      const uint64_t op = random() % (j == 0 ? 3 : 4);
      if (op == 0) pool.emplace_back(x + y, i + j);
      if (op == 1) pool.emplace_back(x - y, i - j);
      if (op == 2) pool.emplace_back(x * y, i * j);
      if (op == 3) pool.emplace_back(x / y, std::floor(static_cast<long double>(i) / j));
    }
    const auto& [dim, expected] = pool.back();
    ASSERT_EQ(Evaluate(dim, bindings), expected) << dim.ToString();
    ASSERT_EQ(Evaluate(Substitute(dim, {{"a", 7}}), {{"b", 12}}), expected) << dim.ToString();
  }
}

TEST(Dim, OverflowAndRunawayGrowthAreInvalid) {
  const Dim largest = std::numeric_limits<int64_t>::max();
  EXPECT_FALSE(DimAlgebra::IsValid(largest + 1));
  EXPECT_FALSE(DimAlgebra::IsValid(largest * 2 * 0));
  EXPECT_FALSE(DimAlgebra::IsValid(Dim("n") / 0));
  EXPECT_FALSE(DimAlgebra::IsValid((largest * -1 - 1) / -1));
  EXPECT_EQ(Evaluate(Dim("n") * "n", {{"n", int64_t{1} << 32}}), std::nullopt);
  Dim power = Dim("n") + "m", nested = "n";
  for (int i = 0; i < 100; ++i) {
    power = power * power;
    nested = (nested + 1) / (nested + 2);
  }
  EXPECT_FALSE(DimAlgebra::IsValid(power));
  EXPECT_FALSE(DimAlgebra::IsValid(nested));
}

}  // namespace
}  // namespace stillgraph::test
