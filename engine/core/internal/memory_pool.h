// A device's memory. Freed blocks are kept for the next request of about their size, because a
// driver's own calls are slow, and freeing may wait for the whole device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace stillgraph::internal {

// Any number of threads may use one. Its blocks keep it alive.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  using Source = std::function<absl::StatusOr<std::shared_ptr<std::byte>>(int64_t bytes)>;

  MemoryPool(Source source, int64_t most_idle_bytes)
      : source_(std::move(source)), most_idle_bytes_(most_idle_bytes) {}

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes);

 private:
  static constexpr size_t kMaxIdleBlocks = 256;

  struct Block {
    std::shared_ptr<std::byte> memory;
    int64_t bytes;
  };

  absl::StatusOr<Block> Take(int64_t bytes);
  void GiveBack(const Block& block);
  // Returns the blocks that it drops, so that the caller can free them outside the lock.
  std::vector<Block> TrimTo(int64_t bytes);

  const Source source_;
  const int64_t most_idle_bytes_;
  std::mutex mutex_;
  std::vector<Block> idle_;  // The oldest first.
  int64_t idle_bytes_ = 0;
};

}  // namespace stillgraph::internal
