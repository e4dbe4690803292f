// Graphs to and from the file format. Protobuf's own headers stay behind this one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/graph/op_def.h"

namespace stillgraph::internal {

inline constexpr int64_t kFormatVersion = 1;

// Reads text or binary, told apart by content. Errors begin with `source`, and in text go on with
// line and column.
absl::StatusOr<Graph> ReadGraph(std::string_view bytes, std::string_view source, OpRegistry ops);

absl::StatusOr<std::string> WriteGraphText(const Graph& graph);
absl::StatusOr<std::string> WriteGraphBinary(const Graph& graph);

}  // namespace stillgraph::internal
