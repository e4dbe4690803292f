// The attributes that ONNX's convolutions share.
#pragma once

#include "stillgraph/ops/convolution.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {

inline constexpr std::string_view kConvAttributes =
    "auto_pad dilations group kernel_shape pads strides";

// Each list has an entry for each axis that slides.
ConvOptions ConvOptionsOf(const NodeContext& n, const Value& x, const Value& weights);

}  // namespace stillgraph::importer
