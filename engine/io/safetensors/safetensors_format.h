// A safetensors file is the length of a JSON header in eight bytes, that header, and then the
// tensors' bytes with no gaps.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/new_file.h"

namespace stillgraph::internal {

// Ask this before looking for a short magic number: the length can begin with any bytes, even "PK".
bool IsSafetensors(std::string_view bytes);

// The tensors are read-only. Those that are aligned lie in the file's own memory.
absl::StatusOr<NamedTensors> DecodeSafetensors(const FileBytes& file);

// Leaves the file to be committed. Errors begin with `path`, which is the file's.
absl::Status WriteSafetensors(const NamedTensors& tensors, std::string_view path, NewFile& file);

}  // namespace stillgraph::internal
