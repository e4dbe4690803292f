// Rounds a matrix of floats to integers with scales.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

struct RoundedWeights {
  // With 8 bits, i8 [rows, columns]. With 4, u8 [rows, blocks, block / 2], around a zero point
  // of 8. A block is no longer than it needs to be for a row.
  Tensor integers;
  Tensor scales;  // f32 [rows, blocks]. With 8 bits, a row is one block.
};

// A row is a position on axis 0, with all the other axes. Nothing if a weight is not finite.
absl::StatusOr<std::optional<RoundedWeights>> RoundWeights(const Tensor& weights, int64_t bits,
                                                           int64_t block);

}  // namespace stillgraph::internal
