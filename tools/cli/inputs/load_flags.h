// The flags that say how a graph is loaded, which every command that opens one has.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/ops/onnx/onnx.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/inputs/input_files.h"

namespace stillgraph::cli {

struct LoadFlags {
  std::vector<Flag> Flags();

  // Loads the libraries of ops. The options have no sizes.
  absl::StatusOr<OnnxOptions> Options(InputFiles& files) const;
  // Gives a graph in which the symbols of --dim are numbers.
  absl::StatusOr<Graph> Open(const std::string& path, InputFiles& files) const;
  // For the commands that measure a graph as a service would compile it, for any sizes. Only a
  // model that cannot be imported so gets the numbers, and `dims` is then empty.
  absl::StatusOr<Graph> OpenSymbolic(const std::string& path, InputFiles& files);

  std::vector<std::string> libraries, dims;
  bool row_scales = false;  // Only `convert` has a flag for it.
};

}  // namespace stillgraph::cli
