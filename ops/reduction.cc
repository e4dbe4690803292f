#include "stillgraph/ops/reduction.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

absl::StatusOr<AxisSet> ReducedAxes(Lowering& op) {
  auto listed = op.attr<std::vector<int64_t>>("axes");
  if (const auto only = op.attr<int64_t>("axis")) listed = {*only};
  return listed ? AxesOf(*listed, op.input(0).rank()) : AllAxes(op.input(0).rank());
}

// A float result of a float input takes that input's dtype.
Expr Finish(Lowering& op, Expr reduced, AxisSet axes) {
  const Expr x = op.input(0);
  if (IsFloat(x.dtype()) && IsFloat(reduced.dtype())) reduced = reduced.Cast(x.dtype());
  return op.flag("keepdims") ? KeepDims(reduced, x, axes) : reduced;
}

template <ReduceFn kFn>
absl::StatusOr<Outputs> LowerReduce(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const AxisSet axes, ReducedAxes(op));
  return Finish(op, ForCompute(op.input(0)).Reduce(kFn, axes), axes);
}

absl::StatusOr<Outputs> LowerProd(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const AxisSet axes, ReducedAxes(op));
  return Finish(op, x.Cast(TotalDType(x.dtype())).Reduce(ReduceFn::kProduct, axes), axes);
}

template <ReduceFn kFn>
absl::StatusOr<Outputs> LowerTruth(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const AxisSet axes, ReducedAxes(op));
  return Finish(op, op.input(0).Cast(DType::kBool).Reduce(kFn, axes), axes);
}

absl::StatusOr<Outputs> LowerMean(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const AxisSet axes, ReducedAxes(op));
  return Finish(op, MeanOf(op.input(0), axes), axes);
}

template <bool kTakesRoot>
absl::StatusOr<Outputs> LowerVariance(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const AxisSet axes, ReducedAxes(op));
  const double correction = op.number("correction").value_or(0);
  if (!(correction >= 0)) return Invalid("correction cannot be negative or NaN");
  if (IsInteger(x.dtype()) && ByteSize(x.dtype()) == 2) {
    SG_RETURN_IF_ERROR(op.Require(ReducedCount(x, axes), Guard::kAtMost, int64_t{1} << 34,
                                  "over 2^34 16-bit integers could overflow; Cast them to f32"));
  }
  const Expr count = op.FromDims({ReducedCount(x, axes)}, {}).Cast(DType::kF64);
  const Expr parallel = Map(MapFn::kMaximum, {count - count.Like(correction), count.Like(0)});
  const Expr variance = M2Of(x, axes) / parallel;
  return Finish(op, kTakesRoot ? Map(MapFn::kSqrt, {variance}) : variance, axes);
}

template <ReduceFn kFn>
absl::StatusOr<Outputs> LowerArgReduce(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const AxisSet axes, ReducedAxes(op));
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, ReducedCount(x, axes),
                                "there is no position among no elements"));
  return Finish(op, ForCompute(x).Reduce(kFn, axes), axes);
}

template <bool kMultiplies>
absl::StatusOr<Outputs> LowerCumulative(Lowering& op) {
  Expr x = op.input(0);
  if (!op.attr<int64_t>("axis")) x = x.Reshape({ElementCount(x.shape())});
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), 0));
  const DType dtype = IsFloat(x.dtype()) ? x.dtype() : TotalDType(x.dtype());
  const Expr totals = RunningTotals(x.Cast(ComputeDType(dtype)), axis, kMultiplies).Cast(dtype);
  if (!op.flag("include_initial")) return totals;
  Shape first = x.shape();
  first[axis] = 1;
  return Concat({totals.Like(kMultiplies).BroadcastTo(first), totals}, axis);
}

constexpr AttrDef kKeepdims{"keepdims", AttrKind::kBool};
constexpr AttrDef kCorrection{"correction", AttrKind::kFloat};
constexpr AttrDef kInitial{"include_initial", AttrKind::kBool};

constexpr OpDef kSum{
    "Sum",
    {"x"},
    {"sum"},
    {kAxesAttr, kKeepdims},
    LowerReduce<ReduceFn::kSum>,
    "Floats keep their dtype; unsigned gives u64; signed and bool give i64. Of none, 0"};
constexpr OpDef kProd{"Prod",      {"x"},
                      {"product"}, {kAxesAttr, kKeepdims},
                      LowerProd,   "With the dtypes of `Sum`. Of none, 1"};
constexpr OpDef kMean{"Mean",    {"x"},
                      {"mean"},  {kAxesAttr, kKeepdims},
                      LowerMean, "Floats keep their dtype; all else gives f64. Of none, NaN"};
constexpr OpDef kMin{"Min",
                     {"x"},
                     {"min"},
                     {kAxesAttr, kKeepdims},
                     LowerReduce<ReduceFn::kMin>,
                     "Of none, the highest value of the dtype"};
constexpr OpDef kMax{"Max",
                     {"x"},
                     {"max"},
                     {kAxesAttr, kKeepdims},
                     LowerReduce<ReduceFn::kMax>,
                     "Of none, the lowest value of the dtype"};
constexpr OpDef kAny{"Any",
                     {"x"},
                     {"any"},
                     {kAxesAttr, kKeepdims},
                     LowerTruth<ReduceFn::kMax>,
                     "Whether any element is not zero"};
constexpr OpDef kAll{"All",
                     {"x"},
                     {"all"},
                     {kAxesAttr, kKeepdims},
                     LowerTruth<ReduceFn::kMin>,
                     "Whether no element is zero"};
constexpr OpDef kVar{"Var",
                     {"x"},
                     {"variance"},
                     {kAxesAttr, kKeepdims, kCorrection},
                     LowerVariance<false>,
                     "The squared distances from the mean, over their number less `correction` "
                     "(0). With the dtypes of `Mean`"};
constexpr OpDef kStd{"Std",
                     {"x"},
                     {"deviation"},
                     {kAxesAttr, kKeepdims, kCorrection},
                     LowerVariance<true>,
                     "The square root of `Var`"};
constexpr OpDef kArgMin{
    "ArgMin",
    {"x"},
    {"position"},
    {kAxisAttr, kKeepdims},
    LowerArgReduce<ReduceFn::kArgMin>,
    "The i64 position of the first minimum; without `axis`, in row-major order. Of none, an error"};
constexpr OpDef kArgMax{"ArgMax",
                        {"x"},
                        {"position"},
                        {kAxisAttr, kKeepdims},
                        LowerArgReduce<ReduceFn::kArgMax>,
                        "As `ArgMin`, for the maximum"};
constexpr OpDef kCumulativeSum{"CumulativeSum",
                               {"x"},
                               {"sums"},
                               {kAxisAttr, kInitial},
                               LowerCumulative<false>,
                               "Running sums, with the dtypes of `Sum`; without `axis`, of x "
                               "flattened. `include_initial` puts a 0 first"};
constexpr OpDef kCumulativeProd{
    "CumulativeProd",      {"x"},
    {"products"},          {kAxisAttr, kInitial},
    LowerCumulative<true>, "As `CumulativeSum`, for products, which start from 1"};

Value Reduce(const OpDef& op, const Operand& x, const ReduceOptions& options,
             std::vector<Attr> attrs = {}) {
  if (options.axes.list()) attrs.push_back({"axes", *options.axes.list()});
  return Apply(op, {&x}, Flags({{"keepdims", options.keepdims}}, std::move(attrs)))[0];
}

Value Reduce(const OpDef& op, const Operand& x, const VarianceOptions& options) {
  std::vector<Attr> attrs;
  if (options.correction != 0) attrs.push_back({"correction", options.correction});
  return Reduce(op, x, ReduceOptions{options.axes, options.keepdims}, std::move(attrs));
}

Value Along(const OpDef& op, const Operand& x, std::optional<int64_t> axis,
            std::vector<Attr> attrs) {
  if (axis) attrs.insert(attrs.begin(), {"axis", *axis});
  return Apply(op, {&x}, std::move(attrs))[0];
}

Value Reduce(const OpDef& op, const Operand& x, const ArgReduceOptions& options) {
  return Along(op, x, options.axis, Flags({{"keepdims", options.keepdims}}));
}

Value Reduce(const OpDef& op, const Operand& x, const CumulativeOptions& options) {
  return Along(op, x, options.axis, Flags({{"include_initial", options.include_initial}}));
}

constexpr const OpDef* kOps[] = {&kSum,    &kProd,          &kMean,          &kMin, &kMax,
                                 &kAny,    &kAll,           &kVar,           &kStd, &kArgMin,
                                 &kArgMax, &kCumulativeSum, &kCumulativeProd};

}  // namespace

OpRegistry ReductionOps() { return kOps; }

}  // namespace internal

using internal::Reduce;

Value Sum(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kSum, x, options);
}

Value Prod(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kProd, x, options);
}

Value Mean(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kMean, x, options);
}

Value Min(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kMin, x, options);
}

Value Max(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kMax, x, options);
}

Value Any(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kAny, x, options);
}

Value All(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kAll, x, options);
}

Value Var(const Operand& x, const VarianceOptions& options) {
  return Reduce(internal::kVar, x, options);
}

Value Std(const Operand& x, const VarianceOptions& options) {
  return Reduce(internal::kStd, x, options);
}

Value ArgMin(const Operand& x, const ArgReduceOptions& options) {
  return Reduce(internal::kArgMin, x, options);
}

Value ArgMax(const Operand& x, const ArgReduceOptions& options) {
  return Reduce(internal::kArgMax, x, options);
}

Value CumulativeSum(const Operand& x, const CumulativeOptions& options) {
  return Reduce(internal::kCumulativeSum, x, options);
}

Value CumulativeProd(const Operand& x, const CumulativeOptions& options) {
  return Reduce(internal::kCumulativeProd, x, options);
}

}  // namespace stillgraph
