// Tensors as files. docs/files.md has the details and the limits of each format.
//
// A malformed file is InvalidArgument; other codes are the operating system's, or ResourceExhausted
// if memory runs out. Where there is a path, every message begins with it.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph {

// An npy or CSV file, an image (PNG, JPEG, TIFF, BMP, PGM or PPM), or an npz or safetensors file
// with one tensor, told apart by content. "-" is standard input. An image is [H,W] if it is grey,
// and otherwise [H,W,C]. CSV gives f64.
absl::StatusOr<Tensor> LoadTensor(std::string_view path);

// An npz or safetensors file. Here and above, the tensors may be read-only.
absl::StatusOr<NamedTensors> LoadTensors(std::string_view path);

// The same from a file's bytes, such as a request's body. The results do not refer to `bytes`.
absl::StatusOr<Tensor> ParseTensor(std::string_view bytes);
absl::StatusOr<NamedTensors> ParseTensors(std::string_view bytes);

// An image as [H,W,3]: grey is repeated, and alpha is dropped. The result may be a view of it.
absl::StatusOr<Tensor> AsRgb(const Tensor& image);

// To a path that ends in .npy, .csv, .tsv or .png. The file appears whole or not at all. NumPy has
// no bf16, so there that is saved as f32. A PNG takes u8, u16 or bool, shaped as an image.
absl::Status SaveTensor(const Tensor& tensor, std::string_view path);

// Likewise, to a path that ends in .npz or .safetensors.
absl::Status SaveTensors(const NamedTensors& tensors, std::string_view path);

}  // namespace stillgraph
