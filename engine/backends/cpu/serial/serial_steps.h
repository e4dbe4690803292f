// The steps whose results depend on the order of the work, so that each line of the data goes to
// one thread.
#pragma once

#include <memory>

#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

std::unique_ptr<Step> NewSortStep(const KernelCall& call, const prim::Sort& sort);
std::unique_ptr<Step> NewCumulativeStep(const KernelCall& call, const prim::Cumulative& scan);
std::unique_ptr<Step> NewScatterStep(const KernelCall& call, const prim::Scatter& scatter);
std::unique_ptr<Step> NewNonZeroStep(const KernelCall& call);
std::unique_ptr<Step> NewNmsStep(const KernelCall& call);
std::unique_ptr<Step> NewComponentsStep(const KernelCall& call);

}  // namespace stillgraph::internal
