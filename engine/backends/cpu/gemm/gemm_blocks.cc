#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"

#include <algorithm>

#include "stillgraph/engine/backends/cpu/caches.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

absl::StatusOr<Tensor> NewPanels(DType dtype, int64_t elements, const Backend& backend) {
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory,
                      backend.AllocateWeights(CappedProduct(elements, ByteSize(dtype))));
  return Tensor::Wrap(dtype, memory.get(), {elements}, {}, memory);
}

GemmBlocks::GemmBlocks(int64_t rows, int64_t depth, int64_t columns, bool packed,
                       int64_t block_rows, int64_t block_columns)
    : rows_(rows),
      depth_(std::max<int64_t>(depth, 1)),
      columns_(columns),
      block_rows_(block_rows > 0 ? block_rows : EvenBlock(rows, Mc(packed), kMatMulRows)),
      block_depth_(EvenBlock(depth_, kKc, 1)),
      block_columns_(block_columns > 0 ? block_columns
                     : packed          ? FitL2(kNc)
                                       : std::max(FitL2(kNc) / 2, kNarrowest)),
      row_blocks_(DivideUp(rows, block_rows_)) {
  // Threads finish together only if there are enough blocks to share.
  constexpr int64_t kMinBlocks = 24;
  const bool is_shared = Work(sizeof(float)) >= 2 * ThreadPool::kMinTaskBytes;
  while (packed && is_shared && block_columns == 0 && block_columns_ > kNarrowest &&
         row_blocks_ * DivideUp(columns, block_columns_) < kMinBlocks)
    block_columns_ /= 2;
  column_blocks_ = DivideUp(columns, block_columns_);
}

void GemmBlocks::ShrinkFor(int64_t products, int64_t width, bool packed, bool in_place) {
  constexpr int64_t kMinBlocks = 8;
  if (products >= kMinBlocks || products * count() >= kMinBlocks) return;
  const int64_t tasks = std::min(kMinBlocks, products * Work(width) / ThreadPool::kMinTaskBytes);
  // Unless the weights are packed already, each block packs them for itself. So blocks get narrower
  // first, which packs nothing twice.
  if (!packed && tasks > products * count()) {
    block_columns_ =
        std::min(block_columns_,
                 RoundUp(DivideUp(columns_, DivideUp(tasks, products * row_blocks_)), kNarrowest));
    column_blocks_ = DivideUp(columns_, block_columns_);
  }
  const int64_t min_rows = (packed ? 1 : in_place ? 2 : 8) * kMatMulRows;
  const int64_t wanted =
      std::min(DivideUp(tasks, products * column_blocks_), (rows_ + min_rows / 2) / min_rows);
  if (wanted <= row_blocks_) return;
  block_rows_ = RoundUp(DivideUp(rows_, wanted), kMatMulRows);
  row_blocks_ = DivideUp(rows_, block_rows_);
}

Block GemmBlocks::operator[](int64_t index) const {
  const bool by_rows = rows_ > columns_;
  const int64_t row = (by_rows ? index / column_blocks_ : index % row_blocks_) * block_rows_;
  const int64_t column = (by_rows ? index % column_blocks_ : index / row_blocks_) * block_columns_;
  return {row, std::min(block_rows_, rows_ - row), column,
          std::min(block_columns_, columns_ - column)};
}

int64_t GemmBlocks::Work(int64_t width) const {
  // With few rows, reading the right operand takes longer than multiplying by it.
  // Likewise the left one with few columns, and writing the result with little depth.
  const int64_t least = width * kMultiplyAddsPerByte;
  const int64_t work =
      CappedProduct(CappedProduct(std::max(columns_, least), std::max(depth_, least)),
                    std::max(rows_ / kMultiplyAddsPerByte, width));
  // Even the smallest product has to find its operands and call the kernels.
  constexpr int64_t kMinWork = 256;
  return std::max(work, kMinWork);
}

int64_t GemmBlocks::MaxPacked(int64_t panel_columns) const {
  return std::min(CappedProduct(depth_, RoundUp(columns_, panel_columns)), kMaxPacked);
}

}  // namespace stillgraph::internal
