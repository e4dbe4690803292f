#include "stillgraph/tools/cli/outputs/graph_output.h"

#include <sys/stat.h>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/tools/cli/exit_code.h"

namespace stillgraph::cli {
namespace {

std::optional<ino_t> InodeOf(const std::string& path) {
  struct stat info;
  return stat(path.c_str(), &info) == 0 ? std::optional(info.st_ino) : std::nullopt;
}

}  // namespace

bool HasGraphExtension(std::string_view path) {
  const std::string extension = internal::ExtensionOf(path);
  return extension == ".txtpb" || extension == ".pbtxt" || extension == ".textproto" ||
         extension == ".binpb" || extension == ".pb";
}

Flag GraphOutput::WeightsFlag() {
  return Flag{"--weights", &weights, "WHERE",
              "Keep a graph's tensors inline or in a side file; by default, by their size"}
      .Offering({"inline", "side"});
}

absl::Status GraphOutput::CheckFlags() const {
  if (!HasGraphExtension(path)) {
    return WrongUsage(path, ": name a graph file .txtpb for text or .binpb for binary");
  }
  if (!weights || weights == "inline" || weights == "side") return absl::OkStatus();
  return WrongUsage("--weights takes inline or side, not ", internal::Quoted(*weights));
}

absl::Status GraphOutput::CheckSpares(const InputFiles& inputs) const {
  SG_RETURN_IF_ERROR(inputs.CheckSparedBy("the output", path));
  if (weights == "inline") return absl::OkStatus();
  return inputs.CheckSparedBy("the output's side file", path + ".safetensors");
}

absl::StatusOr<std::vector<std::string>> GraphOutput::Save(const Graph& graph) const {
  SaveOptions options;
  if (weights) options.weights = weights == "side" ? SaveOptions::kSide : SaveOptions::kInline;
  // An older save may have left a side file. A new one is another file, made while that one lives.
  const std::string side = path + ".safetensors";
  const std::optional<ino_t> old_side = InodeOf(side);
  SG_RETURN_IF_ERROR(SaveGraph(graph, path, options));
  return InodeOf(side) == old_side ? std::vector{path} : std::vector{path, side};
}

}  // namespace stillgraph::cli
