// Steps as `show --plan --json` and `bench --profile --json` give them.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "stillgraph/engine/inspect/json.h"
#include "stillgraph/engine/runtime/profile.h"

namespace stillgraph::inspect {

// With `total_us`, each also has its "us", "share", "bytes" and "gb_per_s".
Json StepsAsJson(absl::Span<const Profile::Step> steps, std::optional<double> total_us = {});

}  // namespace stillgraph::inspect
