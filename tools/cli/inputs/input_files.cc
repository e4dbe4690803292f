#include "stillgraph/tools/cli/inputs/input_files.h"

#include <filesystem>

#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/graph_source.h"

namespace stillgraph::cli {

absl::StatusOr<Graph> InputFiles::Open(const std::string& path, const OnnxOptions& options) {
  internal::SidePathLog log;
  absl::StatusOr<Graph> graph = OpenGraph(path, options);
  Add(path);
  paths_.insert(paths_.end(), log.paths.begin(), log.paths.end());
  return graph;
}

absl::Status InputFiles::CheckSparedBy(std::string_view flag, const std::string& output) const {
  for (const std::string& path : paths_) {
    if (std::error_code ignored; std::filesystem::equivalent(path, output, ignored))
      return WrongUsage(path, " is an input, and ", flag, " would replace it");
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::cli
