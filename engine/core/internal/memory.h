// Host memory for tensors and arenas.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <utility>

#include "absl/status/statusor.h"

namespace stillgraph::internal {

inline constexpr int64_t kCacheLine = 64;

constexpr int64_t DivideUp(int64_t a, int64_t b) { return a / b + (a % b != 0); }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return DivideUp(a, multiple) * multiple; }

// Sums of sizes stop here, far beyond any memory and far from overflow.
inline constexpr int64_t kMaxBytes = int64_t{1} << 60;

constexpr int64_t CappedSum(int64_t a, int64_t b) {
  return std::min(std::min(a, kMaxBytes) + std::min(b, kMaxBytes), kMaxBytes);
}

constexpr int64_t CappedProduct(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? kMaxBytes : std::min(product, kMaxBytes);
}

// Uninitialised, aligned to a cache line, and never null. It comes from `resource` if there is one,
// and keeps that alive. Fails with ResourceExhausted.
absl::StatusOr<std::shared_ptr<std::byte>> Allocate(
    int64_t bytes, const std::shared_ptr<std::pmr::memory_resource>& resource = nullptr);

// As Allocate, but the pages go back to the system when the block is freed. malloc would keep them
// for the thread that allocated them, so a model that is reloaded on many threads would leave many
// copies.
absl::StatusOr<std::shared_ptr<std::byte>> AllocateWeights(int64_t bytes);

// Hands out the offsets of the parts of a block of memory, by default each on a cache line of its
// own, with no padding after it.
class Offsets {
 public:
  explicit Offsets(int64_t alignment = kCacheLine, int64_t padding = 0)
      : alignment_(alignment), padding_(padding) {}

  int64_t Take(int64_t bytes) {
    const int64_t end = bytes_ + RoundUp(std::min(bytes, kMaxBytes) + padding_, alignment_);
    return std::exchange(bytes_, std::min(end, kMaxBytes));
  }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t alignment_, padding_;
  int64_t bytes_ = 0;
};

}  // namespace stillgraph::internal
