// Named tensors in the safetensors format, which holds every dtype.
//
// A malformed file is InvalidArgument; other codes are the operating system's. Every message
// begins with the path.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"

namespace stillgraph {

struct SafetensorsOptions {
  // Leaves the tensors in a mapping of the file, which processes share and which is read on demand.
  // While they live, the file may be replaced or removed but must not be changed in place.
  bool map = false;
};

// In the order of the file's header. The tensors are read-only. "-" is standard input.
absl::StatusOr<NamedTensors> LoadSafetensors(std::string_view path,
                                             const SafetensorsOptions& options = {});

// The tensors may be views, and on any device. The file appears whole or not at all, and the same
// tensors always give the same bytes.
absl::Status SaveSafetensors(const NamedTensors& tensors, std::string_view path);

}  // namespace stillgraph
