#include "stillgraph/engine/core/internal/memory_pool.h"

#include <algorithm>
#include <bit>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

absl::StatusOr<std::shared_ptr<std::byte>> MemoryPool::Allocate(int64_t bytes) {
  const int64_t asked = std::max<int64_t>(bytes, 1);
  // There are four size classes for each power of two, so that requests of varying sizes can reuse
  // blocks.
  const int64_t step = std::max<int64_t>(std::bit_floor<uint64_t>(asked) / 4, 1);
  const bool may_be_kept = asked < kMaxBytes && RoundUp(asked, step) <= most_idle_bytes_;
  absl::StatusOr<Block> block = Take(may_be_kept ? RoundUp(asked, step) : asked);
  if (!block.ok()) return Within(absl::StrCat("cannot allocate ", bytes, " bytes"), block.status());
  return std::shared_ptr<std::byte>(
      block->memory.get(),
      [pool = shared_from_this(), block = *block](std::byte*) { pool->GiveBack(block); });
}

absl::StatusOr<MemoryPool::Block> MemoryPool::Take(int64_t bytes) {
  std::unique_lock lock(mutex_);
  // The most recently freed block is taken first, so that a loop's addresses repeat and its runs
  // can be replayed.
  for (size_t i = idle_.size(); i-- > 0;) {
    if (idle_[i].bytes != bytes) continue;
    Block block = std::move(idle_[i]);
    idle_.erase(idle_.begin() + i);
    idle_bytes_ -= bytes;
    return block;
  }
  lock.unlock();
  auto memory = source_(bytes);
  if (absl::IsResourceExhausted(memory.status()) && !TrimTo(0).empty()) memory = source_(bytes);
  if (!memory.ok()) return memory.status();
  return Block{*std::move(memory), bytes};
}

void MemoryPool::GiveBack(const Block& block) {
  if (block.bytes > most_idle_bytes_) return;
  {
    const std::lock_guard lock(mutex_);
    idle_.push_back(block);
    idle_bytes_ += block.bytes;
  }
  TrimTo(most_idle_bytes_);
}

std::vector<MemoryPool::Block> MemoryPool::TrimTo(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  std::vector<Block> dropped;
  while (idle_bytes_ > bytes || idle_.size() > kMaxIdleBlocks) {
    idle_bytes_ -= dropped.emplace_back(std::move(idle_.front())).bytes;
    idle_.erase(idle_.begin());
  }
  return dropped;
}

}  // namespace stillgraph::internal
