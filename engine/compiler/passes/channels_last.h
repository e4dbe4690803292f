// Layout assignment: converts images from NCHW to NHWC for the kernels that want that.
#pragma once

#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Gives each Conv an NHWC input and result. The maps, slices, concats and pools that follow one
// keep that layout. Anything else, such as a Reshape, reads an NCHW view.
void MoveChannelsLast(Program& program, const TargetDescription& target);

// Whether each filter of a convolution is 3x3, 5x5 or 7x7 and has a plane to itself, with no stride
// or dilation. The planar kernel is then at its best.
bool IsSquareOnOnePlane(const prim::Composite& conv);

}  // namespace stillgraph::internal
