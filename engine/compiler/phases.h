// Cuts a program wherever a size depends on values. Between two phases the runtime reads the sizes
// that were measured and binds the next, so a back end only ever meets sizes that it knows.
#pragma once

#include <utility>
#include <vector>

#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

struct Phase {
  static constexpr int kFeed = -1, kNotFetched = -1;

  // An output of an earlier phase, or an input of the whole program.
  struct Source {
    int phase;
    int index;
  };
  struct Measured {
    prim::Measure measure;
    int output;
  };

  Program program;
  std::vector<Source> sources;  // Where each of the program's inputs comes from.
  std::vector<int> fetches;     // For each output: which of the whole program's it is.
  std::vector<Measured> measured;
  std::vector<std::pair<int, const Guard*>>
      guards;  // The guards that can first be checked in this phase, each with its node.
};

// With no Measure there is one phase, whose inputs and outputs are those of the program.
std::vector<Phase> SplitIntoPhases(Program program, const GraphData& graph,
                                   const std::vector<bool>& needed_nodes);

}  // namespace stillgraph::internal
