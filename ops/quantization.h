// Numbers that are held as integers of a few bits: a real number is (integer - zero_point) * scale.
// IntegerConv is in convolution.h.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// By default, the scale and the zero point broadcast to x.
struct QuantizeOptions {
  // If this is given, they have the rank of x, and one element for each block of `axis`.
  std::optional<int64_t> block_size{};
  int64_t axis = -1;
};

// x / scale, rounded to even, plus the zero point. It saturates to the zero point's dtype.
Value QuantizeLinear(const Operand& x, const Operand& scale, const Operand& zero_point,
                     const QuantizeOptions& options = {});

// (x - zero_point) * scale, in the dtype of the scale.
Value DequantizeLinear(const Operand& x, const Operand& scale,
                       const Operand& zero_point = std::nullopt,
                       const QuantizeOptions& options = {});

struct DynamicQuantizeOptions {
  // The axes along which elements share a scale; by default, all. If they are given, the scale and
  // the zero point keep them with size 1.
  std::optional<std::vector<int64_t>> axes{};
};

struct Quantized {
  Value integers, scale, zero_point;
};

// Quantizes to u8, over the range of x extended to include 0.
Quantized DynamicQuantize(const Operand& x, const DynamicQuantizeOptions& options = {});

// The 4-bit integers of a u8 or i8 tensor, the low half of each byte first, as a tensor of the same
// dtype and of this shape. If their number is odd, the last half is passed over.
Value UnpackNibbles(const Operand& x, const Shape& shape);

// MatMul of x - x_zero by y - y_zero, with exact sums in i32. Each factor is u8 or i8. Its zero
// point has that dtype, and is the same along the axis that is summed.
Value IntegerMatMul(const Operand& x, const Operand& y, const Operand& x_zero = std::nullopt,
                    const Operand& y_zero = std::nullopt);

struct QuantizedMatMulOptions {
  int64_t bits = 4;  // 4 or 8.
  int64_t block_size = 32;
  // Whether each block of x is first rounded to 8 bits, which is several times faster.
  bool quantize_x = false;
};

// Multiplies floats [..., depth] by weights that stay packed. docs/quantization.md has the layouts.
Value QuantizedMatMul(const Operand& x, const Operand& weights, const Operand& scales,
                      const Operand& zero_points = std::nullopt,
                      const QuantizedMatMulOptions& options = {});

}  // namespace stillgraph
