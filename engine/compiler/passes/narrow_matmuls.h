// Removes the casts around a MatMul of 16-bit floats or of bytes.
#pragma once

#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Lowerings widen 16-bit floats to f32 before any arithmetic. Where the target's MatMul can do that
// itself, this gives it the narrow operands back, which halves the memory that it reads. It is a
// pass and not a composite because the casts may belong to other nodes, as in an ONNX model whose
// f16 weights each have a Cast. It does the same for i8 that was widened to i32.
void NarrowMatMuls(Program& program, const TargetDescription& target);

}  // namespace stillgraph::internal
