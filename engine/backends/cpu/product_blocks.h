// Cuts a matrix product into blocks whose operands stay in L2.
#pragma once

#include <cstdint>

#include "stillgraph/engine/backends/cpu/finisher.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"

namespace stillgraph::internal {

// In the time that it takes to move a byte.
inline constexpr int64_t kMultiplyAddsPerByte = 2;

// The length of the fewest near-equal blocks of at most `most` that cover `total`.
inline int64_t EvenBlock(int64_t total, int64_t most, int64_t multiple) {
  return RoundUp(DivideUp(total, DivideUp(total, most)), multiple);
}

// Room for packed weights, from the device's memory.
absl::StatusOr<Tensor> NewPanels(DType dtype, int64_t elements, const Backend& backend);

// A block of the left operand meets one panel after another. Weights that are packed in the run
// must fit the cache too, and more rows repay that work better.
class ProductBlocks {
 public:
  static constexpr int64_t kMostDepth = 384, kMostColumns = 256;
  static constexpr int64_t MostRows(bool packed) { return (packed ? 9 : 32) * kMatMulRows; }

  ProductBlocks() = default;
  // There must be some rows and columns.
  ProductBlocks(int64_t rows, int64_t depth, int64_t columns, bool packed);

  int64_t count() const { return row_blocks_ * column_blocks_; }
  // Neighbours share their part of the larger operand, which a thread so meets again.
  Block operator[](int64_t index) const;
  // So much of the depth is taken at a time.
  int64_t depth() const { return block_depth_; }

  int64_t Work(int64_t width) const;
  // Of the weights that one block needs at a time.
  int64_t MostPacked(int64_t panel_columns) const;

 private:
  int64_t rows_ = 0, depth_ = 0, columns_ = 0;
  int64_t block_rows_ = 0, block_depth_ = 0, block_columns_ = 0;
  int64_t row_blocks_ = 0, column_blocks_ = 0;
};

}  // namespace stillgraph::internal
