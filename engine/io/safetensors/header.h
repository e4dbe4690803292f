// The JSON at the start of a safetensors file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/shape.h"

namespace stillgraph::internal::safetensors {

inline constexpr int64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
inline constexpr std::string_view kMetadataKey = "__metadata__";

struct Entry {
  std::string name;
  DType dtype;
  Sizes sizes;
  int64_t begin, end;  // In bytes, from the end of the header.
};

// Each entry is sound by itself: its type can exist, and takes the bytes that its offsets span.
absl::StatusOr<std::vector<Entry>> ParseHeader(std::string_view json);

// The names must be UTF-8.
std::string FormatHeader(absl::Span<const Entry> entries);

}  // namespace stillgraph::internal::safetensors
