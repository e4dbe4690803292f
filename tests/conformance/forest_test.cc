// TreeEnsemble, against a plain walk down each tree.
#include <cmath>
#include <numeric>
#include <set>

#include "stillgraph/tests/conformance/network_paths.h"

namespace stillgraph::test {
namespace {

using enum DType;

struct Tables {
  Op AsOp() const {
    const int64_t count = std::ssize(thresholds);
    const Forest forest{Tensor::Of<int32_t>({std::ssize(roots)}, roots),
                        Tensor::Of<int32_t>({count, 4}, splits),
                        Tensor::Of<double>({count}, thresholds),
                        Tensor::Of<double>({std::ssize(values) / width, width}, values),
                        Tensor::Of<double>({std::ssize(categories) / 2, 2}, categories),
                        Tensor::Of<int32_t>({std::ssize(groups)}, groups)};
    return [=](In x) -> Out {
      const TreeEnsembleResult result = TreeEnsemble(x[0], forest);
      return {result.sums, result.leaves};
    };
  }

  std::vector<Tensor> Expected(const Tensor& x) const {
    const int64_t rows = x.sizes()[0], features = x.sizes()[1];
    const int64_t columns = width * (1 + std::ranges::max(groups));
    std::vector<std::set<double>> sets(thresholds.size());
    for (size_t i = 0; i < categories.size(); i += 2) sets[categories[i]].insert(categories[i + 1]);
    std::vector<double> sums(rows * columns);
    std::vector<int32_t> leaves;
    for (int64_t row = 0; row < rows; ++row) {
      for (size_t tree = 0; tree < roots.size(); ++tree) {
        int64_t at = roots[tree];
        while (at >= 0) {
          const int64_t place = row * features + splits[4 * at];
          const double value = x.dtype() == kF32 ? x.data<float>()[place] : x.data<double>()[place];
          const bool left = std::isnan(value)  ? splits[4 * at + 3] == 1
                            : sets[at].empty() ? value <= thresholds[at]
                                               : sets[at].contains(value);
          at = splits[4 * at + (left ? 1 : 2)];
        }
        leaves.push_back(static_cast<int32_t>(-1 - at));
        for (int64_t i = 0; i < width; ++i)
          sums[row * columns + groups[tree] * width + i] += values[leaves.back() * width + i];
      }
    }
    return {Must(Tensor::Of<double>({rows, columns}, sums)),
            Must(Tensor::Of<int32_t>({rows, std::ssize(roots)}, leaves))};
  }

  std::vector<int32_t> roots, splits, groups;
  std::vector<double> thresholds, values, categories;
  int64_t width = 1;
};

class Forests : public NetworkPaths {
 protected:
  struct Recipe {
    int64_t trees, most_leaves, features, levels, width = 1, groups = 1;
    bool has_sets = false;
  };

  // Features and thresholds come from the same few numbers, so they often tie. A third of those are
  // between two f32.
  double Number(const Recipe& recipe) {
    constexpr double kOdd[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e300, -1e300, 1e-300};
    if (random_() % 16 == 0) return kOdd[random_() % std::size(kOdd)];
    return static_cast<double>(Between(-recipe.levels, recipe.levels)) / 3;
  }

  int32_t Grow(Tables& tables, const Recipe& recipe, int64_t leaves) {
    if (leaves == 1) {
      // Sizes that differ so much make the order of a sum show.
      for (int64_t i = 0; i < recipe.width; ++i)
        tables.values.push_back(
            std::ldexp(Between(-999, 999) / 7.0, static_cast<int>(Between(0, 40))));
      return static_cast<int32_t>(-std::ssize(tables.values) / recipe.width);
    }
    const int64_t own = std::ssize(tables.thresholds), on_left = Between(1, leaves - 1);
    tables.thresholds.push_back(Number(recipe));
    tables.splits.insert(tables.splits.end(),
                         {static_cast<int32_t>(Between(0, recipe.features - 1)), 0, 0,
                          static_cast<int32_t>(Between(0, 1))});
    for (int64_t i = recipe.has_sets ? Between(-8, 8) : 0; i > 0; --i) {
      if (const double member = Number(recipe); !std::isnan(member))
        tables.categories.insert(tables.categories.end(), {static_cast<double>(own), member});
    }
    const int32_t right = Grow(tables, recipe, leaves - on_left),
                  left = Grow(tables, recipe, on_left);
    tables.splits[4 * own + 1] = left;
    tables.splits[4 * own + 2] = right;
    return static_cast<int32_t>(own);
  }

  void Check(const Recipe& recipe, const Sizes& all_rows) {
    Tables tables{.width = recipe.width};
    for (int64_t i = 0; i < recipe.trees; ++i) {
      tables.roots.push_back(
          Grow(tables, recipe, i == 0 ? recipe.most_leaves : Between(1, recipe.most_leaves)));
      tables.groups.push_back(static_cast<int32_t>(Between(0, recipe.groups - 1)));
    }
    for (const DType dtype : {kF32, kF64}) {
      const auto rows_of = [&](int64_t rows) {
        std::vector<double> numbers(rows * recipe.features);
        std::ranges::generate(numbers, [&] { return Number(recipe); });
        return As(dtype, Must(Tensor::Of<double>({rows, recipe.features}, numbers)));
      };
      const Graph graph = Must(BuildCase(tables.AsOp(), {rows_of(2)}, Inputs::kSymbolic));
      for (const int64_t rows : all_rows) {
        const Tensor x = rows_of(rows);
        EXPECT_TRUE(AllSame(RunCase(graph, {rows % 2 == 0 ? x : Scrambled(x, random_)}, device_),
                            tables.Expected(x)))
            << rows << " rows of " << DTypeName(dtype);
      }
    }
  }

  bool has_kernel() const { return GetParam().kind == DeviceUnderTest::kCpu; }
};

TEST_P(Forests, Small) {
  Check({.trees = 5,
         .most_leaves = 6,
         .features = 3,
         .levels = 4,
         .width = 2,
         .groups = 2,
         .has_sets = true},
        {0, 1, 41});
}

TEST_P(Forests, OfOnlyLeaves) {
  Check({.trees = 3, .most_leaves = 1, .features = 0, .levels = 1}, {1, 300});
}

TEST_P(Forests, OnEveryPathOfTheKernel) {
  if (!has_kernel()) GTEST_SKIP() << "the decomposition has one path";
  const Sizes rows = {1, 7, 130, 256, 531};
  Check({.trees = 70, .most_leaves = 31, .features = 9, .levels = 20}, rows);
  // More thresholds than a plane has, and the most leaves that a byte numbers.
  Check({.trees = 9, .most_leaves = 256, .features = 2, .levels = 900, .groups = 3}, rows);
  Check({.trees = 4, .most_leaves = 257, .features = 5, .levels = 50, .width = 3}, rows);
  Check({.trees = 40, .most_leaves = 20, .features = 3, .levels = 6, .has_sets = true}, rows);
  Check({.trees = 3, .most_leaves = 900, .features = 4, .levels = 9, .has_sets = true}, rows);
  Check({.trees = 8300, .most_leaves = 2, .features = 100, .levels = 5}, {1});
  // More trees than lanes, and more keys than a whole block may have.
  Check({.trees = 2500, .most_leaves = 3, .features = 700, .levels = 5, .groups = 2}, {1, 3, 260});
}

INSTANTIATE_TEST_SUITE_P(, Forests, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

TEST(ForestErrors, AreFoundAtConstruction) {
  const auto error = [](const char* roots, const char* splits, const char* values = "f32 [1, 2, 3]",
                        const Operand& categories = std::nullopt) {
    Builder b;
    TreeEnsemble(b.Placeholder("x", kF32, {"rows", 2}),
                 {T(roots), T(splits), T("f32 [0, 0]"), T(values), categories});
    return b.status();
  };
  constexpr char kSound[] = "i32 [[0, 1, -1, 0], [1, -2, -3, 1]]";
  EXPECT_EQ(error("i32 [0]", kSound), absl::OkStatus());
  EXPECT_TRUE(Fails(error("i32 [0]", "i32 [[0, 1, -1, 0], [1, 0, -3, 1]]"),
                    "in tree 0, split 1 leads to split 0, which was reached before"));
  EXPECT_TRUE(
      Fails(error("i32 [0]", "i32 [[0, -1, -2, 0], [1, 1, -3, 1]]"), "no root leads to split 1"));
  EXPECT_TRUE(Fails(error("i32 [0]", "i32 [[0, 2, -1, 0], [1, -2, -3, 1]]"),
                    "split 0 leads to split 2, but there are 2 splits"));
  EXPECT_TRUE(Fails(error("i32 [0]", "i64 [[0, 1, -1, 0], [1, -2, -4, 1]]"),
                    "leads to leaf 3, but the leaves number 3"));
  EXPECT_TRUE(Fails(error("i32 [0]", "i32 [[0, 1, -1, 0], [2, -2, -3, 1]]"),
                    "a split tests feature 2, which x does not have"));
  EXPECT_TRUE(Fails(error("i32 [0]", "i32 [[-1, 1, -1, 0], [1, -2, -3, 1]]"),
                    "split 0 has the feature -1"));
  EXPECT_TRUE(Fails(error("u64 [18446744073709551615]", kSound), "the root is split"));
  EXPECT_TRUE(
      Fails(error("i32 [0]", kSound, "f32 [1, 2]"), "must have values for 3 leaves, not 2"));
  EXPECT_TRUE(Fails(error("i32 [0]", kSound, "f32 [1, 2, 3]", T("i32 [[2, 7]]")),
                    "row 0 of categories begins with 2"));

  Builder b;
  const Value fed = b.Placeholder("fed", kF32, {2});
  TreeEnsemble(fed, {T("i32 [0]"), T(kSound), fed, T("f32 [1, 2, 3]")});
  EXPECT_TRUE(Fails(b.status(), "thresholds must be a constant"));
}

}  // namespace
}  // namespace stillgraph::test
