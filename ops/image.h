// Reductions of images. An image is u8, u16, f16 or f32, is not empty, and has 1 to 4 channels on
// its last axis. These ops refuse anything else, which catches an image with its channels first;
// reduction.h has the general forms. A strided view, such as a region of interest, is an image too.
#pragma once

#include <optional>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct ChannelSumOptions {
  // Converts the result, saturating. Without it, integers give an exact u64 and floats give f32.
  std::optional<DType> dtype{};
};

// [H,W,C] to [C], or [N,H,W,C] to [N,C]: the sum of the values, magnitudes or squares.
Value ChannelSum(const Operand& image, const ChannelSumOptions& options = {});
Value ChannelAbsSum(const Operand& image, const ChannelSumOptions& options = {});
Value ChannelSqrSum(const Operand& image, const ChannelSumOptions& options = {});

enum class ImageDim { kHeight, kWidth };
enum class ImageReduceKind { kSum, kMean, kMax, kMin };

struct ImageReduceOptions {
  ImageDim dim = ImageDim::kHeight;
  ImageReduceKind kind = ImageReduceKind::kSum;
  // Converts the result, saturating. Without it, a sum is as ChannelSum's, a mean is f32, and the
  // extremes keep the image's dtype.
  std::optional<DType> dtype{};
};

// Removes the height or the width from [H,W], [H,W,C] or [N,H,W,C].
Value ImageReduce(const Operand& image, const ImageReduceOptions& options);

struct MinMaxResult {
  Value min, max;  // Each [1], in the image's dtype.
};

struct MinMaxLocResult {
  Value min, max;
  Value min_loc, max_loc;  // Each u32[2]: row, then column. The first tie or first NaN wins.
};

// For one channel: [H,W] or [H,W,1].
MinMaxResult MinMax(const Operand& image);
MinMaxLocResult MinMaxLoc(const Operand& image);

}  // namespace stillgraph
