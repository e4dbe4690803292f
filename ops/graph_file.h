// Graphs as files. docs/graph-format.md describes the format.
//
// Status codes:
//   InvalidArgument  a malformed graph; the message has every error, one to a line
//   Unimplemented    a graph in a newer version of the format
//   others           the operating system's, such as NotFound or PermissionDenied
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph {

// Text and binary are told apart by content.
absl::StatusOr<Graph> LoadGraph(std::string_view path);
// The same from memory. Errors name `source` as the file.
absl::StatusOr<Graph> ParseGraph(std::string_view bytes, std::string_view source = "graph");

// Writes text to .txtpb, .pbtxt or .textproto, and binary to .binpb or .pb. The file appears whole
// or not at all, and the same graph always gives the same bytes.
absl::Status SaveGraph(const Graph& graph, std::string_view path);

enum class GraphFormat { kText, kBinary };
absl::StatusOr<std::string> SerializeGraph(const Graph& graph, GraphFormat format);

}  // namespace stillgraph
