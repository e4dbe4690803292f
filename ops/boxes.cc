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

// Reshapes the boxes to [rows, n, 4], with the lower bounds first.
absl::StatusOr<Expr> BoxesOf(Lowering& op, const Dim& rows) {
  const Expr given = op.input(0);
  Shape shape = op.input(1).shape();
  const std::string rule = "boxes must end in [n, 4], where scores end in [n]";
  if (given.rank() < 2) return Invalid(rule);
  SG_RETURN_IF_ERROR(op.Require(given.shape().back(), Guard::kEqual, 4, rule));
  SG_RETURN_IF_ERROR(
      op.Require(given.shape()[given.rank() - 2], Guard::kEqual, shape.back(), rule));
  const Dim length = shape.back();
  shape.push_back(4);
  SG_ASSIGN_OR_RETURN(Expr boxes, op.Broadcast(given.Cast(kF32), shape, "boxes"));
  boxes = boxes.Reshape({rows, length, 4});
  const Expr first = boxes.Slice(2, 0, 2), second = boxes.Slice(2, 2, 2);
  return Concat({Map(MapFn::kMinimum, {first, second}), Map(MapFn::kMaximum, {first, second})}, 2);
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
  const Dim rows = ElementCount(absl::MakeConstSpan(shape).first(shape.size() - 1));
  const Dim length = shape.back();
  SG_ASSIGN_OR_RETURN(const Expr boxes, BoxesOf(op, rows));
  const Expr scores = ForCompute(op.input(1)).Reshape({rows, length});
  const Expr order = scores.Emit(prim::Sort{.descending = true}, {kI64, scores.shape()});

  const Expr candidates = op.has_input(3)
                              ? op.input(3).Cast(scores.dtype()) < TakeAlong(scores, order, 1)
                              : op.Constant(true, kBool).BroadcastTo(scores.shape());
  const Expr most =
      op.has_input(4) ? CastClampingIntegers(op.input(4), kI64) : order.Like(INT64_MAX);
  const Expr kept = TakeAlong(boxes, order.View({0, 1, prim::kNoAxis}, boxes.shape()), 1)
                        .Emit(prim::Nms{}, candidates.type(),
                              {candidates, op.input(2).Cast(kF32).Reshape({1}), most.Reshape({1})});
  return TakeAlong(kept, order.Emit(prim::Sort{.descending = false}, order.type()), 1)
      .Reshape(shape);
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
