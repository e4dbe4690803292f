// NumPy's format for named arrays: a zip archive of npy files.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/io/file.h"

namespace stillgraph::internal {

absl::StatusOr<NamedTensors> DecodeNpz(const FileBytes& file);

// Uncompressed, as numpy.savez writes it. The same tensors always give the same bytes.
absl::Status WriteNpz(const NamedTensors& tensors, int descriptor);

}  // namespace stillgraph::internal
