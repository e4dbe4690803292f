// The rules of primitive.h as code. The tests apply them after each pass of the compiler.
#pragma once

#include "absl/status/status.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// An Internal error names the first primitive that breaks a rule. Sizes that only a guard holds
// equal cannot be compared here, so most rules are about ranks and dtypes.
absl::Status Verify(const Program& program);

}  // namespace stillgraph::internal
