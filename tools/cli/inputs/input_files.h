// The files that a command reads, so that it can refuse to write over them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/ops/onnx/onnx.h"

namespace stillgraph::cli {

class InputFiles {
 public:
  // Opens a graph, and adds its file and every side file or file of external data that it names.
  absl::StatusOr<Graph> Open(const std::string& path, const OnnxOptions& options = {});
  void Add(std::string path) { paths_.push_back(std::move(path)); }

  // Refuses an output, given with `flag`, that is one of the files under any name.
  absl::Status CheckSparedBy(std::string_view flag, const std::string& output) const;

  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_;
};

}  // namespace stillgraph::cli
