// Cuts a program wherever a size depends on values, and around each kernel of a user's. Between two
// phases the runtime reads the sizes that were measured and binds the next, so a back end only ever
// meets sizes that it knows.
#pragma once

#include <utility>
#include <vector>

#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

struct Phase {
  static constexpr int kFeed = -1, kControl = -2, kAbsent = -3, kNotFetched = -1;

  // An output of another phase, an input of the whole program, or a value that an If or a loop
  // gives.
  struct Source {
    int phase = kAbsent;
    int index = 0;
  };
  struct Measured {
    prim::Measure measure;
    int output;
  };

  Program program;
  // If the phase is one call of a user's kernel, its id. The program then has only that, its inputs
  // and constants, and its results, which are the outputs. Otherwise -1.
  PrimitiveId kernel = -1;
  std::vector<Source> sources;  // Where each of the program's inputs comes from.
  // For each output: which of the whole program's it is. Beyond those come the states of loops.
  std::vector<int> fetches;
  std::vector<Measured> measured;
  std::vector<std::pair<int, const Guard*>>
      guards;  // The guards that can first be checked in this phase, each with its node.
  int segment = 0;
};

// With no Measure or Kernel there is one phase, whose inputs and outputs are those of the program.
// The phases get the guards of `nodes`.
std::vector<Phase> SplitIntoPhases(Program program, const GraphData& graph,
                                   absl::Span<const int> nodes);

// Every symbol in the sizes and the guards of a phase. It may hold repeats.
std::vector<std::string> SymbolsOf(const Phase& phase);

}  // namespace stillgraph::internal
