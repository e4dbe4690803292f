// Linear filters of images, with OpenCV's meaning. An image is [H,W], [H,W,C] or [N,H,W,C], in u8,
// u16, i16, f16 or f32. The result has its shape, and an integer one is rounded and saturates.
// A size or an anchor is a height and a width, or one number for both.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/ops/pieces.h"

namespace stillgraph {

struct GreyOptions {
  bool bgr = false;  // Whether blue comes first, as it does in OpenCV.
};

// 0.299 R + 0.587 G + 0.114 B, as [H,W] or [N,H,W,1]. Alpha is ignored, and grey stays as it is.
Value Grey(const Operand& image, const GreyOptions& options = {});

struct FilterOptions {
  std::vector<int64_t> anchor{};  // By default, the middle of the kernel.
  PadMode border = PadMode::kReflect;
  Operand value =
      std::nullopt;  // For a constant border: one, or one for each channel. By default, 0.
  std::optional<DType> dtype{};  // By default, the image's.
};

// Correlates each channel with a kernel [height,width] of a fixed shape, in f32.
Value Filter2D(const Operand& image, const Operand& kernel, const FilterOptions& options = {});
// The same for the outer product of two kernels of rank 1.
Value SeparableFilter(const Operand& image, const Operand& horizontal, const Operand& vertical,
                      const FilterOptions& options = {});

// Give the size, the deviation or both. Each follows from the other.
struct GaussianOptions {
  std::vector<int64_t> size{};  // Odd.
  std::vector<double> sigma{};
  PadMode border = PadMode::kReflect;
  Operand value = std::nullopt;
};

Value GaussianBlur(const Operand& image, const GaussianOptions& options);

// The mean of each window.
Value BoxBlur(const Operand& image, const std::vector<int64_t>& size,
              const FilterOptions& options = {});

struct SobelOptions {
  int64_t dx = 0;  // The order of the derivative across, and down.
  int64_t dy = 0;
  int64_t size = 3;  // Odd, and at most 31. With 1, nothing is smoothed.
  PadMode border = PadMode::kReflect;
  Operand value = std::nullopt;
  std::optional<DType> dtype{};  // By default, i16 if that holds every result, and otherwise f32.
};

Value Sobel(const Operand& image, const SobelOptions& options);

}  // namespace stillgraph
