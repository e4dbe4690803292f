// Products, and the layers that are made of them. Activations are in math.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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

// Sums of products, as NumPy's: `Einsum("bij,bjk->bik", {x, y})`. The operands have one dtype, and
// are multiplied from left to right.
Value Einsum(std::string_view equation, const Operands& operands);

struct AttentionOptions {
  // By default, 1 / sqrt(depth).
  std::optional<double> scale{};
  // The last query sees every key, and each query before it one key fewer.
  bool causal = false;
};

// Softmax(query key' * scale + mask) value, for floats [..., heads, length, depth]. Key and value
// may have fewer heads, each of which then serves a run of the query's. A bool mask is true where a
// query may look. A query from which the mask and `causal` hide every key gives zeros.
Value Attention(const Operand& query, const Operand& key, const Operand& value, const Operand& mask,
                const AttentionOptions& options);

// The same with no mask, and with no options. convolution.h says why the second is a template.
inline Value Attention(const Operand& query, const Operand& key, const Operand& value,
                       const AttentionOptions& options = {}) {
  return Attention(query, key, value, std::nullopt, options);
}
template <class = void>
Value Attention(const Operand& query, const Operand& key, const Operand& value,
                const Operand& mask) {
  return Attention(query, key, value, mask, {});
}

}  // namespace stillgraph
