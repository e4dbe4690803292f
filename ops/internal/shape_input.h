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

// Calls `lower` with the shape that input 1 holds. If those values are known only in a run, the
// node becomes value-dependent instead.
absl::StatusOr<Outputs> WithRequestedShape(Lowering& op,
                                           absl::StatusOr<Outputs> (*lower)(Lowering&, Shape));

// The attribute `name`, which is not negative.
absl::StatusOr<Dim> RequestedSize(Lowering& op, std::string_view name);

}  // namespace stillgraph::internal
