// A model in the QDQ format spells an op on integers as DequantizeLinear, the op on floats, and
// QuantizeLinear. These functions look at what made their operands, and keep to the integers where
// those are at hand. Nothing then reads the floats, so they are never computed.
#pragma once

#include <optional>

#include "stillgraph/ops/convolution.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {

// MatMul, Conv and Transpose.
Value ProductOf(Builder& builder, const Value& x, const Value& y);
Value ConvOf(const NodeContext& n, const ConvOptions& options);
Value Transposed(const Value& x, const Ints& order);

// QuantizeLinear of f32, by a scale and a zero point that broadcast.
Value Requantize(const Value& x, const Value& scale, const Value& zero_point);
// The same for what has been divided by the scale already.
Value RoundSteps(const Value& steps, const Value& zero_point);

// Converts a node that only moves or picks elements on the integers of its first input. It gives
// nothing for any other node.
std::optional<Results> ConvertOnIntegers(const Converter& converter, const NodeContext& n);

}  // namespace stillgraph::importer
