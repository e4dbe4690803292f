// Graphs as files. docs/graph-format.md describes the format.
//
// Status codes:
//   InvalidArgument  a malformed graph; the message has every error, one to a line
//   Unimplemented    a graph in a newer version of the format
//   others           the operating system's, such as NotFound or PermissionDenied
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/custom_op.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph {

struct LoadOptions {
  // Those that the graph may use, beside the standard ops. One that is made of other ops is not
  // needed, since its file has them.
  std::vector<CustomOp> custom_ops{};
  // Where the graph's side files are. Compiling reads from them the weights that it needs, and
  // fails with FailedPrecondition if one has been changed in place since. No run reads them.
  std::optional<std::string> side_folder{};
  // Lets runs read the weights that need no packing, such as embedding tables, from a mapping of
  // their file. Processes then share those, and only the pages that are used take up memory. While
  // the graph or anything compiled from it lives, the file must not be changed in place.
  bool map_weights = false;
};

struct SaveOptions {
  // Where the tensors go. The side file's name is the graph's with ".safetensors" added.
  enum Weights {
    kAutomatic,  // If they total more than 64 MiB, all of 1 KiB or more go to the side file.
    kInline,     // In the graph's own file, which holds 2 GiB.
    kSide,       // All in the side file.
  };
  Weights weights = kAutomatic;
};

// Text and binary are told apart by content. The side folder defaults to that of `path`; "-" is
// standard input, which has none.
absl::StatusOr<Graph> LoadGraph(std::string_view path, const LoadOptions& options = {});
// The same from memory. Errors name `source` as the file. Without a side folder it reads no file,
// and refuses a graph that names one.
absl::StatusOr<Graph> ParseGraph(std::string_view bytes, std::string_view source = "graph",
                                 const LoadOptions& options = {});

// Writes text to .txtpb, .pbtxt or .textproto, and binary to .binpb or .pb. No file appears until
// all are whole, and the same graph always gives the same bytes.
absl::Status SaveGraph(const Graph& graph, std::string_view path, const SaveOptions& options = {});

enum class GraphFormat { kText, kBinary };
// With every tensor inline.
absl::StatusOr<std::string> SerializeGraph(const Graph& graph, GraphFormat format);

}  // namespace stillgraph
