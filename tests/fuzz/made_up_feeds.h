// Feeds for any graph. They follow from the graph alone, so one file reproduces a finding.
#pragma once

#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::fuzz {

// A symbol's name chooses its sizes: "c300" is first 300 and then 2.
enum class Round {
  kPlain,    // The number after the first letter, or 4. Dense; integers are 0 to 3.
  kAwkward,  // The first letter, where "a" is 0. Reversed and transposed, and with extreme values.
};

struct MadeUpFeeds {
  NamedTensors tensors;  // Without those that would be large.
  internal::Bindings sizes;
};

MadeUpFeeds MakeUpFeeds(const Graph& graph, Round round);

}  // namespace stillgraph::fuzz
