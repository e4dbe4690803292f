// A region: its generated kernel, and the second stages of its reductions.
#pragma once

#include "absl/types/span.h"
#include "stillgraph/engine/backends/cuda/steps/step.h"

namespace stillgraph::internal::cuda {

// `checks` are all the program's, in order.
StepMaker CompileRegion(const Region& region, absl::Span<const PrimitiveId> checks,
                        KernelSet& kernels);

// For a region that only copies: one that may be left out, or done as a transpose, and is otherwise
// `plain`.
StepMaker CompileCopy(const Region& region, StepMaker plain, KernelSet& kernels);

}  // namespace stillgraph::internal::cuda
