// The bytes that a step of a plan must read and write. An element counts once each way, however
// often it is used.
#pragma once

#include <cstdint>

#include "stillgraph/engine/compiler/plan.h"

namespace stillgraph::cli {

struct Traffic {
  // `loop` is the one that it is in, or null.
  int64_t Of(const internal::Pass& pass, const internal::RowLoop* loop) const;
  // Without what only goes from one of its passes to another.
  int64_t Of(const internal::RowLoop& loop) const;

  const internal::Program& program;
  const internal::Plan& plan;
  const internal::Bindings& bindings;  // Of a run that has succeeded.
};

}  // namespace stillgraph::cli
