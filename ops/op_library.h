// Ops from a shared library, which defines `stillgraph_ops` as "stillgraph/c/op.h" says.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/custom_op.h"

namespace stillgraph {

// This runs the library's code, so name only one that you trust; no graph file can name one. The
// path is taken as it is, with no search. The library stays loaded until the process ends.
absl::StatusOr<std::vector<CustomOp>> LoadOpLibrary(std::string_view path);

}  // namespace stillgraph
