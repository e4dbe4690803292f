#include "stillgraph/ops/onnx/onnx.h"

#include <limits>

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/ops/onnx/importer.h"

namespace stillgraph {

using internal::Invalid;

absl::StatusOr<Graph> LoadOnnx(std::string_view path, const OnnxOptions& options) {
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file, internal::ReadProtobufFile(path));
  OnnxOptions with_folder = options;
  if (!options.side_folder) with_folder.side_folder = internal::FolderOf(path);
  return ParseOnnx(file.bytes, path, with_folder);
}

absl::StatusOr<Graph> ParseOnnx(std::string_view bytes, std::string_view source,
                                const OnnxOptions& options) {
  if (bytes.empty()) return Invalid(source, ": the file is empty");
  SG_RETURN_IF_ERROR(internal::Within(source, internal::RefuseLfsPointer(bytes)));
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return Invalid(source,
                   ": an ONNX file cannot be larger than 2 GiB; its weights can be external");
  }
  const auto model = std::make_shared<proto::onnx::Model>();
  if (!model->ParseFromString(bytes) || !model->has_graph()) {
    return Invalid(source, ": not a readable ONNX model: the file is truncated, damaged or of ",
                   "another kind");
  }
  return importer::Import(model, source, options);
}

}  // namespace stillgraph
