// CallGraph for those that work on an Assembler.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "stillgraph/engine/graph/internal/assembler.h"

namespace stillgraph::internal {

// Gives a value for each fetch, and always at least one.
std::vector<ValueId> AddCall(Assembler& target, const Graph& graph,
                             absl::Span<const std::pair<std::string, ValueId>> feeds,
                             absl::Span<const std::string> fetches, const std::string& place);

}  // namespace stillgraph::internal
