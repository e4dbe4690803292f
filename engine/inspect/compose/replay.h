// Makes one graph of several, by replaying each through the Assembler.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/inspect/compose/plan.h"

namespace stillgraph::inspect {

// `fetches` are names in the whole; with none, it fetches what the last part does. `ops` must have
// Reshape, which holds a joined value to its feed's shape.
absl::StatusOr<Graph> Replay(absl::Span<const Part> parts, absl::Span<const PartPlan> plans,
                             absl::Span<const std::string> fetches, internal::OpRegistry ops);

}  // namespace stillgraph::inspect
