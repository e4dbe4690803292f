// Writes a program as text, for people who work on the compiler.
#pragma once

#include <string>

#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Such as "%3: f32[n,8] = add %1 %2".
std::string Print(const Program& program, PrimitiveId id);

// A line for each primitive, and a last one for the outputs.
std::string Print(const Program& program);

}  // namespace stillgraph::internal
