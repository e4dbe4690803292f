// Convolution, as neural networks mean it: the weights are not flipped. `x` is
// [batch, channels, ...], with one or more axes that slide. All have one dtype; integers wrap.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// Each list has one entry for all the axes that slide, or one for each.
struct ConvOptions {
  std::vector<int64_t> stride{};    // By default, 1.
  std::vector<int64_t> dilation{};  // By default, 1.
  Shape before;                     // The zero padding; by default, none.
  Shape after;
  // The channels are cut into this many groups, each with its own share of the filters.
  int64_t groups = 1;
};

// The weights are [filters, channels / groups, ...], and the bias [filters].
Value Conv(const Operand& x, const Operand& weights, const Operand& bias,
           const ConvOptions& options);

// Conv of x - x_zero by weights - weights_zero, with exact sums in i32. Each factor is u8 or i8.
// Its zero point has that dtype, and is one number, or one for each item of the batch or each
// filter.
Value IntegerConv(const Operand& x, const Operand& weights, const Operand& x_zero,
                  const Operand& weights_zero, const ConvOptions& options = {});

// The gradient of Conv with respect to `x`. The weights are [channels, filters / groups, ...]. The
// padding is cut from the result, and negative padding extends it.
Value ConvTranspose(const Operand& x, const Operand& weights, const Operand& bias,
                    const ConvOptions& options);

// These three, with none of the optional operands.
inline Value Conv(const Operand& x, const Operand& weights, const ConvOptions& options = {}) {
  return Conv(x, weights, std::nullopt, options);
}
inline Value IntegerConv(const Operand& x, const Operand& weights,
                         const ConvOptions& options = {}) {
  return IntegerConv(x, weights, std::nullopt, std::nullopt, options);
}
inline Value ConvTranspose(const Operand& x, const Operand& weights,
                           const ConvOptions& options = {}) {
  return ConvTranspose(x, weights, std::nullopt, options);
}

// And with one, but no options. GCC 12 cannot tell `{.stride = {2}}` from an operand, so these are
// templates, which lose to the functions above.
template <class = void>
Value Conv(const Operand& x, const Operand& weights, const Operand& bias) {
  return Conv(x, weights, bias, {});
}
template <class = void>
Value IntegerConv(const Operand& x, const Operand& weights, const Operand& x_zero) {
  return IntegerConv(x, weights, x_zero, std::nullopt);
}
template <class = void>
Value ConvTranspose(const Operand& x, const Operand& weights, const Operand& bias) {
  return ConvTranspose(x, weights, bias, {});
}

}  // namespace stillgraph
