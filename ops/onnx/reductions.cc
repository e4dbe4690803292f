// ONNX's ops that work along axes.

#include "stillgraph/ops/onnx/call.h"

namespace stillgraph::importer {
namespace {

using Formula = Value (*)(const Value&, const ReduceOptions&);

template <Formula kFormula>
Results Reduction(const Call& n) {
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

template <Value (*kOp)(const Operand&, const ReduceOptions&)>
Value Plain(const Value& x, const ReduceOptions& options) {
  return kOp(x, options);
}

Value Real(const Value& x) { return IsFloat(x.dtype()) ? Wide(x) : Cast(x, kF64); }

Value L1(const Value& x, const ReduceOptions& options) { return Sum(Abs(x), options); }
Value L2(const Value& x, const ReduceOptions& options) {
  return Sqrt(Sum(Square(Real(x)), options));
}
Value SumSquare(const Value& x, const ReduceOptions& options) {
  return Sum(Square(Wide(x)), options);
}
Value LogSum(const Value& x, const ReduceOptions& options) { return Log(Sum(Real(x), options)); }

Value LogSumExp(const Value& given, const ReduceOptions& options) {
  const Value x = Real(given), largest = Max(x, {options.axes, true});
  const Value shift = Where(IsFinite(largest), largest, 0);
  const Value total = Log(Sum(Exp(x - shift), options));
  return total + Reshaped(shift, total.shape());
}

template <Value (*kOp)(const Operand&, const ArgReduceOptions&)>
Results Position(const Call& n) {
  const Value x = n.Input(0);
  const int axis = n.Axis(x, 0);
  const ArgReduceOptions options{axis, n.Flag("keepdims", true)};
  if (!n.Flag("select_last_index")) return kOp(x, options);
  return Number(n.builder, SizeOf(x, axis) - 1) - kOp(Flip(x, {axis}), options);
}

template <Value (*kOp)(const Operand&, const CumulativeOptions&)>
Results Cumulative(const Call& n) {
  const Value x = n.Input(0);
  const int64_t axis = n.Axes(Flat(CastTo(n.Single(1), kI64)), Rank(x), /*ordered=*/true)[0];
  const auto in_order = [&](const Value& terms) {
    return n.Flag("reverse") ? Flip(terms, {axis}) : terms;
  };
  const Value totals = kOp(in_order(x), {.axis = axis, .include_initial = n.Flag("exclusive")});
  return CastTo(in_order(Part(totals, axis, 0, SizeOf(x, axis))), x.dtype());
}

Value Hardmax(const Call& n, const Value& x, int axis) {
  return Cast(ArgMax(x, {axis, true}) == PositionsAlong(n.builder, x, axis), x.dtype());
}
Value Soft(const Call&, const Value& x, int axis) { return Softmax(x, {axis}); }
Value LogSoft(const Call&, const Value& x, int axis) { return LogSoftmax(x, {axis}); }

// Before opset 13, the axis and all that follow it were taken together.
template <Value (*kAlong)(const Call&, const Value&, int)>
Results Distribution(const Call& n) {
  const Value x = n.Input(0);
  if (n.opset >= 13) return kAlong(n, x, n.Axis(x, -1));
  const int axis = n.Axis(x, 1);
  const Value rows = Reshaped(x, Joined({ShapePart(x, 0, axis), {Count(ShapeFrom(x, axis))}}));
  return Reshaped(kAlong(n, rows, axis), x.shape());
}

// The weighted losses of log-probabilities [batch, classes, ...].
Value Loss(const Call& n, const Value& logs) {
  Value targets = CastTo(n.Input(1, Rank(logs) - 1), kI64);
  Value counts = Filled(n.builder, true, kBool, targets.shape());
  if (n.Has("ignore_index")) counts = targets != n.Int("ignore_index");
  targets = Where(counts, targets, 0);
  const Value weights = n.Has(2) ? Where(counts, Gather(Wide(n.Input(2, 1)), targets), 0)
                                 : Cast(counts, logs.dtype());
  const Value picked = Squeeze(TakeAlongAxis(logs, ExpandDims(targets, 1), {.axis = 1}), 1);
  const Value losses = Where(counts, -picked * weights, 0);
  const std::string_view reduction = n.Choice("reduction", {"mean", "sum", "none"});
  return CastTo(reduction == "none"  ? losses
                : reduction == "sum" ? Sum(losses)
                                     : Sum(losses) / Sum(weights),
                n.Input(0).dtype());
}

Results ConvertCrossEntropy(const Call& n) {
  const Value logs = LogSoftmax(Wide(n.Channels(0)), {.axis = 1});
  return {Loss(n, logs), CastTo(logs, n.Input(0).dtype())};
}

constexpr std::string_view kOld = "axes keepdims", kNew = "keepdims noop_with_empty_axes";

constexpr Converter kConverters[] = {
    {"ArgMax", 1, 1, "axis keepdims select_last_index", Position<ArgMax>},
    {"ArgMin", 1, 1, "axis keepdims select_last_index", Position<ArgMin>},
    {"CumProd", 26, 2, "exclusive reverse", Cumulative<CumulativeProd>},
    {"CumSum", 11, 2, "exclusive reverse", Cumulative<CumulativeSum>},
    {"Hardmax", 1, 1, "axis", Distribution<Hardmax>},
    {"LogSoftmax", 1, 1, "axis", Distribution<LogSoft>},
    {"NegativeLogLikelihoodLoss", 12, 3, "ignore_index reduction",
     [](const Call& n) -> Results { return Loss(n, Wide(n.Channels(0))); }},
    {"ReduceL1", 1, 1, kOld, Reduction<L1>},
    {"ReduceL1", 18, 2, kNew, Reduction<L1>},
    {"ReduceL2", 1, 1, kOld, Reduction<L2>},
    {"ReduceL2", 18, 2, kNew, Reduction<L2>},
    {"ReduceLogSum", 1, 1, kOld, Reduction<LogSum>},
    {"ReduceLogSum", 18, 2, kNew, Reduction<LogSum>},
    {"ReduceLogSumExp", 1, 1, kOld, Reduction<LogSumExp>},
    {"ReduceLogSumExp", 18, 2, kNew, Reduction<LogSumExp>},
    {"ReduceMax", 1, 1, kOld, Reduction<Plain<Max>>},
    {"ReduceMax", 18, 2, kNew, Reduction<Plain<Max>>},
    {"ReduceMean", 1, 1, kOld, Reduction<Plain<Mean>>},
    {"ReduceMean", 18, 2, kNew, Reduction<Plain<Mean>>},
    {"ReduceMin", 1, 1, kOld, Reduction<Plain<Min>>},
    {"ReduceMin", 18, 2, kNew, Reduction<Plain<Min>>},
    {"ReduceProd", 1, 1, kOld, Reduction<Plain<Prod>>},
    {"ReduceProd", 18, 2, kNew, Reduction<Plain<Prod>>},
    {"ReduceSum", 1, 1, kOld, Reduction<Plain<Sum>>},
    {"ReduceSum", 13, 2, kNew, Reduction<Plain<Sum>>},
    {"ReduceSumSquare", 1, 1, kOld, Reduction<SumSquare>},
    {"ReduceSumSquare", 18, 2, kNew, Reduction<SumSquare>},
    {"Softmax", 1, 1, "axis", Distribution<Soft>},
    {"SoftmaxCrossEntropyLoss", 12, 3, "ignore_index reduction", ConvertCrossEntropy},
};

}  // namespace

Converters ReductionConverters() { return kConverters; }

}  // namespace stillgraph::importer
