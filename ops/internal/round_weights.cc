#include "stillgraph/ops/internal/round_weights.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

// Returns the scale. Nibbles go from -8 to 7, so the weight of the largest magnitude becomes -8,
// whatever its sign.
float RoundBlock(absl::Span<const float> weights, int64_t bits, uint8_t* to) {
  const float largest = std::ranges::max(weights, {}, [](float x) { return std::abs(x); });
  const float scale = bits == 8 ? std::abs(largest) / 127 : largest / -8,
              most = bits == 8 ? 127 : 7;
  for (size_t i = 0; i < weights.size(); ++i) {
    const int steps =
        scale == 0
            ? 0
            : static_cast<int>(std::clamp(std::nearbyint(weights[i] / scale), -most - 1, most));
    to[i * bits / 8] |= bits == 8 ? steps : (steps + 8) << (i % 2 * 4);
  }
  return scale;
}

}  // namespace

absl::StatusOr<std::optional<RoundedWeights>> RoundWeights(const Tensor& weights, int64_t bits,
                                                           int64_t block) {
  SG_ASSIGN_OR_RETURN(const Tensor read, InMemory(weights));
  const int64_t rows = read.sizes()[0], columns = read.element_count() / rows;
  block = bits == 8 ? columns : std::min(block, RoundUp(columns, 2));
  const int64_t blocks = DivideUp(columns, block), block_bytes = block * bits / 8;
  RoundedWeights rounded;
  SG_ASSIGN_OR_RETURN(rounded.integers,
                      bits == 8 ? Tensor::Empty(DType::kI8, read.sizes())
                                : Tensor::Empty(DType::kU8, {rows, blocks, block_bytes}));
  SG_ASSIGN_OR_RETURN(rounded.scales, Tensor::Empty(DType::kF32, {rows, blocks}));
  auto* const bytes = static_cast<uint8_t*>(rounded.integers.mutable_data());
  std::fill_n(bytes, rounded.integers.element_count(), 0);

  std::vector<int64_t> offsets(columns);
  for (int64_t i = 0; i < columns; ++i) offsets[i] = OffsetOf(i, read.sizes(), read.strides());
  std::vector<float> row(columns);
  for (int64_t i = 0; i < rows; ++i) {
    VisitDType(read.dtype(), [&]<class T>() {
      const T* const first = static_cast<const T*>(read.data()) + i * read.strides()[0];
      if constexpr (Half<T> || std::is_same_v<T, float>)
        std::ranges::transform(offsets, row.begin(),
                               [&](int64_t at) { return Convert<float>(first[at]); });
    });
    if (!std::ranges::all_of(row, [](float x) { return std::isfinite(x); })) return std::nullopt;
    for (int64_t j = 0; j < blocks; ++j)
      rounded.scales.mutable_data<float>()[i * blocks + j] =
          RoundBlock(absl::MakeConstSpan(row).subspan(j * block, block), bits,
                     bytes + (i * blocks + j) * block_bytes);
  }
  return rounded;
}

}  // namespace stillgraph::internal
