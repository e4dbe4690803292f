#include "stillgraph/ops/layers.h"

#include <cmath>
#include <limits>
#include <vector>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/matmul_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

Expr DecomposedSoftmax(Expr x, int axis, bool logarithm) {
  const AxisSet axes = AxisSet{1} << axis;
  const Expr shifted = x - KeepDims(x.Reduce(ReduceFn::kMax, axes), x, axes);
  const Expr weights = Map(MapFn::kExp, {shifted});
  const auto for_row = [&](Expr value) { return KeepDims(value.Cast(x.dtype()), x, axes); };
  if (!logarithm) return weights / for_row(weights.Reduce(ReduceFn::kSum, axes));
  // The largest weight is 1. It is left out for Log1p to add, so that a probability just below 1
  // keeps the digits of its logarithm.
  const Expr is_largest = shifted == x.Like(0);
  const Expr others = Select(is_largest, x.Like(0), weights).Reduce(ReduceFn::kSum, axes);
  const Expr ties = is_largest.Reduce(ReduceFn::kSum, axes).Cast(DType::kF64) - others.Like(1);
  return shifted - for_row(Map(MapFn::kLog1p, {others + ties}));
}

Expr SoftmaxOf(Expr x, int axis, bool logarithm) {
  if (axis != x.rank() - 1) return DecomposedSoftmax(x, axis, logarithm);
  return EmitComposite(
      {logarithm ? "log_softmax" : "softmax", prim::Composite::kRowWise}, {x},
      [&](absl::Span<const Expr> in) { return DecomposedSoftmax(in[0], axis, logarithm); });
}

template <bool kLogarithm>
absl::StatusOr<Outputs> LowerSoftmax(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireFloat(op, 0));
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), -1));
  return SoftmaxOf(ForCompute(x), axis, kLogarithm).Cast(x.dtype());
}

absl::StatusOr<Expr> CheckedProduct(Lowering& op, Expr x, Expr y, std::string rule) {
  SG_RETURN_IF_ERROR(
      op.Require(x.shape().back(), Guard::kEqual, y.shape()[y.rank() - 2], std::move(rule)));
  SG_RETURN_IF_ERROR(op.RequireBroadcast(BatchOf(x), BatchOf(y)));
  return EmitMatMul(x, y);
}

absl::StatusOr<Outputs> LowerMatMul(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, 0, 1));
  SG_RETURN_IF_ERROR(RequireNumeric(dtype));
  if (op.input(0).rank() == 0 || op.input(1).rank() == 0) {
    return Invalid("neither input may have rank 0; use Multiply");
  }
  Expr x = ForMatMul(op.input(0)), y = ForMatMul(op.input(1));
  if (x.rank() == 1) x = x.Reshape({1, x.shape()[0]});
  if (y.rank() == 1) y = y.Reshape({y.shape()[0], 1});
  SG_ASSIGN_OR_RETURN(const Expr product,
                      CheckedProduct(op, x, y, "x must have a column for each row of y"));
  Shape shape = product.shape();
  if (op.input(0).rank() == 1) shape.erase(shape.end() - 2);
  if (op.input(1).rank() == 1) shape.pop_back();
  return product.Reshape(shape).Cast(dtype);
}

Dim HeadsOf(Expr x) { return x.rank() > 2 ? x.shape()[x.rank() - 3] : Dim(1); }

// Splits the axis of the heads into `groups` and the heads of each.
Expr InGroups(Expr x, const Dim& groups) {
  if (x.rank() <= 2) return x;
  Shape shape = x.shape();
  const auto heads = shape.end() - 3;
  const Dim own = *heads == 1 ? Dim(1) : groups;
  *heads = *heads / own;
  shape.insert(heads, own);
  return x.Reshape(shape);
}

// Repeats each head, of which a mask may have only one or all.
absl::StatusOr<Expr> WithHeads(Lowering& op, Expr x, const Dim& heads, bool is_mask,
                               const std::string& rule) {
  Shape whole = x.shape();
  whole.end()[-3] = heads;
  if (is_mask) return op.Broadcast(x, whole, "mask");
  const Dim own = HeadsOf(x);
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, own, rule));
  SG_RETURN_IF_ERROR(op.Require(heads / own * own, Guard::kEqual, heads, rule));
  const Expr apart = InGroups(x, own);
  Shape repeated = apart.shape();
  repeated.end()[-3] = heads / own;
  return apart.BroadcastTo(repeated).Reshape(whole);
}

// `operands` are the query, the key, the value and perhaps the mask.
absl::StatusOr<Expr> AttentionByHeads(Lowering& op, absl::Span<const Expr> operands) {
  const Expr query = operands[0], key = operands[1], value = operands[2];
  Emitter& emitter = *query.emitter;
  SG_ASSIGN_OR_RETURN(Expr scores,
                      CheckedProduct(op, query, key.MoveAxis(key.rank() - 1, key.rank() - 2),
                                     "query and key must have the same depth"));
  // At a depth of 0 the scores are 0, and an infinite scale would make them NaN.
  const Expr one = scores.Like(1);
  const Expr depth =
      Map(MapFn::kMaximum, {emitter.FromDims({query.shape().back()}, {}).Cast(one.dtype()), one});
  const std::optional<double> scale = op.number("scale");
  scores = scores * (scale ? one.Like(*scale) : one / Map(MapFn::kSqrt, {depth}));

  // Which keys each query sees, in the shape of the masks, which the heads as a rule share. It
  // stays empty if every query is sure to see one.
  std::optional<Expr> seen;
  const Expr hidden = scores.Like(-std::numeric_limits<double>::infinity());
  if (operands.size() > 3) {
    const bool adds_mask = operands[3].dtype() != DType::kBool;
    const Expr mask = adds_mask ? operands[3].Cast(scores.dtype()) : operands[3];
    SG_ASSIGN_OR_RETURN(const Expr spread, op.Broadcast(mask, scores.shape(), "mask"));
    scores = adds_mask ? scores + spread : Select(spread, scores, hidden);
    seen = adds_mask ? mask != hidden : mask;
  }
  if (op.flag("causal")) {
    const Dim queries = scores.shape()[scores.rank() - 2], keys = scores.shape().back();
    const Expr last_seen = emitter.Iota(queries) + emitter.FromDims({keys - queries}, {});
    const Expr not_later = emitter.Iota(keys) <= last_seen.Reshape({queries, 1});
    scores = Select(not_later, scores, hidden);
    if (seen || (keys - queries).size().value_or(-1) < 0)
      seen = seen ? *seen & not_later : not_later;
  }
  SG_ASSIGN_OR_RETURN(Expr result,
                      CheckedProduct(op, SoftmaxOf(scores, scores.rank() - 1, false), value,
                                     "key and value must have the same length"));
  // The Softmax of a query that sees no key is NaN, which stays within its row of the result. To
  // replace it there costs less than among the scores.
  if (seen) {
    const Expr rows = seen->rank() == 0 ? seen->Reshape({1}) : *seen;
    const AxisSet keys = AxisSet{1} << (rows.rank() - 1);
    SG_ASSIGN_OR_RETURN(const Expr sees_a_key,
                        op.Broadcast(KeepDims(rows.Reduce(ReduceFn::kMax, keys), rows, keys),
                                     result.shape(), "mask"));
    result = Select(sees_a_key, result, one.Like(0));
  }
  return result;
}

// Where heads of the query share a key and a value, they get an axis of their own, along which
// those broadcast.
absl::StatusOr<Expr> DecomposedAttention(Lowering& op, absl::Span<const Expr> operands) {
  const Dim heads = HeadsOf(operands[0]),
            groups = HeadsOf(
                operands[HeadsOf(operands[1]) == 1 || HeadsOf(operands[1]) == heads ? 2 : 1]);
  if (heads == groups || heads == 1 || groups == 1) return AttentionByHeads(op, operands);
  const std::string divides = "the query's heads must be a multiple of those of key and value";
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, groups, divides));
  SG_RETURN_IF_ERROR(op.Require(heads / groups * groups, Guard::kEqual, heads, divides));
  std::vector<Expr> grouped;
  for (Expr operand : operands) {
    const Dim own = HeadsOf(operand);
    const bool is_mask = grouped.size() == 3;
    if (own != 1 && own != heads && (own != groups || is_mask)) {
      SG_ASSIGN_OR_RETURN(operand, WithHeads(op, operand, heads, is_mask, divides));
    }
    grouped.push_back(InGroups(operand, groups));
  }
  SG_ASSIGN_OR_RETURN(const Expr result, AttentionByHeads(op, grouped));
  Shape shape = result.shape();
  *(shape.erase(shape.end() - 4)) = heads;
  return result.Reshape(shape);
}

absl::StatusOr<Outputs> LowerAttention(Lowering& op) {
  const bool adds_mask = op.has_input(3) && op.input(3).dtype() != DType::kBool;
  if (adds_mask && !IsFloat(op.input(3).dtype())) return Invalid("mask must be bool or a float");
  SG_RETURN_IF_ERROR(adds_mask ? RequireOneFloat(op, {0, 1, 2, 3})
                               : RequireOneFloat(op, {0, 1, 2}));
  std::vector<Expr> operands;
  for (int i = 0; i < 3; ++i) {
    if (op.input(i).rank() < 2) return Invalid(op.input_name(i), " must have rank 2 or more");
    operands.push_back(ForCompute(op.input(i)));
  }
  if (op.has_input(3)) operands.push_back(op.input(3));

  absl::Status status;
  const auto decompose = [&](absl::Span<const Expr> in) {
    const absl::StatusOr<Expr> result = DecomposedAttention(op, in);
    status = result.status();
    return result.value_or(in[0]);
  };
  // A kernel is compiled for one depth.
  const int64_t depth = operands[0].shape().back().size().value_or(0);
  const double scale = op.number("scale").value_or(1 / std::sqrt(static_cast<float>(depth)));
  const Expr result =
      depth == 0
          ? decompose(operands)
          : EmitComposite({"attention",
                           prim::Composite::kAttention,
                           {{"depth", depth}, {"scale", scale}, {"causal", op.flag("causal")}}},
                          operands, decompose);
  SG_RETURN_IF_ERROR(status);
  return result.Cast(op.input(0).dtype());
}

constexpr OpDef kMatMul = BinaryOp("MatMul", LowerMatMul,
                                   "The matrix product of the last two axes; the others broadcast. "
                                   "Of rank 1, x is a row and y a column. Integers wrap");
constexpr OpDef kSoftmax{
    "Softmax",
    {"x"},
    {"result"},
    {kAxisAttr},
    LowerSoftmax<false>,
    "e^x over its sum along `axis` (-1), for floats. Where the largest is not finite, NaN"};
constexpr OpDef kLogSoftmax{
    "LogSoftmax",       {"x"},
    {"result"},         {kAxisAttr},
    LowerSoftmax<true>, "The logarithm of `Softmax`, without its underflow"};
constexpr OpDef kEinsum{
    .name = "Einsum",
    .inputs = {"operands"},
    .outputs = {"result"},
    .attrs = {{"equation", AttrKind::kString, true}},
    .lower = LowerEinsum,
    .doc = "Sums of products by an `equation` such as `bij,bjk->bik`, as in NumPy. Integers wrap",
    .variadic = true};
constexpr OpDef kAttention{
    "Attention",
    {"query", "key", "value", "mask"},
    {"result"},
    {{"scale", AttrKind::kFloat}, {"causal", AttrKind::kBool}},
    LowerAttention,
    "[Scaled dot-product attention](op-rules.md#attention) on floats [..., heads, length, depth]",
    1};

constexpr const OpDef* kOps[] = {&kMatMul, &kEinsum, &kSoftmax, &kLogSoftmax, &kAttention};

}  // namespace

OpRegistry LayerOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value MatMul(const Operand& x, const Operand& y) { return Apply(internal::kMatMul, {&x, &y})[0]; }

Value Softmax(const Operand& x, const SoftmaxOptions& options) {
  return Apply(internal::kSoftmax, {&x}, {{"axis", options.axis}})[0];
}

Value LogSoftmax(const Operand& x, const SoftmaxOptions& options) {
  return Apply(internal::kLogSoftmax, {&x}, {{"axis", options.axis}})[0];
}

Value Einsum(std::string_view equation, const Operands& operands) {
  return ApplyToAll(internal::kEinsum, operands, {{"equation", std::string(equation)}})[0];
}

Value Attention(const Operand& query, const Operand& key, const Operand& value, const Operand& mask,
                const AttentionOptions& options) {
  std::vector<internal::Attr> attrs = internal::Flags({{"causal", options.causal}});
  if (options.scale) attrs.push_back({"scale", *options.scale});
  return Apply(internal::kAttention, {&query, &key, &value, &mask}, std::move(attrs))[0];
}

}  // namespace stillgraph
