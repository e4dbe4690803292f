// `show --plan`: the steps that a graph compiles to, and the memory that they need.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/inspect/json.h"

namespace stillgraph::inspect {

// Gives its "steps", as in plan_steps.h, and its "bytes". Each of `sizes` is SYMBOL=NUMBER.
// The feeds that are `given` count only if the plan depends on their values.
absl::StatusOr<Json> DescribePlan(const Graph& graph, const Device& device,
                                  const std::vector<std::string>& fetches,
                                  const NamedTensors& given, const std::vector<std::string>& sizes,
                                  std::ostream& notes);

}  // namespace stillgraph::inspect
