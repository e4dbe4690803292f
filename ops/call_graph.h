// Using a finished graph, such as a loaded model, as a part of a new one.
#pragma once

#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// Adds the nodes that `fetches` need, by default the graph's own, and returns a Value for each:
//
//   Value scores = CallGraph(b, model, {{"pixels", Cast(image, DType::kF32) / 255}})[0];
//
// A feed is for any named value of the graph, and has its dtype and rank. A placeholder that is
// left out takes its default. The weights are shared, and the graph's names and symbols stay its
// own.
std::vector<Value> CallGraph(Builder& builder, const Graph& graph,
                             const std::vector<std::pair<std::string, Value>>& feeds,
                             const std::vector<std::string>& fetches = {},
                             std::source_location where = std::source_location::current());

}  // namespace stillgraph
