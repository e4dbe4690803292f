// From the bytes of an ONNX file to a graph.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/ops/onnx/onnx.h"

namespace stillgraph::importer {

absl::StatusOr<Graph> ImportFile(const internal::FileBytes& file, std::string_view source,
                                 const OnnxOptions& options);

}  // namespace stillgraph::importer
