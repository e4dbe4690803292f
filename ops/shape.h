// Ops on the shapes of tensors.
#pragma once

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// The same elements, in row-major order, in another shape. One size may be -1, to be inferred;
// 0 is a size. Symbols are those of the placeholders: `Reshape(x, {Dim("rows") * 3})`.
Value Reshape(const Operand& x, const Shape& shape);

// The same, with the sizes in a rank-1 integer Value that is made from constants and ShapeOf.
Value ReshapeTo(const Operand& x, const Operand& sizes);

// The sizes of `x`, as i64[rank]. In a graph file the op is "Shape".
Value ShapeOf(const Operand& x);

}  // namespace stillgraph
