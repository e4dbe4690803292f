// Graph files that are opened so that errors can quote their lines.
#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/ops/onnx/onnx.h"

namespace stillgraph::cli {

// A graph or a model. For the main thread.
absl::StatusOr<Graph> OpenGraph(const std::string& path, const OnnxOptions& options = {});

// The graph's file, and those in which it usually keeps its weights if it has any.
std::vector<std::string> FilesOfGraph(const std::string& path);
// Refuses an output, given with `flag`, that is one of those.
absl::Status CheckSparesGraph(const std::string& graph, std::string_view flag,
                              const std::string& output);

// Below each line that begins with a place in an opened graph, shows that place with a caret.
void PrintErrors(std::string_view message, std::ostream& out);

}  // namespace stillgraph::cli
