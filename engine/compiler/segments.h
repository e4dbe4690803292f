// Groups the nodes of a graph by what needs them, so that a run can skip the side of an If and
// repeat the body of a loop. A graph with neither is one segment.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/compiler/phases.h"
#include "stillgraph/engine/graph/internal/graph_data.h"

namespace stillgraph::internal {

// A run begins with segment 0, and runs each of the others when it is first needed.
struct Segment {
  enum Kind : uint8_t {
    kCompute,  // Nodes that are always needed together.
    kIf,       // Ifs that have one condition, and are always needed together.
    kLoop,     // The beginning and the end of a loop.
  };

  Kind kind = kCompute;
  ValueId loop = kOmitted;  // Each iteration of this loop runs it anew.
  std::vector<int> nodes;
  // For kCompute, the segments that must run first. For the others, those that compute their
  // operands: the condition and the two sides; or what a loop begins with, and its body.
  std::vector<int> needs;

  // CutSegments fills in the rest.
  int first_phase = 0, end_phase = 0;
  std::vector<Phase::Source> operands;  // Those of its nodes, end to end.
  int first_value = 0;  // The number of its first node's first output, among the control values.
  int first_state = 0;  // The number that Phase::fetches has for a loop's first state.
  bool reads_iteration = false;  // Whether anything reads the number of a loop's iteration.
};

std::vector<Segment> FindSegments(const GraphData& graph, absl::Span<const ValueId> fetches);

}  // namespace stillgraph::internal
