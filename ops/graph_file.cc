#include "stillgraph/ops/graph_file.h"

#include <filesystem>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/new_file.h"
#include "stillgraph/engine/io/safetensors/safetensors_format.h"
#include "stillgraph/engine/io/safetensors/side_files.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/engine/serialize/graph_proto.h"
#include "stillgraph/ops/internal/onnx_signature.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace {

using internal::NewFile;

constexpr std::string_view kSideExtension = ".safetensors";

absl::StatusOr<GraphFormat> FormatFor(std::string_view path) {
  const std::string extension = internal::ExtensionOf(path);
  if (extension == ".binpb" || extension == ".pb") return GraphFormat::kBinary;
  if (extension == ".txtpb" || extension == ".pbtxt" || extension == ".textproto") {
    return GraphFormat::kText;
  }
  return internal::Invalid(path, ": name a graph file .txtpb for text or .binpb for binary");
}

int64_t LeastSideBytes(const Graph& graph, SaveOptions::Weights weights) {
  constexpr int64_t kMaxInline = 64 << 20, kLarge = 1 << 10;
  if (weights == SaveOptions::kSide) return 0;
  const bool heavy =
      weights == SaveOptions::kAutomatic && internal::TensorBytesOf(graph) > kMaxInline;
  return heavy ? kLarge : INT64_MAX;
}

absl::StatusOr<std::string> Serialize(const Graph& graph, GraphFormat format,
                                      internal::SideFile& side) {
  return format == GraphFormat::kText ? internal::WriteGraphText(graph, side)
                                      : internal::WriteGraphBinary(graph, side);
}

}  // namespace

absl::StatusOr<Graph> LoadGraph(std::string_view path, const LoadOptions& options) {
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file,
                      internal::ReadFile(path, internal::kMaxProtobufBytes));
  return ParseGraph(file.bytes, path, internal::WithFolderOf(path, options));
}

absl::StatusOr<Graph> ParseGraph(std::string_view bytes, std::string_view source,
                                 const LoadOptions& options) {
  SG_RETURN_IF_ERROR(internal::Within(source, internal::RefuseLfsPointer(bytes)));
  if (internal::LooksLikeOnnx(bytes))
    return internal::Invalid(source, ": this is an ONNX model, which LoadOnnx reads");
  const internal::OpRegistry standard = internal::StandardOps();
  std::vector<const internal::OpDef*> ops(standard.begin(), standard.end());
  for (const CustomOp& custom : options.custom_ops) {
    const internal::OpDef& op = custom.op_def();
    if (std::ranges::count(ops, op.name, &internal::OpDef::name) > 0) {
      return internal::Invalid("two ops are named ", internal::Quoted(op.name));
    }
    ops.push_back(&op);
  }
  internal::SideFiles side_files(options.side_folder, options.map_weights);
  return internal::ReadGraph(bytes, source, ops, [&](std::string_view file, std::string_view name) {
    return side_files.Find(file, name);
  });
}

absl::Status SaveGraph(const Graph& graph, std::string_view path, const SaveOptions& options) {
  SG_ASSIGN_OR_RETURN(const GraphFormat format, FormatFor(path));
  const std::string side_path = absl::StrCat(path, kSideExtension);
  internal::SideFile side{std::filesystem::path(side_path).filename(),
                          LeastSideBytes(graph, options.weights)};
  SG_ASSIGN_OR_RETURN(const std::string bytes,
                      internal::Within(path, Serialize(graph, format, side)));
  SG_ASSIGN_OR_RETURN(const auto file, NewFile::Create(path));
  SG_RETURN_IF_ERROR(file->Append(bytes));
  if (side.tensors.empty()) return file->Commit();

  if (!internal::IsValidName(side.name)) {
    return internal::Invalid(
        path, ": a graph with a side file needs a UTF-8 name with no control characters");
  }
  SG_ASSIGN_OR_RETURN(const auto side_file, NewFile::Create(side_path));
  SG_RETURN_IF_ERROR(internal::WriteSafetensors(side.tensors, side_path, *side_file));
  // The graph goes last, so that whoever finds it also finds its weights.
  return NewFile::CommitAll({side_file.get(), file.get()});
}

absl::StatusOr<std::string> SerializeGraph(const Graph& graph, GraphFormat format) {
  internal::SideFile none;
  return Serialize(graph, format, none);
}

}  // namespace stillgraph
