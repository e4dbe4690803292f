// Ops that decide what is run, and whether it may be.
#pragma once

#include <string_view>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// `x` if the one bool of `condition` is true, and otherwise `y`. Unlike in Where, only the side
// that is chosen is computed or checked, and the two may differ in shape. If they differ in rank,
// the result can only be fetched, or be a side of another If, and the graph needs recompiling.
Value If(const Operand& condition, const Operand& x, const Operand& y);

// `x`. But a run that needs it fails with `message` unless every bool of `condition` is true.
Value Assert(const Operand& condition, const Operand& x, std::string_view message);

}  // namespace stillgraph
