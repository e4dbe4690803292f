// For ops that are told a shape.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/lowering.h"

namespace stillgraph::internal {

inline constexpr AttrDef kShapeAttr{"shape", AttrKind::kDims};

inline constexpr AttrDef kSymbolAttr{"symbol", AttrKind::kString};

inline std::vector<Attr> SymbolAttrs(const std::optional<std::string>& symbol) {
  return symbol ? std::vector<Attr>{{"symbol", *symbol}} : std::vector<Attr>{};
}

// From the attribute "shape", or from the values of an input, which must be known before a run.
absl::StatusOr<Shape> RequestedShape(Lowering& op, int input);

// The result of `lower` for that shape, with input 1. But if its values
// are known only in a run, the node is left open.
absl::StatusOr<Outputs> WithRequestedShape(Lowering& op,
                                           absl::StatusOr<Outputs> (*lower)(Lowering&, Shape));

// The attribute `name`, which is not negative.
absl::StatusOr<Dim> RequestedSize(Lowering& op, std::string_view name);

}  // namespace stillgraph::internal
