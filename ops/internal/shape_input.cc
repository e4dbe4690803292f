#include "stillgraph/ops/internal/shape_input.h"

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

namespace {

absl::Status CheckShapeIsGiven(Lowering& op, int input) {
  if (op.has_input(input) == op.sizes("shape").has_value()) {
    return Invalid("takes the new shape either as the attribute \"shape\" or as an input");
  }
  if (op.has_input(input) && (op.input(input).rank() != 1 || !IsSigned(op.input(input).dtype()))) {
    return Invalid("shape must be a rank-1 tensor of signed integers");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Shape> RequestedShape(Lowering& op, int input) {
  SG_RETURN_IF_ERROR(CheckShapeIsGiven(op, input));
  if (!op.has_input(input)) return *op.sizes("shape");
  if (op.input(input).shape()[0] == 0) return Shape();
  const std::optional<std::vector<Dim>> dims = op.input(input).Cast(DType::kI64).AsDims();
  if (!dims) return Invalid("shape must come from constants and Shape, not from a feed's values");
  return Shape(dims->begin(), dims->end());
}

absl::StatusOr<Outputs> WithRequestedShape(Lowering& op,
                                           absl::StatusOr<Outputs> (*lower)(Lowering&, Shape)) {
  SG_RETURN_IF_ERROR(CheckShapeIsGiven(op, 1));
  if (!op.has_input(1) && op.attr<std::string>("symbol")) {
    return Invalid("symbol goes only with a shape that is an input");
  }
  const std::optional<int64_t> rank = op.has_input(1) ? op.input(1).shape()[0].size() : 0;
  if (!rank || *rank > kMaxRank)
    return Invalid("shape must have a fixed length of at most ", kMaxRank);
  if (rank == 0 || !op.MustWaitFor(1)) {
    SG_ASSIGN_OR_RETURN(Shape shape, RequestedShape(op, 1));
    return lower(op, std::move(shape));
  }
  std::vector<std::optional<Dim>> numbers(*rank);
  for (size_t axis = 0; const Dim& size : op.input(1).AsDims().value_or(std::vector<Dim>())) {
    if (size.size() >= 0) numbers[axis] = size;
    ++axis;
  }
  return op.DeferShape(1, op.input(0).dtype(), numbers);
}

absl::StatusOr<Dim> RequestedSize(Lowering& op, std::string_view name) {
  Dim size = *op.size(name);
  SG_RETURN_IF_ERROR(
      op.Require(0, Guard::kAtMost, size, absl::StrCat(name, " cannot be negative")));
  return size;
}

}  // namespace stillgraph::internal
