// What decoders check of a size that a file claims, before they allocate by it.
#pragma once

#include <cstdint>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

// Deflate spends at least two bits on a run of 258 bytes.
inline constexpr int64_t kMaxDeflation = 1032;

// Whether a claim is so far beyond the file's own size that it must first be proved, by decoding
// and keeping nothing. Photos and most arrays never are, and so are decoded only once.
constexpr bool NeedsProof(int64_t claimed_bytes, int64_t file_bytes) {
  return claimed_bytes > (32 << 20) && claimed_bytes / 32 > file_bytes;
}

inline absl::Status CheckPixelCount(int64_t height, int64_t width) {
  constexpr int64_t kMaxPixels = 1 << 29, kLongestSide = 1 << 24;
  const auto refusal = [&](int64_t limit, std::string_view of) {
    return Invalid("the image claims ", width, " by ", height, " pixels; the limit is ", limit, of);
  };
  if (CappedProduct(height, width) > kMaxPixels) return refusal(kMaxPixels, " in all");
  if (height > kLongestSide || width > kLongestSide) return refusal(kLongestSide, " a side");
  return absl::OkStatus();
}

inline absl::Status TooShortFor(int64_t height, int64_t width, int64_t file_bytes) {
  return Invalid("the file is truncated or damaged: its ", file_bytes, " bytes cannot hold ", width,
                 " by ", height, " pixels");
}

}  // namespace stillgraph::internal
