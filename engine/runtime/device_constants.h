// A program's constants in an accelerator's memory.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/compiler/program.h"
#include "stillgraph/engine/core/accelerator.h"
#include "stillgraph/engine/core/memory.h"

namespace stillgraph::internal {

// Each constant becomes dense, but that a broadcast axis stays one.
absl::StatusOr<Program> WithCompactConstants(Program program);

struct DeviceConstants {
  // The constants must be compact. They share one block, laid out by `layout`.
  static absl::StatusOr<DeviceConstants> Upload(const Program& program,
                                                absl::Span<const PrimitiveId> ids,
                                                Accelerator& accelerator, const Offsets& layout);

  std::shared_ptr<std::byte> memory;
  std::vector<std::byte*> addresses;  // For each primitive.
};

}  // namespace stillgraph::internal
