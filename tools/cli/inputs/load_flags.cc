#include "stillgraph/tools/cli/inputs/load_flags.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/inspect/made_up_feeds.h"
#include "stillgraph/ops/op_library.h"

namespace stillgraph::cli {

std::vector<Flag> LoadFlags::Flags() {
  return {{"--dim", &dims, "SYMBOL=N", "The size of a symbol"},
          {"--ops", &libraries, "FILE", "A shared library of your own ops, whose code is run"}};
}

absl::StatusOr<OnnxOptions> LoadFlags::Options(InputFiles& files) const {
  OnnxOptions options{.row_scales = row_scales};
  for (const std::string& path : libraries) {
    SG_ASSIGN_OR_RETURN(const std::vector<CustomOp> ops, LoadOpLibrary(path));
    options.custom_ops.insert(options.custom_ops.end(), ops.begin(), ops.end());
    files.Add(path);
  }
  return options;
}

absl::StatusOr<Graph> LoadFlags::Open(const std::string& path, InputFiles& files) const {
  SG_ASSIGN_OR_RETURN(const internal::Bindings sizes, inspect::ParseDims(dims));
  SG_ASSIGN_OR_RETURN(OnnxOptions options, Options(files));
  options.sizes = {sizes.begin(), sizes.end()};
  return files.Open(path, options);
}

absl::StatusOr<Graph> LoadFlags::OpenSymbolic(const std::string& path, InputFiles& files) {
  SG_ASSIGN_OR_RETURN(const OnnxOptions options, Options(files));
  absl::StatusOr<Graph> graph = files.Open(path, options);
  if (graph.ok() || dims.empty()) return graph;
  graph = Open(path, files);
  dims.clear();
  return graph;
}

}  // namespace stillgraph::cli
