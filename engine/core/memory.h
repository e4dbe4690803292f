// Host memory for tensors and arenas.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace stillgraph::internal {

inline constexpr int64_t kCacheLine = 64;

constexpr int64_t DivideUp(int64_t a, int64_t b) { return a / b + (a % b != 0); }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return DivideUp(a, multiple) * multiple; }

// Uninitialised, aligned to a cache line, and never null. Fails with ResourceExhausted.
absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes);

// Memory that grows to the largest size asked of it.
class Arena {
 public:
  // Growing loses the contents.
  absl::Status Reserve(int64_t bytes);
  std::byte* data() const { return memory_.get(); }

 private:
  std::shared_ptr<std::byte> memory_;
  int64_t capacity_ = -1;
};

}  // namespace stillgraph::internal
