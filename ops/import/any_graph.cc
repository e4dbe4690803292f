#include "stillgraph/ops/import/any_graph.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/with_feeds.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/engine/serialize/graph_proto.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/ops/internal/onnx_signature.h"
#include "stillgraph/ops/onnx/import/model_file.h"
#include "stillgraph/ops/tree_models/readers.h"
#include "stillgraph/ops/tree_models/tree_models.h"

namespace stillgraph::internal {
namespace {

absl::StatusOr<Graph> Read(const FileBytes& file, std::string_view source,
                           const OnnxOptions& options) {
  // Only a few short texts come before the field that marks a model.
  SG_ASSIGN_OR_RETURN(const FileBytes start, ReadStart(file, 1 << 20));
  if (LooksLikeOnnx(start.bytes) || ExtensionOf(source) == ".onnx")
    return importer::ImportFile(file, source, options);
  if (options.row_scales)
    return Invalid(source, ": row scales can be chosen only for an ONNX model");
  SG_ASSIGN_OR_RETURN(const FileBytes whole, ReadStart(file));
  const LoadOptions own{options.custom_ops, options.side_folder, options.map_weights};
  SG_ASSIGN_OR_RETURN(const Graph graph, importer::LooksLikeXgboost(start.bytes)
                                             ? ParseXgboost(whole.bytes, source)
                                         : importer::LooksLikeLightGbm(start.bytes)
                                             ? ParseLightGbm(whole.bytes, source)
                                             : ParseGraph(whole.bytes, source, own));
  absl::StatusOr<Graph> sized = WithFeeds(graph, {}, {options.sizes.begin(), options.sizes.end()});
  // A node's error names its file already.
  return sized.status().message().starts_with(source) ? sized : Within(source, std::move(sized));
}

}  // namespace

absl::StatusOr<Graph> LoadGraphOrModel(std::string_view path, const OnnxOptions& options) {
  SG_ASSIGN_OR_RETURN(const FileBytes file, MapFile(path, kMaxProtobufBytes));
  return Read(file, path, WithFolderOf(path, options));
}

absl::StatusOr<Graph> ParseGraphOrModel(std::string_view bytes, std::string_view source,
                                        const OnnxOptions& options) {
  return Read({bytes}, source, options);
}

}  // namespace stillgraph::internal
