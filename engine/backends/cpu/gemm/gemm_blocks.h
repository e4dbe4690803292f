// GEMM blocking: cuts a matrix product into blocks whose operands stay in L2.
#pragma once

#include <cstdint>

#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"

namespace stillgraph::internal {

// How many multiply-adds the microkernel does in the time that it takes to move one byte.
inline constexpr int64_t kMultiplyAddsPerByte = 2;

// The length of the fewest near-equal blocks of at most `most` that cover `total`.
inline int64_t EvenBlock(int64_t total, int64_t most, int64_t multiple) {
  return RoundUp(DivideUp(total, DivideUp(total, most)), multiple);
}

// Room for packed weights, from the device's memory.
absl::StatusOr<Tensor> NewPanels(DType dtype, int64_t elements, const Backend& backend);

// The blocks are mc rows by nc columns, and are multiplied kc of the depth at a time. Each block of
// the left operand meets one packed panel of the right after another.
class GemmBlocks {
 public:
  // kc: a strip of 6 rows by kc f32 is 9 KiB, and stays in L1 while a panel streams past it.
  // nc: a packed block of kc by nc f32 is 384 KiB, which fits an L2 of 512 KiB. FitL2 narrows it.
  static constexpr int64_t kKc = 384, kNc = 256;
  // mc: with weights that are already `packed`, 54 rows by kc are 81 KiB, beside them in L2.
  // Weights that each run must pack get half of nc and 192 rows, which repay the packing better.
  static constexpr int64_t Mc(bool packed) { return (packed ? 9 : 32) * kMatMulRows; }
  static constexpr int64_t kMaxPacked = kKc * kNc / 2;

  GemmBlocks() = default;
  // There must be some rows and columns. `block_rows` and `block_columns`, unless 0, replace mc and
  // nc.
  GemmBlocks(int64_t rows, int64_t depth, int64_t columns, bool packed, int64_t block_rows = 0,
             int64_t block_columns = 0);

  // If this many such products have too few blocks for threads to finish together, makes the blocks
  // smaller. `in_place` says that weights which are not `packed` are read where they lie.
  void ShrinkFor(int64_t products, int64_t width, bool packed, bool in_place);

  int64_t count() const { return row_blocks_ * column_blocks_; }
  // Consecutive blocks share their part of the larger operand, so a thread finds it still in its
  // cache.
  Block operator[](int64_t index) const;
  // How much of the inner dimension is multiplied at a time.
  int64_t depth() const { return block_depth_; }

  int64_t Work(int64_t width) const;
  // The most elements of weights that one block needs packed at a time.
  int64_t MaxPacked(int64_t panel_columns) const;

 private:
  static constexpr int64_t kNarrowest = 64;  // A whole number of panels for every kernel.

  int64_t rows_ = 0, depth_ = 0, columns_ = 0;
  int64_t block_rows_ = 0, block_depth_ = 0, block_columns_ = 0;
  int64_t row_blocks_ = 0, column_blocks_ = 0;
};

}  // namespace stillgraph::internal
