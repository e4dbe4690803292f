#include "stillgraph/ops/onnx/onnx.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/ops/onnx/import/model_file.h"

namespace stillgraph {

absl::StatusOr<Graph> LoadOnnx(std::string_view path, const OnnxOptions& options) {
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file,
                      internal::MapFile(path, internal::kMaxProtobufBytes));
  return importer::ImportFile(file, path, internal::WithFolderOf(path, options));
}

absl::StatusOr<Graph> ParseOnnx(std::string_view bytes, std::string_view source,
                                const OnnxOptions& options) {
  return importer::ImportFile({bytes}, source, options);
}

}  // namespace stillgraph
