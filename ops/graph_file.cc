#include "stillgraph/ops/graph_file.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/graph/graph_proto.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/ops/registry.h"

namespace stillgraph {

absl::StatusOr<Graph> LoadGraph(std::string_view path, const LoadOptions& options) {
  constexpr int64_t kProtobufLimit = int64_t{1} << 31;
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file, internal::ReadFile(path, kProtobufLimit));
  return ParseGraph(file.bytes, path, options);
}

absl::StatusOr<Graph> ParseGraph(std::string_view bytes, std::string_view source,
                                 const LoadOptions& options) {
  const internal::OpRegistry standard = internal::StandardOps();
  std::vector<const internal::OpDef*> ops(standard.begin(), standard.end());
  for (const CustomOp& custom : options.custom_ops) {
    const internal::OpDef& op = custom.op_def();
    if (std::ranges::count(ops, op.name, &internal::OpDef::name) > 0) {
      return internal::Invalid("two ops are named ", internal::Quoted(op.name));
    }
    ops.push_back(&op);
  }
  return internal::ReadGraph(bytes, source, ops);
}

absl::Status SaveGraph(const Graph& graph, std::string_view path) {
  const std::string extension = internal::ExtensionOf(path);
  const bool binary = extension == ".binpb" || extension == ".pb";
  if (!binary && extension != ".txtpb" && extension != ".pbtxt" && extension != ".textproto") {
    return internal::Invalid(path, ": name a graph file .txtpb for text or .binpb for binary");
  }
  SG_ASSIGN_OR_RETURN(const std::string bytes,
                      SerializeGraph(graph, binary ? GraphFormat::kBinary : GraphFormat::kText));
  return internal::WriteFile(path, {bytes});
}

absl::StatusOr<std::string> SerializeGraph(const Graph& graph, GraphFormat format) {
  return format == GraphFormat::kText ? internal::WriteGraphText(graph)
                                      : internal::WriteGraphBinary(graph);
}

}  // namespace stillgraph
