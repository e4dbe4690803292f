// `show --plan`: the steps that a graph compiles to, and the memory that they need.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/runtime/internal/plan_steps.h"

namespace stillgraph::inspect {

struct PlanReport {
  internal::PlanOutline outline;
  // The bytes of a run, if there is a size for every symbol and values decide none.
  std::optional<int64_t> peak_bytes;
};

// Each of `sizes` is SYMBOL=NUMBER.
// The feeds that are `given` count only if the plan depends on their values.
absl::StatusOr<PlanReport> DescribePlan(const Graph& graph, const Device& device,
                                        const std::vector<std::string>& fetches,
                                        const NamedTensors& given,
                                        const std::vector<std::string>& sizes, std::ostream& notes);

}  // namespace stillgraph::inspect
