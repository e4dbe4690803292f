// Ops on sparse tensors in coordinate form: a row of indices for each entry, and a dense shape.
#pragma once

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct SparseReshapeResult {
  Value indices;  // [nnz, S]
  Value shape;    // [S], with any -1 resolved.
};

// Gives each entry the indices that it would have after a dense reshape, and keeps their order.
// `indices` is [nnz, R], `shape` is [R] and `new_shape` is [S]; all are i32, or all i64. R and S
// are numbers, not symbols. One size in `new_shape` may be -1; 0 is a size.
SparseReshapeResult SparseReshape(const Operand& indices, const Operand& shape,
                                  const Operand& new_shape);

// A tensor of `fill`, or of zeros, with `values` at `indices` [nnz, R]. The values are [nnz], or
// one for all. Of repeated indices the last wins.
Value SparseToDense(const Operand& indices, const Operand& values, const Shape& shape,
                    const Operand& fill = std::nullopt);

}  // namespace stillgraph
