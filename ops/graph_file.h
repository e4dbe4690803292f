// Graphs as files. docs/graph-format.md describes the format.
//
// Status codes:
//   InvalidArgument  a malformed graph; the message has every error, one to a line
//   Unimplemented    a graph in a newer version of the format
//   others           the operating system's, such as NotFound or PermissionDenied
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/custom_op.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph {

struct LoadOptions {
  // Those that the graph may use, beside the standard ops.
  std::vector<CustomOp> custom_ops;
};

// Text and binary are told apart by content.
absl::StatusOr<Graph> LoadGraph(std::string_view path, const LoadOptions& options = {});
// The same from memory. Errors name `source` as the file.
absl::StatusOr<Graph> ParseGraph(std::string_view bytes, std::string_view source = "graph",
                                 const LoadOptions& options = {});

// Writes text to .txtpb, .pbtxt or .textproto, and binary to .binpb or .pb. The file appears whole
// or not at all, and the same graph always gives the same bytes.
absl::Status SaveGraph(const Graph& graph, std::string_view path);

enum class GraphFormat { kText, kBinary };
absl::StatusOr<std::string> SerializeGraph(const Graph& graph, GraphFormat format);

}  // namespace stillgraph
