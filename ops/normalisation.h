// Bringing floats to a common scale. Each result is multiplied by `scale`, and `bias` is added.
#pragma once

#include <cstdint>
#include <optional>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct LayerNormOptions {
  // The statistics are over this axis and all later ones.
  int64_t axis = -1;
  double epsilon = 1e-5;
};

// (x - mean) / sqrt(variance + epsilon). Scale and bias broadcast to `x`.
Value LayerNorm(const Operand& x, const Operand& scale, const Operand& bias,
                const LayerNormOptions& options = {});

// x / sqrt(mean of its squares + epsilon).
Value RmsNorm(const Operand& x, const Operand& scale, const LayerNormOptions& options);

struct ChannelNormOptions {
  double epsilon = 1e-5;
};

// For [batch, channels, ...], by statistics that are given. All else is [channels].
Value BatchNorm(const Operand& x, const Operand& mean, const Operand& variance,
                const Operand& scale = std::nullopt, const Operand& bias = std::nullopt,
                const ChannelNormOptions& options = {});

// The same, by the statistics of each of `groups` runs of channels in each item of the batch. With
// a group for each channel, it is instance normalisation.
Value GroupNorm(const Operand& x, const Dim& groups, const Operand& scale = std::nullopt,
                const Operand& bias = std::nullopt, const ChannelNormOptions& options = {});

// LayerNorm and RmsNorm, with no scale, and with only that. convolution.h says why two are
// templates.
inline Value LayerNorm(const Operand& x, const LayerNormOptions& options = {}) {
  return LayerNorm(x, std::nullopt, std::nullopt, options);
}
inline Value RmsNorm(const Operand& x, const LayerNormOptions& options = {}) {
  return RmsNorm(x, std::nullopt, options);
}
template <class = void>
Value LayerNorm(const Operand& x, const Operand& scale) {
  return LayerNorm(x, scale, std::nullopt);
}
template <class = void>
Value RmsNorm(const Operand& x, const Operand& scale) {
  return RmsNorm(x, scale, {});
}

}  // namespace stillgraph
