// Replays a model's nodes through a Builder.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/ops/onnx/model.pb.h"
#include "stillgraph/ops/onnx/onnx.h"

namespace stillgraph::importer {

// The model's tensors may point into `file`, from which it was parsed.
absl::StatusOr<Graph> Import(const proto::onnx::ModelProto& model, const internal::FileBytes& file,
                             std::string_view source, const OnnxOptions& options);

}  // namespace stillgraph::importer
