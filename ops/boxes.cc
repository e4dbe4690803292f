#include "stillgraph/ops/boxes.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

using enum DType;

// Broadcasts the boxes to the scores.
absl::StatusOr<Expr> BoxesOf(Lowering& op) {
  const Expr given = op.input(0);
  Shape shape = op.input(1).shape();
  const std::string rule = "boxes must end in [n, 4], where scores end in [n]";
  if (given.rank() < 2) return Invalid(rule);
  SG_RETURN_IF_ERROR(op.Require(given.shape().back(), Guard::kEqual, 4, rule));
  SG_RETURN_IF_ERROR(
      op.Require(given.shape()[given.rank() - 2], Guard::kEqual, shape.back(), rule));
  shape.push_back(4);
  return op.Broadcast(given.Cast(kF32), shape, "boxes");
}

// From the boxes, the scores, the threshold, the most to keep, and perhaps the score to beat.
Expr SortAndSuppress(absl::Span<const Expr> in) {
  const Shape shape = in[1].shape();
  const Dim rows = ElementCount(absl::MakeConstSpan(shape).first(shape.size() - 1));
  const Expr corners = in[0].Reshape({rows, shape.back(), 4});
  const Expr first = corners.Slice(2, 0, 2), second = corners.Slice(2, 2, 2);
  const Expr boxes =
      Concat({Map(MapFn::kMinimum, {first, second}), Map(MapFn::kMaximum, {first, second})}, 2);
  const Expr scores = in[1].Reshape({rows, shape.back()});
  const Expr order = scores.Emit(prim::Sort{.descending = true}, {kI64, scores.shape()});
  const Expr candidates = in.size() > 4
                              ? in[4] < TakeAlong(scores, order, 1)
                              : scores.emitter->Constant(true, kBool).BroadcastTo(scores.shape());
  const Expr kept = TakeAlong(boxes, order.View({0, 1, prim::kNoAxis}, boxes.shape()), 1)
                        .Emit(prim::Nms{}, candidates.type(),
                              {candidates, in[2].Reshape({1}), in[3].Reshape({1})});
  return TakeAlong(kept, order.Emit(prim::Sort{.descending = false}, order.type()), 1)
      .Reshape(shape);
}

absl::StatusOr<Outputs> LowerNonMaxSuppression(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireFloat(op, 0));
  SG_RETURN_IF_ERROR(RequireFloat(op, 1));
  const Shape& shape = op.input(1).shape();
  if (shape.empty()) return Invalid("scores cannot have rank 0");
  for (const int i : {2, 3, 4}) {
    if (op.has_input(i) && op.input(i).rank() != 0)
      return Invalid(op.input_name(i), " must have rank 0");
  }
  if (op.has_input(4) && !IsInteger(op.input(4).dtype())) return Invalid("most must be an integer");
  SG_ASSIGN_OR_RETURN(const Expr boxes, BoxesOf(op));
  const Expr scores = ForCompute(op.input(1));
  std::vector<Expr> operands = {
      boxes, scores, op.input(2).Cast(kF32),
      op.has_input(4) ? CastClampingIntegers(op.input(4), kI64) : op.Constant(INT64_MAX, kI64)};
  if (op.has_input(3)) operands.push_back(op.input(3).Cast(scores.dtype()));
  if (scores.dtype() != kF32) return SortAndSuppress(operands);
  return EmitComposite({"nms", prim::Composite::kOpaque}, operands, SortAndSuppress);
}

constexpr OpDef kNonMaxSuppression{
    "NonMaxSuppression",
    {"boxes", "scores", "threshold", "above", "most"},
    {"kept"},
    {},
    LowerNonMaxSuppression,
    "Bools in the shape of scores, [..., n]. From the highest score down, a box is kept unless its "
    "intersection over union, in f32, with a kept one is above threshold. A row keeps at most "
    "most, "
    "and only of scores higher than above",
    2};

constexpr const OpDef* kOps[] = {&kNonMaxSuppression};

}  // namespace

OpRegistry BoxOps() { return kOps; }

}  // namespace internal

Value NonMaxSuppression(const Operand& boxes, const Operand& scores, const Operand& threshold,
                        const SuppressionOptions& options) {
  return Apply(internal::kNonMaxSuppression,
               {&boxes, &scores, &threshold, &options.above, &options.most})[0];
}

}  // namespace stillgraph
