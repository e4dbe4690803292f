// What small models are made of. Their activations are in math.h.
#pragma once

#include <cstdint>
#include <optional>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// The matrix product of the last two axes; any others are batches, and broadcast. Of rank 1, `x` is
// a row and `y` a column. Both have one dtype, which the result keeps. A constant `y` is packed for
// the device once, when the graph is compiled.
Value MatMul(const Operand& x, const Operand& y);

struct SoftmaxOptions {
  int64_t axis = -1;
};

// For floats. An element of -inf gets no weight; a row whose largest is not finite gives NaN.
Value Softmax(const Operand& x, const SoftmaxOptions& options = {});
Value LogSoftmax(const Operand& x, const SoftmaxOptions& options = {});

struct LayerNormOptions {
  // The mean and variance are over this axis and all later ones.
  int64_t axis = -1;
  double epsilon = 1e-5;
};

// (x - mean) / sqrt(variance + epsilon) * scale + bias, for floats.
Value LayerNorm(const Operand& x, const Operand& scale = std::nullopt,
                const Operand& bias = std::nullopt, const LayerNormOptions& options = {});

}  // namespace stillgraph
