// What the ops on quantised tensors share.
#pragma once

#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {

// `x` less input `zero_point`, if that is there, as i32. One of rank 1 runs along `axis`.
Value Centred(const NodeContext& n, const Value& x, int zero_point, int64_t axis);

struct Quantised {
  Value bytes, scale, zero_point;
};

// Quantises over the range of `x`, extended to include 0.
Quantised QuantiseDynamically(const Value& x);

}  // namespace stillgraph::importer
