#include "stillgraph/ops/internal/shape_input.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/ir/size_elements.h"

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
  const Expr sizes = op.input(input);
  const std::vector<Dim> dims = IsSmall(sizes.type()) ? SizesIn(op.graph().primitives, sizes.id)
                                                      : std::vector{DimAlgebra::Invalid()};
  if (!std::ranges::all_of(dims, DimAlgebra::IsValid))
    return Invalid("shape must come from constants and Shape, not from a feed's values");
  return Shape(dims.begin(), dims.end());
}

absl::StatusOr<Shape> PartlyKnownShape(Lowering& op) {
  SG_RETURN_IF_ERROR(CheckShapeIsGiven(op, 1));
  if (!op.has_input(1)) {
    if (op.attr<std::string>("symbol"))
      return Invalid("symbol goes only with a shape that is an input");
    return *op.sizes("shape");
  }
  if (op.input(1).shape()[0].size().value_or(INT64_MAX) > kMaxRank)
    return Invalid("shape must have a fixed length of at most ", kMaxRank);
  const std::vector<Dim> dims = SizesIn(op.graph().primitives, op.input(1).id);
  if (!std::ranges::all_of(dims, DimAlgebra::IsValid)) op.node().deciding_input = 1;
  return Shape(dims.begin(), dims.end());
}

absl::StatusOr<Dim> RequestedSize(Lowering& op, std::string_view name) {
  Dim size = *op.size(name);
  SG_RETURN_IF_ERROR(
      op.Require(0, Guard::kAtMost, size, absl::StrCat(name, " cannot be negative")));
  return size;
}

}  // namespace stillgraph::internal
