// The steps whose results are defined by an order, and so give one thread each line to itself.
#pragma once

#include <memory>

#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

std::unique_ptr<Step> NewSortStep(const Call& call, const prim::Sort& sort);
std::unique_ptr<Step> NewScanStep(const Call& call, const prim::Scan& scan);
std::unique_ptr<Step> NewScatterStep(const Call& call, const prim::Scatter& scatter);
std::unique_ptr<Step> NewPositionsStep(const Call& call);
std::unique_ptr<Step> NewSuppressStep(const Call& call);

}  // namespace stillgraph::internal
