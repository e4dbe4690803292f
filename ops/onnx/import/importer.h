// Replays a model's nodes through a Builder.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/ops/onnx/model.pb.h"
#include "stillgraph/ops/onnx/onnx.h"

namespace stillgraph::importer {

// The graph's constants may lie in the model.
absl::StatusOr<Graph> Import(const std::shared_ptr<const proto::onnx::ModelProto>& model,
                             std::string_view source, const OnnxOptions& options);

}  // namespace stillgraph::importer
