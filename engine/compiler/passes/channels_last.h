// Layout assignment: converts images from NCHW to NHWC for the kernels that want that.
#pragma once

#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Gives each Conv an NHWC input and result. The maps, slices, concats and pools that follow one
// keep that layout. Anything else, such as a Reshape, reads an NCHW view.
void MoveChannelsLast(Program& program, const TargetDescription& target);

}  // namespace stillgraph::internal
