// Where a script's buffers lie in one arena: the error record, the numbers, then the temporaries.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/ascend/lowering/script.h"
#include "stillgraph/engine/runtime/backend/backend.h"

namespace stillgraph::internal::ascend {

struct ArenaLayout {
  ArenaLayout() = default;
  explicit ArenaLayout(const Script& script);

  std::vector<int64_t> offsets;  // For each buffer that is in the arena.
  int64_t numbers = 0;
  Footprint footprint;
};

}  // namespace stillgraph::internal::ascend
