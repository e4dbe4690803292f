// A GPU's memory, streams and events, as the engine's core sees them.
#pragma once

#include <cstdint>
#include <memory>

#include "stillgraph/engine/backends/cuda/driver/gpu.h"
#include "stillgraph/engine/core/internal/accelerator.h"

namespace stillgraph::internal::cuda {

std::shared_ptr<Accelerator> NewAccelerator(const std::shared_ptr<const Gpu>& gpu,
                                            int64_t pool_bytes);

}  // namespace stillgraph::internal::cuda
