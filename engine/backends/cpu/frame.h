// One worker's memory while it interprets a region.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal {

struct Frame {
  template <class T = std::byte>
  T* At(int64_t offset) const {
    return reinterpret_cast<T*>(base + offset);
  }
  // Where each register's tile is: in a slot of the frame, or in a buffer.
  std::byte** registers() const { return At<std::byte*>(0); }

  std::byte* base;
  absl::Span<std::byte* const> buffers;
};

}  // namespace stillgraph::internal
