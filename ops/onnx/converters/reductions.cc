// ONNX's ops that work along axes.
#include <algorithm>
#include <cmath>

#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

using Formula = Value (*)(const Value&, const ReduceOptions&);

template <Formula kFormula>
Results Reduced(const NodeContext& n) {
  const Value x = n.Input(0);
  ReduceOptions options{.keepdims = n.Flag("keepdims", true)};
  const std::optional<Value> listed = n.List("axes", 1);
  if (listed && SizeOf(*listed, 0) != 0) {
    options.axes = n.Axes(*listed, Rank(x), /*ordered=*/false);
  } else if (n.Flag("noop_with_empty_axes")) {
    options.axes = Ints();
  }
  return CastTo(kFormula(x, options), x.dtype());
}

template <Formula kFormula>
constexpr auto kReduction = InF32<Reduced<kFormula>>;

template <Value (*kOp)(const Operand&, const ReduceOptions&)>
Value Plain(const Value& x, const ReduceOptions& options) {
  return kOp(x, options);
}

Value Real(const Value& x) { return IsFloat(x.dtype()) ? x : Cast(x, kF64); }

Value L1(const Value& x, const ReduceOptions& options) { return Sum(Abs(x), options); }
Value L2(const Value& x, const ReduceOptions& options) { return Norm(x, 2, options); }
Value SumSquare(const Value& x, const ReduceOptions& options) { return Sum(Square(x), options); }
Value LogSum(const Value& x, const ReduceOptions& options) { return Log(Sum(Real(x), options)); }

Value LogSumExp(const Value& given, const ReduceOptions& options) {
  const Value x = Real(given), largest = Max(x, {options.axes, true});
  const Value shift = Where(IsFinite(largest), largest, 0);
  const Value total = Log(Sum(Exp(x - shift), options));
  return total + Reshaped(shift, total.shape());
}

template <Value (*kOp)(const Operand&, const ArgReduceOptions&)>
Results Position(const NodeContext& n) {
  const Value x = n.Input(0);
  const int axis = n.Axis(x, 0);
  const ArgReduceOptions options{axis, n.Flag("keepdims", true)};
  if (!n.Flag("select_last_index")) return kOp(x, options);
  return Number(n.builder, SizeOf(x, axis) - 1) - kOp(Flip(x, {axis}), options);
}

template <Value (*kOp)(const Operand&, const CumulativeOptions&)>
Results Cumulative(const NodeContext& n) {
  const Value x = n.Input(0);
  const int64_t axis = n.Axes(Flat(CastTo(n.Single(1), kI64)), Rank(x), /*ordered=*/true)[0];
  const auto in_order = [&](const Value& terms) {
    return n.Flag("reverse") ? Flip(terms, {axis}) : terms;
  };
  const Value totals = kOp(in_order(x), {.axis = axis, .include_initial = n.Flag("exclusive")});
  return CastTo(in_order(Part(totals, axis, 0, SizeOf(x, axis))), x.dtype());
}

// Each round joins every total with the one that ends `reach` elements earlier, and doubles the
// reach. One shift for the whole axis would not do: early terms may be far below the largest.
Results ConvertLogCumSumExp(const NodeContext& n) {
  constexpr int64_t kLongest = int64_t{1} << 32;
  Value totals = n.Input(0);
  const int axis = n.Axis(totals, 0);
  const Dim size = SizeOf(totals, axis);
  if (size.size().value_or(INT64_MAX) > kLongest)
    totals = Assert(Number(n.builder, size) <= kLongest, totals, "the axis is longer than 2^32");
  const Value places = Iota(n.builder, size);
  for (int64_t reach = 1; reach < std::min(size.size().value_or(kLongest), kLongest); reach *= 2) {
    const Value earlier =
        Where(Trailing(places >= reach, Rank(totals) - 1 - axis),
              Gather(totals, Maximum(places - reach, 0), {.axis = axis}), -INFINITY);
    const Value larger = Maximum(totals, earlier);
    totals = Where(IsFinite(larger), larger + Log1p(Exp(-Abs(totals - earlier))), larger);
  }
  return totals;
}

Value Hardmax(const NodeContext& n, const Value& x, int axis) {
  return Cast(ArgMax(x, {axis, true}) == PositionsAlong(n.builder, x, axis), x.dtype());
}
Value Soft(const NodeContext&, const Value& x, int axis) { return Softmax(x, {axis}); }
Value LogSoft(const NodeContext&, const Value& x, int axis) { return LogSoftmax(x, {axis}); }

// Before opset 13, the axis and all that follow it were taken together.
template <Value (*kAlong)(const NodeContext&, const Value&, int)>
Results Distribution(const NodeContext& n) {
  const Value x = n.Input(0);
  if (n.opset >= 13) return kAlong(n, x, n.Axis(x, -1));
  const int axis = n.Axis(x, 1);
  const Value rows = Reshaped(x, Joined({ShapePart(x, 0, axis), {Count(ShapeFrom(x, axis))}}));
  return Reshaped(kAlong(n, rows, axis), x.shape());
}

// The weighted losses of log-probabilities [batch, classes, ...].
Value Loss(const NodeContext& n, const Value& logs) {
  Value targets = CastTo(n.Input(1, Rank(logs) - 1), kI64);
  Value counts = Filled(n.builder, true, kBool, targets.shape());
  if (n.Has("ignore_index")) counts = targets != n.Int("ignore_index");
  targets = RequireNotNegative(Where(counts, targets, 0), "a class that is not ignore_index");
  const Value weights =
      n.Has(2) ? Where(counts, Gather(n.Input(2, 1), targets), 0) : Cast(counts, logs.dtype());
  const Value picked = Squeeze(TakeAlongAxis(logs, ExpandDims(targets, 1), {.axis = 1}), 1);
  Value losses = Where(counts, -picked * weights, 0);
  const std::string_view reduction = n.Choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  return reduction == "sum" ? Sum(losses) : Sum(losses) / Sum(weights);
}

Results ConvertLikelihoodLoss(const NodeContext& n) { return Loss(n, n.Channels(0)); }

Results ConvertCrossEntropy(const NodeContext& n) {
  const Value logs = LogSoft(n, n.Channels(0), 1);
  return {Loss(n, logs), logs};
}

constexpr std::string_view kOld = "axes keepdims", kNew = "keepdims noop_with_empty_axes";

constexpr Converter kConverters[] = {
    {"ArgMax", 1, 1, "axis keepdims select_last_index", Position<ArgMax>},
    {"ArgMin", 1, 1, "axis keepdims select_last_index", Position<ArgMin>},
    {"CumProd", 26, 2, "exclusive reverse", Cumulative<CumulativeProd>},
    {"CumSum", 11, 2, "exclusive reverse", Cumulative<CumulativeSum>},
    {"Hardmax", 1, 1, "axis", Distribution<Hardmax>},
    {"LogCumSumExp", 29, 1, "axis", InF32<ConvertLogCumSumExp>},
    {"LogSoftmax", 1, 1, "axis", InF32<Distribution<LogSoft>>},
    {"NegativeLogLikelihoodLoss", 12, 3, "ignore_index reduction", InF32<ConvertLikelihoodLoss>},
    {"ReduceL1", 1, 1, kOld, kReduction<L1>},
    {"ReduceL1", 18, 2, kNew, kReduction<L1>},
    {"ReduceL2", 1, 1, kOld, kReduction<L2>},
    {"ReduceL2", 18, 2, kNew, kReduction<L2>},
    {"ReduceLogSum", 1, 1, kOld, kReduction<LogSum>},
    {"ReduceLogSum", 18, 2, kNew, kReduction<LogSum>},
    {"ReduceLogSumExp", 1, 1, kOld, kReduction<LogSumExp>},
    {"ReduceLogSumExp", 18, 2, kNew, kReduction<LogSumExp>},
    {"ReduceMax", 1, 1, kOld, Reduced<Plain<Max>>},
    {"ReduceMax", 18, 2, kNew, Reduced<Plain<Max>>},
    {"ReduceMean", 1, 1, kOld, Reduced<Plain<Mean>>},
    {"ReduceMean", 18, 2, kNew, Reduced<Plain<Mean>>},
    {"ReduceMin", 1, 1, kOld, Reduced<Plain<Min>>},
    {"ReduceMin", 18, 2, kNew, Reduced<Plain<Min>>},
    {"ReduceProd", 1, 1, kOld, Reduced<Plain<Prod>>},
    {"ReduceProd", 18, 2, kNew, Reduced<Plain<Prod>>},
    {"ReduceSum", 1, 1, kOld, Reduced<Plain<Sum>>},
    {"ReduceSum", 13, 2, kNew, Reduced<Plain<Sum>>},
    {"ReduceSumSquare", 1, 1, kOld, kReduction<SumSquare>},
    {"ReduceSumSquare", 18, 2, kNew, kReduction<SumSquare>},
    {"Softmax", 1, 1, "axis", Distribution<Soft>},
    {"SoftmaxCrossEntropyLoss", 12, 3, "ignore_index reduction", InF32<ConvertCrossEntropy>},
};

}  // namespace

Converters ReductionConverters() { return kConverters; }

}  // namespace stillgraph::importer
