// For the interfaces that take a graph of ours and any model that we import alike.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/ops/onnx/onnx.h"

namespace stillgraph::internal {

// Its content says which it is, or the extension .onnx does. Only `row_scales` is for ONNX alone.
absl::StatusOr<Graph> LoadGraphOrModel(std::string_view path, const OnnxOptions& options = {});
absl::StatusOr<Graph> ParseGraphOrModel(std::string_view bytes, std::string_view source = "graph",
                                        const OnnxOptions& options = {});

}  // namespace stillgraph::internal
