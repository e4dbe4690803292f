#include "stillgraph/ops/internal/slice_bounds.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

// Where a bound of either sign falls on the axis.
absl::StatusOr<Dim> Position(Lowering& op, const Dim& bound, const Dim& size) {
  if (bound.size()) return Clamped(op, bound, size);
  GraphData& graph = op.graph();
  const Dim ahead = MinOf(graph.Shortened(MaxOf(bound, 0)), size);
  // A bound such as `size - 1` is negative only on an empty axis, where every position is 0.
  if (IsNonNegative(bound + 1 - MinOf(size, 1))) return graph.Shortened(ahead);
  const Dim back = graph.Shortened(0 - MinOf(bound, 0));
  return graph.Shortened(ahead + MinOf(back, 1) * (size - MinOf(back, size)));
}

}  // namespace

absl::StatusOr<Dim> Clamped(Lowering& op, const Dim& bound, const Dim& size) {
  if (bound == 0) return bound;
  if (bound.size().value_or(0) < 0) return size - MinOf(-std::max(*bound.size(), -INT64_MAX), size);
  SG_RETURN_IF_ERROR(
      op.Require(0, Guard::kAtMost, bound, "a bound with symbols cannot be negative"));
  return MinOf(bound, size);
}

absl::StatusOr<AxisRun> RunInside(Lowering& op, const Dim& size) {
  SG_ASSIGN_OR_RETURN(const Dim begin, Position(op, op.size("begin").value_or(0), size));
  if (!op.size("end")) return AxisRun{begin, size - begin};
  SG_ASSIGN_OR_RETURN(const Dim end, Position(op, *op.size("end"), size));
  const Dim first = MinOf(begin, end);
  return AxisRun{first, end - first};
}

}  // namespace stillgraph::internal
