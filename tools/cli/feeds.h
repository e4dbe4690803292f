// From -i and --inputs to tensors of the placeholders' dtypes.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/tools/cli/commands.h"

namespace stillgraph::cli {

// A feed given with -i replaces the one of the same name in an --inputs file.
absl::StatusOr<NamedTensors> ReadFeeds(const Graph& graph, const Arguments& arguments);

}  // namespace stillgraph::cli
