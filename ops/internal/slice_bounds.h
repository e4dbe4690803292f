// Where the bounds of a slice fall on an axis. A negative one counts from the end.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {

// A bound with symbols cannot be negative.
absl::StatusOr<Dim> Clamped(Lowering& op, const Dim& bound, const Dim& size);

struct AxisRun {
  Dim first, length;
};

// The part of an axis between the attributes "begin" and "end", of either sign.
absl::StatusOr<AxisRun> RunInside(Lowering& op, const Dim& size);

}  // namespace stillgraph::internal
