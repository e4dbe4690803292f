// For ops that are told a shape.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {

inline constexpr AttrDef kShapeAttr{"shape", AttrKind::kDims};

inline constexpr AttrDef kSymbolAttr{"symbol", AttrKind::kString};

inline std::vector<Attr> SymbolAttrs(const std::optional<std::string>& symbol) {
  return symbol ? std::vector<Attr>{{"symbol", *symbol}} : std::vector<Attr>{};
}

// From the attribute "shape", or from the values of an input, which must be known before a run.
absl::StatusOr<Shape> RequestedShape(Lowering& op, int input);

// As RequestedShape for input 1, but a size that only a run knows is left invalid, and makes the
// node value-dependent. Lowering::MeasureSizes gives those their symbols.
absl::StatusOr<Shape> PartlyKnownShape(Lowering& op);

// The attribute `name`, which is not negative.
absl::StatusOr<Dim> RequestedSize(Lowering& op, std::string_view name);

}  // namespace stillgraph::internal
