// A graph's feeds, constants, nodes and fetches with their types, as text or JSON.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/inspect/json.h"

namespace stillgraph::inspect {

// The lines of one heading, such as "feeds", come together.
void ListGraph(const Graph& listed,
               absl::FunctionRef<void(std::string_view heading, std::string_view line)> visit);

Json GraphAsJson(const Graph& listed);

}  // namespace stillgraph::inspect
