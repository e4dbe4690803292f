// A table whose columns are placeholders, as scikit-learn's pipelines have them.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/tools/cli/inputs/csv_feed.h"

namespace stillgraph::cli {

// Each of the placeholders gets the column of its name, or those that its labels name.
absl::StatusOr<NamedTensors> ReadColumns(std::string_view text, const Graph& graph,
                                         absl::Span<const PlaceholderInfo> placeholders,
                                         const CsvFlags& flags);

}  // namespace stillgraph::cli
