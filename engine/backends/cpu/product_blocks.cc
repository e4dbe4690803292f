#include "stillgraph/engine/backends/cpu/product_blocks.h"

#include <algorithm>

#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {

absl::StatusOr<Tensor> NewPanels(DType dtype, int64_t elements, const Backend& backend) {
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory,
                      backend.AllocateWeights(CappedProduct(elements, ByteSize(dtype))));
  return Tensor::Wrap(dtype, memory.get(), {elements}, {}, memory);
}

ProductBlocks::ProductBlocks(int64_t rows, int64_t depth, int64_t columns, bool packed)
    : rows_(rows),
      depth_(std::max<int64_t>(depth, 1)),
      columns_(columns),
      block_rows_(EvenBlock(rows, MostRows(packed), kMatMulRows)),
      block_depth_(EvenBlock(depth_, kMostDepth, 1)),
      block_columns_(packed ? kMostColumns : kMostColumns / 2),
      row_blocks_(DivideUp(rows, block_rows_)) {
  // Threads finish together only if there are enough blocks to share.
  constexpr int64_t kLeastBlocks = 24, kNarrowest = 64;
  while (packed && block_columns_ > kNarrowest &&
         row_blocks_ * DivideUp(columns, block_columns_) < kLeastBlocks)
    block_columns_ /= 2;
  column_blocks_ = DivideUp(columns, block_columns_);
}

Block ProductBlocks::operator[](int64_t index) const {
  const bool by_rows = rows_ > columns_;
  const int64_t row = (by_rows ? index / column_blocks_ : index % row_blocks_) * block_rows_;
  const int64_t column = (by_rows ? index % column_blocks_ : index / row_blocks_) * block_columns_;
  return {row, std::min(block_rows_, rows_ - row), column,
          std::min(block_columns_, columns_ - column)};
}

int64_t ProductBlocks::Work(int64_t width) const {
  // With few rows, reading the right operand takes longer than multiplying by it.
  const int64_t work =
      CappedProduct(CappedProduct(columns_, depth_), std::max(rows_ / kMultiplyAddsPerByte, width));
  // Even the smallest product has to find its operands and call the kernels.
  constexpr int64_t kMinWork = 256;
  return std::max(work, kMinWork);
}

int64_t ProductBlocks::MostPacked(int64_t panel_columns) const {
  return std::min(depth_, kMostDepth) * RoundUp(std::min(columns_, block_columns_), panel_columns);
}

}  // namespace stillgraph::internal
