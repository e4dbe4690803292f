// Chooses between the kernel and the decomposition of each composite.
#pragma once

#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Replaces each prim::Composite that the target has no kernel for by its decomposition. The
// others lose their decompositions, which nothing needs any more.
void InlineComposites(Program& program, const TargetDescription& target);

}  // namespace stillgraph::internal
