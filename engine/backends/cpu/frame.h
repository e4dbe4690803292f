// One worker's memory while it interprets a region.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/types/span.h"
#include "stillgraph/engine/core/memory.h"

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

// Hands out the offsets of a frame's parts, each on a cache line of its own.
class FrameLayout {
 public:
  explicit FrameLayout(size_t registers) { Take(registers * sizeof(std::byte*)); }

  int64_t Take(int64_t bytes) { return std::exchange(bytes_, bytes_ + RoundUp(bytes, kCacheLine)); }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

}  // namespace stillgraph::internal
