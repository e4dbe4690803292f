// An NPU's memory, streams and events.
#pragma once

#include <cstdint>
#include <memory>

#include "stillgraph/engine/backends/ascend/npu.h"
#include "stillgraph/engine/core/internal/accelerator.h"

namespace stillgraph::internal::ascend {

std::shared_ptr<Accelerator> NewAccelerator(const std::shared_ptr<const Npu>& npu,
                                            int64_t pool_bytes);

}  // namespace stillgraph::internal::ascend
