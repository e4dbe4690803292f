// The bytes that a step of a plan must read and write. An element counts once each way, however
// often it is used.
#pragma once

#include <cstdint>

#include "stillgraph/engine/compiler/plan/plan.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"

namespace stillgraph::internal {

struct Traffic {
  // `loop` is the one that it is in, or null.
  int64_t Of(const FusionGroup& group, const RowLoop* loop) const;
  // Leaves out the values that only pass between the loop's fusion groups.
  int64_t Of(const RowLoop& loop) const;

  const Program& program;
  const Plan& plan;
  const Bindings& bindings;  // The sizes in a run that has succeeded.
};

}  // namespace stillgraph::internal
