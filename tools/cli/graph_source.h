// Graph files that are opened so that errors can quote their lines.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::cli {

// LoadGraph, for the main thread.
absl::StatusOr<Graph> OpenGraph(const std::string& path);

// Below each line that begins with a place in an opened graph, shows that place with a caret.
void PrintErrors(std::string_view message, std::ostream& out);

}  // namespace stillgraph::cli
