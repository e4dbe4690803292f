// Gives each MatMul and composite the maps that follow it, such as a bias, a residual and an
// activation.
#pragma once

#include "stillgraph/engine/compiler/program.h"

namespace stillgraph::internal {

void FuseEpilogues(Program& program);

}  // namespace stillgraph::internal
