// Telling a file's format by its content, and handing it to that format's decoder.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/io/file.h"

namespace stillgraph::internal {

enum class Format { kNpy, kNpz, kSafetensors, kPng, kJpeg, kTiff, kBmp, kNetpbm, kText, kForeign };

// Looks only at the first few kilobytes.
Format FormatOf(std::string_view bytes);

// False for what may be a table in text. The decoders read all else, or say what it is.
inline bool IsBinaryTensorFile(std::string_view bytes) { return FormatOf(bytes) != Format::kText; }

// As LoadTensor and LoadTensors, but that errors name no path. The tensors of npy and safetensors
// may lie in the file's memory.
absl::StatusOr<Tensor> DecodeTensor(const FileBytes& file);
absl::StatusOr<NamedTensors> DecodeTensors(const FileBytes& file);

}  // namespace stillgraph::internal
