// NumPy's format for one array.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/io/file.h"

namespace stillgraph::internal {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Versions 1 to 3, in either order of axes and of bytes. The result is contiguous, and where it
// can, it lies in the file's own memory.
absl::StatusOr<Tensor> DecodeNpy(const FileBytes& file);

// A file is its header followed by its data.
struct NpyFile {
  std::string_view data() const {
    return {static_cast<const char*>(dense.data()),
            static_cast<size_t>(dense.element_count() * ByteSize(dense.dtype()))};
  }

  std::string header;
  Tensor dense;
};

// NumPy has no bf16, so that is written as f32, which holds it exactly.
absl::StatusOr<NpyFile> EncodeNpy(const Tensor& tensor);

}  // namespace stillgraph::internal
