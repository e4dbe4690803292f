// Graphs to and from the file format. Protobuf's own headers stay behind this one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::internal {

inline constexpr int64_t kFormatVersion = 1;

// Protobuf has no end marker, so a file that is cut between two entries would read as a smaller
// graph. Saved text therefore opens with a comment that promises a closing one. Saved binary opens
// with a format_version of 0 and closes with the true one, since the last value of a field counts.
inline constexpr std::string_view kOpeningComment =
    "# This graph is whole if it has the line \"# end\".\n";
inline constexpr std::string_view kClosingComment = "\n# end";
inline constexpr int64_t kOpeningVersion = 0;

// Finds a tensor in a side file. Cancelled means that the cause is an error that it gave before.
using SideReader =
    absl::FunctionRef<absl::StatusOr<Tensor>(std::string_view file, std::string_view name)>;

// Reads text or binary, told apart by content. Errors begin with `source`, and in text go on with
// line and column.
absl::StatusOr<Graph> ReadGraph(std::string_view bytes, std::string_view source, OpRegistry ops,
                                SideReader side);

// Collects the tensors that a graph's file only names.
struct SideFile {
  std::string name;
  int64_t min_bytes = INT64_MAX;  // Smaller ones stay in the graph's file.
  NamedTensors tensors;
};

absl::StatusOr<std::string> WriteGraphText(const Graph& graph, SideFile& side);
absl::StatusOr<std::string> WriteGraphBinary(const Graph& graph, SideFile& side);

// Of its constants and defaults together.
int64_t TensorBytesOf(const Graph& graph);

}  // namespace stillgraph::internal
