// Where two symbols broadcast, each operand goes through a view that would stretch it if it were 1.
// As a rule neither is, and the views only keep the operands from being fused with what reads them.
// This moves such a view to the operands of the maps and the products of attention that made its
// input.
#pragma once

#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

void PushStretches(Program& program);

}  // namespace stillgraph::internal
