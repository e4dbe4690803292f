// The working memory of a Runner's phases.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "stillgraph/engine/runtime/internal/compilation.h"

namespace stillgraph::internal {

class PhaseRunner;

struct Arena {
  std::shared_ptr<std::byte> memory;
  int64_t capacity = 0;
  int64_t max_bytes = 0;              // The most that its phases need at the bound sizes.
  const PhaseRunner* user = nullptr;  // The phase that it is laid out for.
};

// Gives each phase the number of its arena, which is at most its own. Each kernel of a user's makes
// two more phases, so in a graph with kernels a phase takes over an arena that nothing reads any
// more. It must then be laid out in each run, which on an accelerator would mean waiting for it.
std::vector<int> AssignArenas(const Compilation& compilation);

}  // namespace stillgraph::internal
