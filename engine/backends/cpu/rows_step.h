// Runs a Softmax or a Standardise, which go over each row three times while it is in the cache.
#pragma once

#include <memory>

#include "stillgraph/engine/backends/cpu/region_code.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

std::unique_ptr<Step> NewRowsStep(const Call& call, const Primitive& primitive,
                                  const RegionCode* epilogue);

}  // namespace stillgraph::internal
