// A program's constants in an accelerator's memory.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/internal/accelerator.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/ir/program.h"
#include "stillgraph/engine/runtime/backend/weights.h"

namespace stillgraph::internal {

// Makes each constant contiguous, except that a broadcast axis stays broadcast.
absl::StatusOr<Program> WithCompactConstants(Program program, Weights& weights);

// Gives an address for each primitive, which is null but for `ids`. Those must be compact
// constants. The ones that are not on the device yet share one new block, laid out by `layout`.
absl::StatusOr<std::vector<std::byte*>> UploadConstants(const Program& program,
                                                        absl::Span<const PrimitiveId> ids,
                                                        Accelerator& accelerator,
                                                        const Offsets& layout, Weights& weights);

}  // namespace stillgraph::internal
