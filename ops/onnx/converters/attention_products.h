// The two products of attention as exporters write them. Their right operand is a cache, which the
// exporter first scales, reshapes and repeats for each head. That would copy all of it for each
// token.
#pragma once

#include "stillgraph/ops/onnx/converters/values.h"

namespace stillgraph::importer {

// MatMul(x, y), reading what `y` was made of where it lies.
Value ProductInPlace(Value x, Value y);

}  // namespace stillgraph::importer
