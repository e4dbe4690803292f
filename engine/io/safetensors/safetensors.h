// Named tensors in the safetensors format, which holds every dtype.
//
// A malformed file is InvalidArgument; other codes are the operating system's. Every message
// begins with the path.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"

namespace stillgraph {

// In the order of the file's header. The tensors are read-only and lie in a mapping of the file,
// but for any that is not aligned to its dtype, which is copied. While they live the file may be
// replaced or removed, but not changed in place. "-" is standard input.
absl::StatusOr<NamedTensors> LoadSafetensors(std::string_view path);

// The tensors may be views, and on any device. The file appears whole or not at all, and the same
// tensors always give the same bytes.
absl::Status SaveSafetensors(const NamedTensors& tensors, std::string_view path);

}  // namespace stillgraph
