// What the ops on quantized tensors share.
#pragma once

#include "stillgraph/ops/onnx/import/node_context.h"
#include "stillgraph/ops/quantization.h"

namespace stillgraph::importer {

// One number, or one for each position on an axis of `x`, laid out to broadcast against it.
Value Along(const Value& parameter, const Value& x, int64_t axis);
// Likewise the input `zero_point`, if that is there.
Operand ZeroPoint(const NodeContext& n, int zero_point, const Value& x, int64_t axis);

// Quantizes input 0 over its own range, or over that of each row or item if the user asked for
// that.
Quantized QuantizeDynamically(const NodeContext& n);
// Input 1 of a product that may have such a factor.
Value SecondFactor(const NodeContext& n);

Results ConvertQuantizeLinear(const NodeContext& n);
Results ConvertDequantizeLinear(const NodeContext& n);
Results ConvertQLinearConv(const NodeContext& n);

}  // namespace stillgraph::importer
