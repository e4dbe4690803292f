// Epilogue fusion: attaches to each MatMul and composite the element-wise maps that follow it, such
// as a bias, a residual and an activation. They stay separate operations, and round as they would
// alone.
#pragma once

#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

void FuseEpilogues(Program& program);

}  // namespace stillgraph::internal
