// For the interfaces that take a graph of ours and an ONNX model alike.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/ops/onnx/onnx.h"

namespace stillgraph::internal {

// It is a model if its content or its extension says so. Only a model can be given sizes.
absl::StatusOr<Graph> LoadGraphOrModel(std::string_view path, const OnnxOptions& options = {});
absl::StatusOr<Graph> ParseGraphOrModel(std::string_view bytes, std::string_view source = "graph",
                                        const OnnxOptions& options = {});

}  // namespace stillgraph::internal
