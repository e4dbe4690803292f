// Chooses the layout of images across a program.
#pragma once

#include "stillgraph/engine/compiler/program.h"

namespace stillgraph::internal {

// Gives each Conv its channels last. The maps, slices, joins and reductions that follow one keep to
// that layout, so a network is transposed only where it begins and ends.
void MoveChannelsLast(Program& program);

}  // namespace stillgraph::internal
