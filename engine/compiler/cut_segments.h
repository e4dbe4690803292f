// Gives each segment a program of its own, and connects them. The passes then see one segment at a
// time, so none of them can move work into or out of a branch or a loop.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/compiler/segments.h"

namespace stillgraph::internal {

// The values that the control nodes among the segments give, and the primitives that they take.
std::vector<ValueId> ControlValues(const GraphData& graph, absl::Span<const Segment> segments);
std::vector<PrimitiveId> ControlOperands(const GraphData& graph,
                                         absl::Span<const Segment> segments);

// The inputs of `whole` are `feeds` feeds and then any control values. Its outputs are `fetches`
// fetches and then the control operands. Returns the phases of all the segments.
absl::StatusOr<std::vector<Phase>> CutSegments(Program whole, int feeds, int fetches,
                                               const GraphData& graph,
                                               std::vector<Segment>& segments,
                                               absl::FunctionRef<absl::Status(Program&)> optimise);

}  // namespace stillgraph::internal
