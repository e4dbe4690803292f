#include "stillgraph/ops/normalisation.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

absl::StatusOr<double> EpsilonOf(Lowering& op) {
  const double epsilon = op.number("epsilon").value_or(LayerNormOptions().epsilon);
  if (!(epsilon >= 0)) return Invalid("epsilon cannot be negative or NaN");
  return epsilon;
}

Expr InverseDeviation(Expr variance, double epsilon) {
  return variance.Like(1) / Map(MapFn::kSqrt, {variance + variance.Like(epsilon)});
}

// Normalises x over `axes` by `decompose`, as the composite `name` if they are just the last axis.
absl::StatusOr<Expr> Normalised(Lowering& op, std::string_view name, Expr x, AxisSet axes,
                                Expr (*decompose)(Expr x, AxisSet axes, double epsilon)) {
  SG_ASSIGN_OR_RETURN(const double epsilon, EpsilonOf(op));
  if (axes != AxisSet{1} << (x.rank() - 1)) return decompose(x, axes, epsilon);
  return EmitComposite({name, prim::Composite::kRowWise, {{"epsilon", epsilon}}}, {x},
                       [&](absl::Span<const Expr> in) { return decompose(in[0], axes, epsilon); });
}

Expr DecomposedLayerNorm(Expr x, AxisSet axes, double epsilon) {
  const Expr count = x.emitter->FromDims({ReducedCount(x, axes)}, {}).Cast(DType::kF64);
  const Expr factor = InverseDeviation(M2Of(x, axes) / count, epsilon);
  const auto for_row = [&](Expr value) { return KeepDims(value.Cast(x.dtype()), x, axes); };
  return (x - for_row(MeanOf(x, axes))) * for_row(factor);
}

Expr DecomposedRmsNorm(Expr x, AxisSet axes, double epsilon) {
  // In f32, the squares would overflow from 2e19 on, and vanish below 1e-23.
  const Expr wide = x.Cast(DType::kF64);
  const Expr factor = InverseDeviation(MeanOf(wide * wide, axes), epsilon);
  return x * KeepDims(factor.Cast(x.dtype()), x, axes);
}

// An input in the dtype in which x is computed, laid out to broadcast against it.
using Parameter = absl::StatusOr<Expr> (*)(Lowering&, int input);

absl::StatusOr<Expr> Computable(Lowering& op, int input) {
  return InputAs(op, input, ComputeDType(op.input(0).dtype()));
}

absl::StatusOr<Expr> ForEachElement(Lowering& op, int input) {
  SG_ASSIGN_OR_RETURN(const Expr values, Computable(op, input));
  return op.Broadcast(values, op.input(0).shape(), op.input_name(input));
}

absl::StatusOr<Expr> ForEachChannel(Lowering& op, int input) {
  SG_ASSIGN_OR_RETURN(const Expr values, Computable(op, input));
  return AlongChannels(op, values, op.input(0), op.input_name(input));
}

// The last step of each: scale is input `first`, and bias the next.
absl::StatusOr<Outputs> Affine(Lowering& op, Expr x, int first, Parameter parameter) {
  for (const auto& [input, fn] : {std::pair(first, MapFn::kMultiply), {first + 1, MapFn::kAdd}}) {
    if (!op.has_input(input)) continue;
    SG_ASSIGN_OR_RETURN(const Expr term, parameter(op, input));
    x = Map(fn, {x, term});
  }
  return x.Cast(op.input(0).dtype());
}

absl::StatusOr<AxisSet> TrailingAxes(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireOneFloat(op, {0, 1, 2}));
  SG_ASSIGN_OR_RETURN(const int first, AxisAttr(op, op.input(0).rank(), -1));
  return AllAxes(op.input(0).rank()) - AllAxes(first);
}

absl::Status RequireChannels(Lowering& op) {
  if (op.input(0).rank() < 2) return Invalid("x must be [batch, channels, ...]");
  return RequireOneFloat(op, {0, 1, 2, 3, 4});
}

absl::StatusOr<Outputs> LowerLayerNorm(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const AxisSet axes, TrailingAxes(op));
  SG_ASSIGN_OR_RETURN(const Expr result, Normalised(op, "layer_norm", ForCompute(op.input(0)), axes,
                                                    DecomposedLayerNorm));
  return Affine(op, result, 1, ForEachElement);
}

absl::StatusOr<Outputs> LowerRmsNorm(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const AxisSet axes, TrailingAxes(op));
  SG_ASSIGN_OR_RETURN(const Expr result,
                      Normalised(op, "rms_norm", ForCompute(op.input(0)), axes, DecomposedRmsNorm));
  return Affine(op, result, 1, ForEachElement);
}

absl::StatusOr<Outputs> LowerBatchNorm(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireChannels(op));
  SG_ASSIGN_OR_RETURN(const Expr mean, ForEachChannel(op, 1));
  SG_ASSIGN_OR_RETURN(const Expr variance, ForEachChannel(op, 2));
  SG_ASSIGN_OR_RETURN(const double epsilon, EpsilonOf(op));
  const Expr factor = InverseDeviation(variance, epsilon);
  return Affine(op, (ForCompute(op.input(0)) - mean) * factor, 3, ForEachChannel);
}

absl::StatusOr<Outputs> LowerGroupNorm(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireChannels(op));
  const Expr x = ForCompute(op.input(0));
  const Dim groups = *op.size("groups"), channels = x.shape()[1];
  const std::string rule = "groups must be at least 1, and divide the channels";
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, groups, rule));
  SG_RETURN_IF_ERROR(op.Require(channels / groups * groups, Guard::kEqual, channels, rule));
  const Dim each = channels / groups * ElementCount(absl::MakeConstSpan(x.shape()).subspan(2));
  SG_ASSIGN_OR_RETURN(const Expr result,
                      Normalised(op, "layer_norm", x.Reshape({x.shape()[0], groups, each}),
                                 AxisSet{1} << 2, DecomposedLayerNorm));
  return Affine(op, result.Reshape(x.shape()), 1, ForEachChannel);
}

constexpr AttrDef kEpsilon{"epsilon", AttrKind::kFloat};

constexpr OpDef kLayerNorm{"LayerNorm",
                           {"x", "scale", "bias"},
                           {"result"},
                           {kAxisAttr, kEpsilon},
                           LowerLayerNorm,
                           "(x - mean) / sqrt(variance), over the axes from `axis` (-1) on",
                           2};
constexpr OpDef kRmsNorm{"RmsNorm",
                         {"x", "scale"},
                         {"result"},
                         {kAxisAttr, kEpsilon},
                         LowerRmsNorm,
                         "x / sqrt(mean of its squares), over the axes from `axis` (-1) on",
                         1};
constexpr OpDef kBatchNorm{
    "BatchNorm",
    {"x", "mean", "variance", "scale", "bias"},
    {"result"},
    {kEpsilon},
    LowerBatchNorm,
    "(x - mean) / sqrt(variance), where x is [batch, channels, ...] and all else [channels]",
    2};
constexpr OpDef kGroupNorm{
    "GroupNorm",
    {"x", "scale", "bias"},
    {"result"},
    {{"groups", AttrKind::kSize, true}, kEpsilon},
    LowerGroupNorm,
    "As `BatchNorm`, by the mean and variance of each of `groups` runs of channels in each item",
    2};

constexpr const OpDef* kOps[] = {&kLayerNorm, &kRmsNorm, &kBatchNorm, &kGroupNorm};

}  // namespace

OpRegistry NormalisationOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value LayerNorm(const Operand& x, const Operand& scale, const Operand& bias,
                const LayerNormOptions& options) {
  return Apply(internal::kLayerNorm, {&x, &scale, &bias},
               {{"axis", options.axis}, {"epsilon", options.epsilon}})[0];
}

Value RmsNorm(const Operand& x, const Operand& scale, const LayerNormOptions& options) {
  return Apply(internal::kRmsNorm, {&x, &scale},
               {{"axis", options.axis}, {"epsilon", options.epsilon}})[0];
}

Value BatchNorm(const Operand& x, const Operand& mean, const Operand& variance,
                const Operand& scale, const Operand& bias, const ChannelNormOptions& options) {
  return Apply(internal::kBatchNorm, {&x, &mean, &variance, &scale, &bias},
               {{"epsilon", options.epsilon}})[0];
}

Value GroupNorm(const Operand& x, const Dim& groups, const Operand& scale, const Operand& bias,
                const ChannelNormOptions& options) {
  return Apply(internal::kGroupNorm, {&x, &scale, &bias},
               {internal::SizeAttr("groups", groups), {"epsilon", options.epsilon}})[0];
}

}  // namespace stillgraph
