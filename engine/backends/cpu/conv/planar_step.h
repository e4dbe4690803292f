// Convolutions that keep their channels first, with the vectors along the rows. That suits filters
// too few to fill a vector, such as a blur, and sums too short to repay transposing.
#pragma once

#include <cstdint>
#include <memory>

#include "stillgraph/engine/backends/cpu/conv/conv_form.h"
#include "stillgraph/engine/backends/cpu/fused/region_code.h"

namespace stillgraph::internal {

// Whether the part of x that a Conv needs for a short row of results fits the cache.
bool HasPatch(const ConvForm& form);

std::unique_ptr<Step> NewPlanarStep(const KernelCall& call, const ConvForm& form,
                                    const RegionCode* epilogue);
std::unique_ptr<Step> NewPlanarTransposedStep(const KernelCall& call, const ConvForm& form,
                                              const RegionCode* epilogue);

}  // namespace stillgraph::internal
