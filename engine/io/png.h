// Reading and writing PNG.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

inline constexpr std::string_view kPngMagic = "\x89PNG";

// The stored values, with no gamma or colour correction: [H,W] for grey, and otherwise [H,W,C].
// A palette gives RGB, or RGBA if it has transparency. 16 bits give u16, and fewer u8.
absl::StatusOr<Tensor> DecodePng(std::string_view bytes);

// From u8, u16 or bool, which gives 0 and 255. The shape is [H,W], or [H,W,C] with 1 to 4 channels,
// after any batch axis of 1. The file is a NewFile, and errors begin with the path.
absl::Status SavePng(const Tensor& image, std::string_view path);

}  // namespace stillgraph::internal
