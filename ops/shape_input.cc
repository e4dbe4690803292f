#include "stillgraph/ops/shape_input.h"

#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {

absl::StatusOr<Shape> RequestedShape(Lowering& op, int input) {
  const std::optional<Shape> given = op.sizes("shape");
  if (op.has_input(input) == given.has_value()) {
    return Invalid("takes the new shape either as the attribute \"shape\" or as an input");
  }
  if (given) return *given;
  const Expr sizes = op.input(input);
  if (sizes.rank() != 1 || !IsSigned(sizes.dtype())) {
    return Invalid("shape must be a rank-1 tensor of signed integers");
  }
  const std::optional<std::vector<Dim>> dims = sizes.AsDims();
  if (!dims) return Invalid("shape must come from constants and Shape, not from a feed's values");
  return Shape(dims->begin(), dims->end());
}

absl::StatusOr<Dim> RequestedSize(Lowering& op, std::string_view name) {
  Dim size = *op.size(name);
  SG_RETURN_IF_ERROR(
      op.Require(0, Guard::kAtMost, size, absl::StrCat(name, " cannot be negative")));
  return size;
}

}  // namespace stillgraph::internal
