// Tells an ONNX model from a graph file, for programs that may not link the importer.
#pragma once

#include <string_view>

namespace stillgraph::internal {

// Whether the bytes begin with the fields that every ONNX model has, and no graph of ours.
bool LooksLikeOnnx(std::string_view bytes);

}  // namespace stillgraph::internal
