#include "stillgraph/ops/onnx/any_graph.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/graph/graph_proto.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/ops/graph_file.h"

namespace stillgraph::internal {

absl::StatusOr<Graph> LoadGraphOrModel(std::string_view path, OnnxOptions options) {
  SG_ASSIGN_OR_RETURN(const FileBytes file, ReadProtobufFile(path));
  if (!options.side_folder) options.side_folder = FolderOf(path);
  return ParseGraphOrModel(file.bytes, path, options);
}

absl::StatusOr<Graph> ParseGraphOrModel(std::string_view bytes, std::string_view source,
                                        const OnnxOptions& options) {
  if (LooksLikeOnnx(bytes) || ExtensionOf(source) == ".onnx")
    return ParseOnnx(bytes, source, options);
  if (!options.sizes.empty()) return Invalid(source, ": sizes can be fixed only in an ONNX model");
  return ParseGraph(bytes, source, {.side_folder = options.side_folder});
}

}  // namespace stillgraph::internal
