// For ops that are told a shape.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/lowering.h"

namespace stillgraph::internal {

inline constexpr AttrDef kShapeAttr{"shape", AttrKind::kDims};

// From the attribute "shape", or from the values of an input, which must be known before a run.
absl::StatusOr<Shape> RequestedShape(Lowering& op, int input);

// The attribute `name`, which is not negative.
absl::StatusOr<Dim> RequestedSize(Lowering& op, std::string_view name);

}  // namespace stillgraph::internal
