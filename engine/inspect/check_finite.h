// Finds where a NaN or an infinity first arises, for `run --check-finite`.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/runtime/executor.h"

namespace stillgraph::inspect {

// Names the first node that makes a NaN from operands that have none, or likewise an infinity. One
// that is fed or is a constant, such as a mask or a missing value, is an error only if it reaches a
// fetch.
absl::Status CheckFinite(Executor& executor, const Graph& given, const NamedTensors& feeds,
                         const std::vector<std::string>& fetches);

}  // namespace stillgraph::inspect
