// A Conv's sizes as numbers, and its weights as a matrix. One axis is taken as two, of which the
// first has one position.
#pragma once

#include <array>
#include <cstdint>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

// Down, and across.
using Pair = std::array<int64_t, 2>;

// What lies in the margins.
inline constexpr std::array<float, 512> kZeros = {};

// What is known before sizes are bound. The matrix of a group has a row for each tap and channel,
// in that order, and a column for each filter.
struct ConvForm {
  ConvForm(const Call& call, const prim::Conv& conv);

  int64_t depth() const { return taps[0] * taps[1] * channels; }
  // Packs rows and columns of it from the weights at `first`, which have `strides`.
  void Pack(const float* first, const Sizes& strides, int64_t group, int64_t k, int64_t rows,
            int64_t column, int64_t columns, float* panels) const;
  // Packs all the rows of some filters of one group, from a constant that may be mapped. `filter`
  // counts through all the groups.
  absl::Status PackConstant(const Tensor& weights, int64_t filter, int64_t count,
                            float* panels) const;

  Pair taps, stride, dilation, before;
  // Where each filter has one channel to itself, they are taken as one group.
  bool depthwise;
  int64_t groups, channels, filters;  // The last two are those of a group.
  MatMulKernels kernels = FindMatMulKernels(DType::kF32);
};

// The sizes of x and the result, which are dense.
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
