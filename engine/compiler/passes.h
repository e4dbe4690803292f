// The first half of planning: fuses a program's primitives into passes.
#pragma once

#include <vector>

#include "stillgraph/engine/compiler/plan.h"

namespace stillgraph::internal {

// Adds the buffers that the passes use. Those of the arena have no slots yet.
std::vector<Pass> MakePasses(const Program& program, std::vector<Buffer>& buffers,
                             bool strided_products);

}  // namespace stillgraph::internal
