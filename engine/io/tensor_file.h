// Tensors as files: npy and npz in and out, PNG and JPEG in. docs/cli.md has the details of each.
//
// A malformed file is InvalidArgument; other codes are the operating system's. Every message
// begins with the path.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph {

// An npy file, an image, or an npz file with one array, told apart by content. "-" is standard
// input. An image is [H,W] if it is grey, and otherwise [H,W,C].
absl::StatusOr<Tensor> LoadTensor(std::string_view path);

// An npz file.
absl::StatusOr<NamedTensors> LoadTensors(std::string_view path);

// To a path that ends in .npy, and in .npz. The file appears whole or not at all. NumPy has no
// bf16, so that is saved as f32.
absl::Status SaveTensor(const Tensor& tensor, std::string_view path);
absl::Status SaveTensors(const NamedTensors& tensors, std::string_view path);

}  // namespace stillgraph
