#include "stillgraph/engine/core/internal/staging.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

absl::StatusOr<Staging::Buffer*> Staging::Next() {
  Buffer& buffer = buffers_[last_ ^= 1];
  if (buffer.copied == nullptr) {
    SG_ASSIGN_OR_RETURN(buffer.memory, accelerator_.AllocatePinned(kChunk));
    SG_ASSIGN_OR_RETURN(buffer.copied, accelerator_.NewEvent());
  }
  return &buffer;
}

absl::Status Staging::ToDevice(void* to, const void* from, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kChunk) {
    const int64_t size = std::min(kChunk, bytes - at);
    SG_ASSIGN_OR_RETURN(Buffer* const buffer, Next());
    SG_RETURN_IF_ERROR(buffer->copied->Wait());
    std::memcpy(buffer->memory.get(), static_cast<const std::byte*>(from) + at, size);
    SG_RETURN_IF_ERROR(queue_.Copy(Queue::kToDevice, static_cast<std::byte*>(to) + at,
                                   buffer->memory.get(), size));
    SG_RETURN_IF_ERROR(queue_.Record(*buffer->copied));
  }
  return absl::OkStatus();
}

absl::Status Staging::ToHost(void* to, const void* from, int64_t bytes) {
  // Each round asks for a chunk and collects the one before.
  Buffer* before = nullptr;
  for (int64_t at = 0; at < bytes || before != nullptr; at += kChunk) {
    Buffer* buffer = nullptr;
    if (at < bytes) {
      SG_ASSIGN_OR_RETURN(buffer, Next());
      SG_RETURN_IF_ERROR(queue_.Copy(Queue::kToHost, buffer->memory.get(),
                                     static_cast<const std::byte*>(from) + at,
                                     std::min(kChunk, bytes - at)));
      SG_RETURN_IF_ERROR(queue_.Record(*buffer->copied));
    }
    if (before != nullptr) {
      SG_RETURN_IF_ERROR(before->copied->Wait());
      std::memcpy(static_cast<std::byte*>(to) + at - kChunk, before->memory.get(),
                  std::min(kChunk, bytes - (at - kChunk)));
    }
    before = buffer;
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
