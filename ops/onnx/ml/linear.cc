// Linear models and support vector machines.
#include <algorithm>
#include <numeric>

#include "stillgraph/engine/graph/loop.h"
#include "stillgraph/ops/onnx/ml/scores.h"

namespace stillgraph::importer {
namespace {

// An attribute of `rows` rows.
Value MatrixOf(const NodeContext& n, std::string_view name, int64_t rows, DType dtype) {
  const std::vector<double> numbers = RealsOf(n, name);
  if (rows < 1) Malformed(name, " must have some rows");
  return TableOf(n, numbers, dtype, {rows, std::ssize(numbers) / rows}, name);
}

Value VectorOf(const NodeContext& n, std::string_view name, int64_t count, DType dtype) {
  return TableOf(n, RealsOf(n, name), dtype, {count}, name);
}

Value LinearScores(const NodeContext& n, int64_t count) {
  const Value x = FeaturesOf(n);
  Value scores = MatMul(x, Transpose(MatrixOf(n, "coefficients", count, x.dtype())));
  if (n.RealList("intercepts").empty()) return scores;
  return scores + VectorOf(n, "intercepts", count, x.dtype());
}

Results ConvertLinearRegressor(const NodeContext& n) {
  return Transformed(n, LinearScores(n, n.Int("targets", 1)));
}

Outcomes ConvertLinearClassifier(const NodeContext& n, const Outcomes&) {
  const Outcome classes = ClassesOf(n, "classlabels_ints");
  const int64_t count = FixedSize(classes.value, 0, "the labels");
  const bool has_one_column = count == 2 && n.RealList("intercepts").size() == 1;
  const Value scores = has_one_column ? BothSigns(LinearScores(n, 1)) : LinearScores(n, count);
  return {ClassAt(classes, ArgMax(scores, {1})), {Transformed(n, scores)}};
}

// Of each row with each support vector. It is in f64, since a distance is a difference of products.
Value KernelOf(const NodeContext& n, int64_t count) {
  const Value x = CastTo(FeaturesOf(n), kF64),
              vectors = MatrixOf(n, "support_vectors", count, kF64);
  Value products = MatMul(x, Transpose(vectors));
  const std::string_view type = n.Choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (type == "LINEAR") return products;
  const std::vector<float> given = n.RealList("kernel_params");
  if (given.size() != 3) Malformed("kernel_params must be gamma, coef0 and the degree");
  const double gamma = given[0], offset = given[1], degree = given[2];
  if (type == "POLY") return Pow(products * gamma + offset, degree);
  if (type == "SIGMOID") return Tanh(products * gamma + offset);
  return Exp((Sum(Square(x), {{1}, true}) + Sum(Square(vectors), {{1}}) - 2 * products) * -gamma);
}

Results ConvertSvmRegressor(const NodeContext& n) {
  const int64_t vectors = n.Int("n_supports", 0);
  const Value x = vectors > 0 ? KernelOf(n, vectors) : CastTo(FeaturesOf(n), kF64);
  const Value score =
      MatMul(x, Transpose(MatrixOf(n, "coefficients", 1, kF64))) + VectorOf(n, "rho", 1, kF64);
  return Transformed(n, n.Flag("one_class") ? 2 * CastTo(score > 0, kF32) - 1 : score);
}

// From the chance that class i beats class j, [rows, i, j] with a diagonal of 0, the chance of each
// class. This is the second method of Wu, Lin and Weng (2004), and it stops where LIBSVM's does.
Value Coupled(Builder& builder, const Value& wins, int64_t count) {
  const Value losses = Transpose(wins, {0, 2, 1});
  const Value unit = OneHot(Iota(builder, count), count, {.dtype = kF64});
  const Value diagonal = Sum(Square(losses), {{2}});
  const Value form = unit * Trailing(diagonal, 1) - wins * losses;
  const auto gaps = [&](const Value& chances) {
    const Value image = Sum(form * ExpandDims(chances, 1), {{2}});
    return Sum(chances * image, {{1}, true}) - image;
  };
  const auto improve_class = [&](const Iteration& now) {
    const Value step = gaps(now.state[0]) / diagonal * now.slices[0];
    return LoopStep{{(now.state[0] + step) / (1 + Sum(step, {{1}, true}))}};
  };
  const auto improve_all = [&](const Iteration& now) {
    const Value goes_on = Max(Abs(gaps(now.state[0])), {{1}, true}) >= 0.005 / count;
    const Value next =
        Loop(builder, {.state = now.state, .sliced = {unit}}, improve_class).state[0];
    return LoopStep{.state = {Where(goes_on, next, now.state[0])}, .condition = Any(goes_on)};
  };
  const Value even = Filled(builder, 1.0 / count, kF64, {SizeOf(wins, 0), count});
  return Loop(builder, {.count = std::max<int64_t>(100, count), .state = {even}}, improve_all)
      .state[0];
}

// The score of each pair of classes i < j, in that order. It is positive if i wins.
Value PairScores(const NodeContext& n, const Ints& sizes) {
  const int64_t count = std::ssize(sizes), total = std::reduce(sizes.begin(), sizes.end());
  const Value kernel = KernelOf(n, total), factors = MatrixOf(n, "coefficients", count - 1, kF64);
  std::vector<Value> parts;
  Ints firsts, seconds;
  for (int64_t i = 0, begin = 0; i < count; begin += sizes[i++]) {
    parts.push_back(
        MatMul(Part(kernel, 1, begin, sizes[i]), Transpose(Part(factors, 1, begin, sizes[i]))));
    for (int64_t j = i + 1; j < count; ++j) {
      firsts.push_back(i * (count - 1) + j - 1);
      seconds.push_back(j * (count - 1) + i);
    }
  }
  const Value all = Concat(parts, {1});
  return Gather(all, ListOf(n.builder, firsts), {1}) +
         Gather(all, ListOf(n.builder, seconds), {1}) +
         VectorOf(n, "rho", std::ssize(firsts), kF64);
}

// Lays a number for each pair out as [rows, i, j], with 1 less it for the other side.
Value BothSides(Builder& builder, const Value& pairs, int64_t count) {
  const int64_t half = count * (count - 1) / 2;
  Ints places(count * count, 2 * half);
  for (int64_t i = 0, pair = 0; i < count; ++i) {
    for (int64_t j = i + 1; j < count; ++j, ++pair) {
      places[i * count + j] = pair;
      places[j * count + i] = half + pair;
    }
  }
  return Gather(Concat({pairs, 1 - pairs}, {1}), Reshape(ListOf(builder, places), {count, count}),
                {.axis = 1, .fill = 0});
}

Outcomes ConvertSvmClassifier(const NodeContext& n, const Outcomes&) {
  constexpr int64_t kMaxClasses = 256;
  const Outcome classes = ClassesOf(n, "classlabels_ints");
  const int64_t count = FixedSize(classes.value, 0, "the labels");
  const Ints sizes = n.IntList("vectors_per_class");
  if (sizes.empty()) Refuse("an SVMClassifier with no support vectors");
  if (count > kMaxClasses) Refuse("an SVMClassifier of more than ", kMaxClasses, " classes");
  if (std::ssize(sizes) != count || std::ranges::min(sizes) < 0 ||
      std::ranges::max(sizes) > INT32_MAX)
    Malformed("vectors_per_class must have a count for each class");
  Value scores = PairScores(n, sizes);
  const Value votes = Sum(BothSides(n.builder, CastTo(scores > 0, kF32), count), {{2}});
  if (!n.RealList("prob_a").empty()) {
    const int64_t pairs = count * (count - 1) / 2;
    const Value chances = Sigmoid(
        -(scores * VectorOf(n, "prob_a", pairs, kF64) + VectorOf(n, "prob_b", pairs, kF64)));
    scores = Coupled(n.builder, BothSides(n.builder, Clip(chances, 1e-7, 1 - 1e-7), count), count);
  } else if (count == 2) {
    scores = BothSigns(scores);
  }
  return {ClassAt(classes, ArgMax(votes, {1})), {Transformed(n, scores)}};
}

constexpr Converter kConverters[] = {
    {"LinearClassifier", 1, 1,
     "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform",
     nullptr, ConvertLinearClassifier},
    {"LinearRegressor", 1, 1, "coefficients intercepts post_transform targets",
     ConvertLinearRegressor},
    {"SVMClassifier", 1, 1,
     "classlabels_ints classlabels_strings coefficients kernel_params kernel_type post_transform "
     "prob_a prob_b rho support_vectors vectors_per_class",
     nullptr, ConvertSvmClassifier},
    {"SVMRegressor", 1, 1,
     "coefficients kernel_params kernel_type n_supports one_class post_transform rho "
     "support_vectors",
     ConvertSvmRegressor},
};

}  // namespace

Converters LinearConverters() { return kConverters; }

}  // namespace stillgraph::importer
