// For the commands that write a graph.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/inputs/input_files.h"

namespace stillgraph::cli {

bool HasGraphExtension(std::string_view path);

struct GraphOutput {
  Flag WeightsFlag();
  // Before any work is done.
  absl::Status CheckFlags() const;
  // Refuses to replace an input with the graph, or with the side file that it may get.
  absl::Status CheckSpares(const InputFiles& inputs) const;
  // Gives the paths that it wrote: the graph's, and then its side file's if it has one.
  absl::StatusOr<std::vector<std::string>> Save(const Graph& graph) const;

  std::string path;
  std::optional<std::string> weights;
};

}  // namespace stillgraph::cli
