// Feeds that have labels: lists of strings, and a table whose columns are placeholders.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/tools/cli/inputs/csv_feed.h"

namespace stillgraph::cli {

// A list as in JSON, with the id of each string in its place.
absl::StatusOr<std::string> WithIds(std::string_view list, const Labels& labels, DType dtype);

// Each of the placeholders gets the column of its name, or those that its labels name.
absl::StatusOr<NamedTensors> ReadColumns(std::string_view text, const Graph& graph,
                                         absl::Span<const PlaceholderInfo> placeholders,
                                         const CsvFlags& flags);

}  // namespace stillgraph::cli
