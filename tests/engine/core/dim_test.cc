#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using internal::DimAlgebra;
using internal::Evaluate;
using internal::IsNonNegative;
using internal::MaxOf;
using internal::MinOf;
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

TEST(Dim, QuotientsHaveOneForm) {
  const Dim n = "n", m = "m";
  EXPECT_EQ((n - 1) / 4 + 1, (n + 3) / 4);
  EXPECT_EQ(0 - n / -4, (n + 3) / 4);
  EXPECT_EQ((n * 2 + m * 4 + 1) / 4, m + n / 2);
  EXPECT_EQ((n + 1) * (m - 2) * n * 6 / ((m - 2) * (n + 1) * 2), n * 3);
  Dim strided = n;
  for (int layer = 0; layer < 20; ++layer) strided = (strided + 2 - 3) / 2 + 1;
  EXPECT_EQ(strided.ToString(), "((n+1048575)/1048576)");
  // Padding to whole windows, as Swin writes it.
  const auto modulo = [](const Dim& x) { return x - x / 7 * 7; };
  EXPECT_EQ(n + modulo(7 - modulo(n)), (n + 6) / 7 * 7);
}

TEST(Dim, ExtremesFoldByTheRangesOfTheirSides) {
  const Dim n = "n", half = (n + 1) / 2;
  EXPECT_EQ(MinOf(2, n + 2), 2);
  EXPECT_EQ(MinOf(half, (half + 6) / 7 * 7), half);
  EXPECT_EQ(MinOf(n - n / 4 * 4, 3), n - n / 4 * 4);
  EXPECT_EQ(MaxOf(MinOf(n, 5), MinOf(n, 3)), MinOf(n, 5));
  EXPECT_EQ(MaxOf(n - 5, INT64_MIN), n - 5);
  EXPECT_EQ(MaxOf(n, INT64_MAX), INT64_MAX);
  EXPECT_EQ(Evaluate(MaxOf(n + 5, INT64_MIN + 1), {{"n", 3}}), 8);
  EXPECT_EQ(Evaluate(MaxOf(n, INT64_MAX - 1), {{"n", 3}}), INT64_MAX - 1);
}

// A Dim, and what it is at each pair of sizes.
struct Tabled {
  static constexpr int kSide = 12;
  Dim dim;
  std::array<int64_t, size_t{kSide} * kSide> values;
};

Tabled Combined(const Tabled& x, const Tabled& y, int op) {
  if (op == 3 && std::ranges::count(y.values, 0) > 0) return x;
  const Dim dims[] = {x.dim + y.dim, x.dim - y.dim,       x.dim * y.dim,
                      x.dim / y.dim, MinOf(x.dim, y.dim), MaxOf(x.dim, y.dim)};
  Tabled result{dims[op]};
  std::ranges::transform(x.values, y.values, result.values.begin(), [&](int64_t i, int64_t j) {
    if (op == 3) return static_cast<int64_t>(std::floor(static_cast<long double>(i) / j));
    return std::array{i + j, i - j, i * j, i, std::min(i, j), std::max(i, j)}[op];
  });
  return result;
}

TEST(Dim, AgreesWithArithmeticOnSeededExpressions) {
  std::vector<Tabled> leaves = {{"a"}, {"b"}, {3}, {-2}, {4}, {1}};
  const int count = std::ssize(leaves[0].values);
  for (int i = 0; i < count; ++i) {
    const internal::Bindings sizes = {{"a", i / Tabled::kSide}, {"b", i % Tabled::kSide}};
    for (Tabled& leaf : leaves) leaf.values[i] = *Evaluate(leaf.dim, sizes);
  }
  Random random(7);
  int proved = 0;
  for (int round = 0; round < 1000; ++round) {
    std::vector<Tabled> pool = leaves;
    pool.push_back(leaves[0]);
    for (int step = 0; step < 6; ++step) {
      // Only leaves multiply, so that nothing overflows. Half the steps are quotients.
      const int op = random() % 2 == 0 ? 3 : static_cast<int>(random() % 6);
      const Tabled& y = pool[random() % (op == 2 ? leaves.size() : pool.size())];
      pool.push_back(Combined(pool.back(), y, op));
    }
    const auto& [dim, values] = pool.back();
    for (int i = 0; i < count; ++i) {
      const internal::Bindings sizes = {{"a", i / Tabled::kSide}, {"b", i % Tabled::kSide}};
      ASSERT_EQ(Evaluate(dim, sizes), values[i]) << dim.ToString();
    }
    ASSERT_EQ(Evaluate(Substitute(dim, {{"a", 7}}), {{"b", 5}}), values[7 * Tabled::kSide + 5]);
    const int64_t least = std::ranges::min(values);
    ASSERT_FALSE(IsNonNegative(dim - least - 1)) << dim.ToString();
    proved += !dim.size() && IsNonNegative(dim - least);
  }
  EXPECT_GT(proved, 100);
}

TEST(Dim, ABroadcastIsTheSizeThatIsNotOne) {
  const Dim a("a"), b("b");
  const std::vector<Dim> sizes = {a, b, 1, 3, a + 1, 2 * b, a * b, MinOf(a, 1), MinOf(a, b), b / 2};
  for (const Dim& x : sizes) {
    for (const Dim& y : sizes) {
      const Dim both = internal::BroadcastOf(x, y), again = internal::BroadcastOf(both, x);
      for (int i = 0; i < 25; ++i) {
        const internal::Bindings at = {{"a", i / 5}, {"b", i % 5}};
        const int64_t m = *Evaluate(x, at), n = *Evaluate(y, at);
        if (m != n && m != 1 && n != 1) continue;
        ASSERT_EQ(Evaluate(both, at), m == 1 ? n : m) << both.ToString();
        ASSERT_EQ(Evaluate(again, at), m == 1 ? n : m) << again.ToString();
      }
    }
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
