// Turns a transpose or a slice of a map into that map of transposed or sliced operands. The map
// then joins the region that reads the view, and its result never goes through memory.
#pragma once

#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

void PushViews(Program& program);

}  // namespace stillgraph::internal
