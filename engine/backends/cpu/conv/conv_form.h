// A Conv's sizes as numbers, and its weights as a GEMM's right operand. A 1-D Conv is treated as a
// 2-D one of height 1. A tap is one position of the kernel window.
#pragma once

#include <array>
#include <cstdint>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

// A height and a width.
using Pair = std::array<int64_t, 2>;

// The kernels read the padding from here.
inline constexpr std::array<float, 512> kZeros = {};

// What is known of a Conv before sizes are bound. Each group's weight matrix has a row for each tap
// and input channel, in that order, and a column for each filter.
struct ConvForm {
  ConvForm(const KernelCall& call, const prim::Composite& conv);

  int64_t depth() const { return taps[0] * taps[1] * channels; }
  // Packs a block of a group's weight matrix from the weights at `first`, which have `strides`.
  void Pack(const float* first, const Sizes& strides, int64_t group, int64_t k, int64_t rows,
            int64_t column, int64_t columns, float* panels) const;
  // Packs all the rows of some filters of one group, from a constant that may be mapped. `filter`
  // counts through all the groups.
  absl::Status PackConstant(const Tensor& weights, int64_t filter, int64_t count,
                            float* panels) const;

  Pair taps, stride, dilation, before;
  // Whether each filter has one input channel to itself. All such groups are then run as one.
  bool depthwise;
  int64_t groups, channels, filters;  // `channels` and `filters` are counted per group.
  MatMulKernels kernels = FindMatMulKernels(DType::kF32);
};

// The sizes of x and the result, which are contiguous NHWC tensors.
struct ConvSizes {
  ConvSizes() = default;
  ConvSizes(const BoundOperand& x, const BoundOperand& result);

  bool Inside(int64_t y, int64_t x) const { return y >= 0 && y < from[0] && x >= 0 && x < from[1]; }
  int64_t OffsetOf(int64_t item, int64_t y, int64_t x) const {
    return ((item * from[0] + y) * from[1] + x) * channels;
  }

  int64_t batch = 0, channels = 0, filters = 0;
  Pair from = {}, to = {};
};

}  // namespace stillgraph::internal
