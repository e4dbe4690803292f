// ONNX's matrix products and normalisations.

#include <cfloat>
#include <cmath>

#include "stillgraph/engine/graph/loop.h"
#include "stillgraph/ops/normalisation.h"
#include "stillgraph/ops/onnx/converters/qdq.h"
#include "stillgraph/ops/onnx/import/node_context.h"
#include "stillgraph/ops/pooling.h"

namespace stillgraph::importer {
namespace {

Results ConvertGemm(const NodeContext& n) {
  const auto oriented = [&](const Value& x, std::string_view flag) {
    if (n.Int(flag, 0) == 0 || Rank(x) < 2) return x;
    return Rank(x) == 2 ? Transposed(x, {1, 0}) : MoveAxis(x, -1, -2);
  };
  const Value left = oriented(n.opset < 29 ? n.Input(0, 2) : n.Input(0), "transA");
  const Value right = oriented(n.Input(1, 2), "transB");
  const Value product = Scaled(ProductOf(n.builder, left, right), n.Real("alpha", 1));
  if (!n.Has(2) || n.Real("beta", 1) == 0) return product;
  return product + BroadcastTo(Scaled(n.Input(2), n.Real("beta", 1)), product.shape());
}

// Each row is multiplied by every group's matrix, and the wanted products are picked afterwards.
// Picking the matrices first would copy one for each row.
Results ConvertGroupedMatMul(const NodeContext& n) {
  const Value x = n.Input(0, 2), weights = n.Input(1, 3);
  Value products = MatMul(x, n.Int("transB", 0) != 0 ? MoveAxis(weights, 2, 1) : weights);
  if (n.Has(3)) products = products + BroadcastTo(ExpandDims(n.Input(3, 2), 1), products.shape());
  const Value groups = RequireEqual(n.builder, SizeOf(n.Input(2, 2), 0), SizeOf(x, 0), n.Input(2),
                                    "group_indices must have a row for each row of the input");
  return TakeAlongAxis(MoveAxis(products, 0, 1), Trailing(RequireNotNegative(groups, "a group"), 1),
                       {.axis = 1});
}

Results ConvertEinsum(const NodeContext& n) { return Einsum(n.Text("equation"), n.AllInputs()); }

// Gaussian elimination with partial pivoting.
Results ConvertDet(const NodeContext& n) {
  const Value given = n.Channels(0);
  const Dim size = SizeOf(given, -1);
  const Shape batch = ShapePart(given, 0, Rank(given) - 2);
  const Value square =
      Reshaped(RequireEqual(n.builder, SizeOf(given, -2), size, given, "the matrix must be square"),
               Joined({batch, {size, size}}));
  const Value ones = Filled(n.builder, 1, given.dtype(), Joined({batch, {1, 1}}));
  const auto eliminate = [&](const Iteration& now) {
    const Value k = Flat(now.index), rows = Trailing(Iota(n.builder, size), 1);
    const auto column = [&](const Value& matrix) { return Gather(matrix, k, {.axis = -1}); };
    const Value best =
        ArgMax(Where(rows >= k, Abs(column(now.state[0])), -1), {.axis = -2, .keepdims = true});
    const Value swapped = TakeAlongAxis(
        now.state[0], Where(rows == k, best, Where(rows == best, k, rows)), {.axis = -2});
    const Value top = Gather(swapped, k, {.axis = -2}), pivot = column(top);
    return LoopStep{{swapped - column(swapped) / Where(pivot == 0, 1, pivot) * top,
                     now.state[1] * Where(best == k, pivot, -pivot)}};
  };
  if (size == 0) return Reshaped(ones, batch);
  return Reshaped(
      Loop(n.builder, {.count = Number(n.builder, size), .state = {square, ones}}, eliminate)
          .state[1],
      batch);
}

double EpsilonOf(const NodeContext& n) { return n.Real("epsilon", 1e-5F); }

// Casts `x` to the node's stash_type, in which the statistics are computed, unless `x` is wider.
Value Stashed(const NodeContext& n, const Value& x) {
  return n.Type("stash_type", kF32) == kF64 ? CastTo(x, kF64) : Wide(x);
}

Operand Like(const NodeContext& n, int i, const Value& x) {
  return n.Has(i) ? Operand(CastTo(n.Input(i), x.dtype())) : std::nullopt;
}

Results ConvertBatchNorm(const NodeContext& n) {
  // An input of rank 1 is a batch of one channel.
  const Value given = Wide(Rank(n.Input(0)) == 1 ? Trailing(n.Input(0), 1) : n.Channels(0));
  // Without `spatial`, each place has statistics of its own.
  const Value x = n.Flag("spatial", true)
                      ? given
                      : Reshaped(given, {SizeOf(given, 0), Count(ShapeFrom(given, 1))});
  const auto parameter = [&](int i) { return Flat(CastTo(n.Input(i), x.dtype())); };
  const auto normalised = [&](const Value& mean, const Value& variance) {
    const Value y = BatchNorm(x, mean, variance, parameter(1), parameter(2), {EpsilonOf(n)});
    return CastTo(Reshaped(y, n.Input(0).shape()), n.Input(0).dtype());
  };
  if (!n.Flag("training_mode")) return normalised(parameter(3), parameter(4));
  Ints others = AxisRange(1, Rank(x));
  others[0] = 0;
  const Value mean = Mean(x, {others}), variance = Var(x, {others});
  const auto running = [&](int i, const Value& current) {
    const double momentum = n.Real("momentum", 0.9F);
    return CastTo(parameter(i) * momentum + current * (1 - momentum), n.Input(i).dtype());
  };
  return {normalised(mean, variance), running(3, mean), running(4, variance)};
}

Results ConvertInstanceNorm(const NodeContext& n) {
  const Value x = n.Channels(0);
  return GroupNorm(x, SizeOf(x, 1), n.Input(1), n.Input(2), {EpsilonOf(n)});
}

Results ConvertGroupNorm(const NodeContext& n) {
  const Value x = Stashed(n, n.Channels(0));
  const Dim groups = n.Int("num_groups");
  // Before opset 21 there was one scale and bias for each group, and not for each channel.
  const auto parameter = [&](int i) {
    const Value given = CastTo(n.Input(i, 1), x.dtype());
    return n.opset >= 21 ? given
                         : Flat(BroadcastTo(Trailing(given, 1), {groups, SizeOf(x, 1) / groups}));
  };
  return CastTo(GroupNorm(x, groups, parameter(1), parameter(2), {EpsilonOf(n)}),
                n.Input(0).dtype());
}

Results ConvertLayerNorm(const NodeContext& n) {
  const Value x = Stashed(n, n.Input(0));
  const int axis = n.Axis(x, -1);
  Results results =
      CastTo(LayerNorm(x, Like(n, 1, x), Like(n, 2, x), {axis, EpsilonOf(n)}), n.Input(0).dtype());
  if (n.Wants(1) || n.Wants(2)) {
    const Ints axes = AxisRange(axis, Rank(x));
    for (const Value& statistic :
         {Mean(x, {axes, true}), 1 / Sqrt(Var(x, {axes, true}) + EpsilonOf(n))})
      results.push_back(CastTo(statistic, n.Type("stash_type", kF32)));
  }
  return results;
}

Results ConvertRmsNorm(const NodeContext& n) {
  const Value x = Stashed(n, n.Input(0));
  return CastTo(RmsNorm(x, Like(n, 1, x), {n.Axis(x, -1), EpsilonOf(n)}), n.Input(1).dtype());
}

Results ConvertLpNorm(const NodeContext& n) {
  const Value x = n.Input(0);
  const ReduceOptions along{{n.Axis(x, -1)}, true};
  const int64_t p = n.Int("p", 2);
  if (p != 1 && p != 2) Malformed("p must be 1 or 2");
  const Value length = Norm(x, p, along);
  return CastTo(CastTo(x, kF64) / Where(length == 0, 1, length), x.dtype());
}

Results ConvertMeanVarianceNorm(const NodeContext& n) {
  const Value x = n.Input(0);
  Ints axes = n.Has("axes") ? n.IntList("axes") : Ints{0, 2, 3};
  if (axes.empty()) axes = AxisRange(0, Rank(x));
  return (x - Mean(x, {axes, true})) / (Std(x, {axes, true}) + n.Real("epsilon", 1e-9F));
}

Results ConvertLrn(const NodeContext& n) {
  const Value x = CastTo(n.Channels(0), kF64);  // In f32, the squares could overflow.
  const Dim size = n.Int("size");
  const double alpha = n.Real("alpha", 1e-4F), beta = n.Real("beta", 0.75F);
  const double bias = n.Real("bias", 1);
  const auto near = [&](const Value& terms) {
    return Windows(PadAxis(terms, 1, (size - 1) / 2, size / 2), size, {.axis = 1});
  };
  if (n.Input(0).dtype() != kF64 && std::abs(beta) <= 2) {
    const Value base = Mean(near(Square(x)), {.axes = {-1}}) * alpha + bias;
    return CastTo(x / Pow(base, beta), n.Input(0).dtype());
  }
  // The squares of an f64 could leave its range, and so could a higher power. So each window has a
  // unit of its own. The bias counts as one of the squares, and the unit's power is divided out in
  // two halves.
  const double weight = std::sqrt(std::abs(alpha));
  const Value window = near(x), largest = Max(Abs(window), {.axes = {-1}}) * weight;
  const Value unit =
      UnitFor(Clip(largest, std::sqrt(std::abs(bias)), DBL_MAX), 2 * std::max(1.0, std::abs(beta)));
  const Value squares = Square(window / Trailing(unit, 1) * weight);
  const Value base = Mean(squares, {.axes = {-1}}) * std::copysign(1.0, alpha) + bias / unit / unit;
  const Value half = Maximum(Pow(unit, beta), DBL_TRUE_MIN);  // So that 0 stays 0.
  return CastTo(x / half / Pow(base, beta) / half, n.Input(0).dtype());
}

constexpr Converter kConverters[] = {
    {"BatchNormalization", 7, 5, "epsilon momentum spatial", ConvertBatchNorm},
    {"BatchNormalization", 14, 5, "epsilon momentum training_mode", ConvertBatchNorm},
    {"Det", 11, 1, "", InF32<ConvertDet>},
    {"Einsum", 12, Converter::kAny, "equation", ConvertEinsum},
    {"Gemm", 7, 3, "alpha beta transA transB", InF32<ConvertGemm>},
    {"GroupNormalization", 18, 3, "epsilon num_groups stash_type", ConvertGroupNorm},
    {"GroupedMatMul", 29, 4, "transB", InF32<ConvertGroupedMatMul>},
    {"InstanceNormalization", 6, 3, "epsilon", ConvertInstanceNorm},
    {"LRN", 1, 1, "alpha beta bias size", InF32<ConvertLrn>},
    // ONNX Runtime's optimiser writes this one, and the simplified one, at any opset.
    {"LayerNormalization", 1, 3, "axis epsilon stash_type", ConvertLayerNorm},
    {"LpNormalization", 1, 1, "axis p", InF32<ConvertLpNorm>},
    {"MatMul", 1, 2, "",
     [](const NodeContext& n) -> Results { return ProductOf(n.builder, n.Input(0), n.Input(1)); }},
    {"MeanVarianceNormalization", 9, 1, "axes", InF32<ConvertMeanVarianceNorm>},
    {"MeanVarianceNormalization", 29, 1, "axes epsilon", InF32<ConvertMeanVarianceNorm>},
    {"RMSNormalization", 23, 2, "axis epsilon stash_type", ConvertRmsNorm},
    {"SimplifiedLayerNormalization", 1, 2, "axis epsilon stash_type", ConvertRmsNorm},
};

}  // namespace

Converters LayerConverters() { return kConverters; }

}  // namespace stillgraph::importer
