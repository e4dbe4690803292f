// Makes one graph of several, by replaying each through the Assembler.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/tools/cli/compose_plan.h"

namespace stillgraph::cli {

// `fetches` are names in the whole; with none, it fetches what the last part does.
absl::StatusOr<Graph> Replay(absl::Span<const Part> parts, absl::Span<const PartPlan> plans,
                             absl::Span<const std::string> fetches);

}  // namespace stillgraph::cli
