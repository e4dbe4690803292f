// Runs the epilogue of a MatMul or a composite on one block of its result, while that
// block is still in the cache.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/fused/region_code.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

// A part of a result, seen as a matrix whose columns are the last axis.
struct Block {
  int64_t row, rows, column, columns;
};

class EpilogueRunner {
 public:
  // `code` is null if there is no epilogue, and Run then does nothing.
  explicit EpilogueRunner(const RegionCode* code);

  // Returns the cost of one element, in the units of ResourceUsage::work.
  int64_t Bind(Sizer& size_of);
  bool exists() const { return code_ != nullptr; }

  // A block's first element, and the elements from there to that of its next row.
  struct Rows {
    void* first;
    int64_t stride;
  };
  // Takes the kernel's values, of four bytes each, to the result. The epilogue must exist.
  void Run(const RunState& state, const Block& block, Rows from, Rows to) const;
  // The same in place, if it exists.
  void Run(const RunState& state, const Block& block, void* first, int64_t stride) const {
    if (exists()) Run(state, block, {first, stride}, {first, stride});
  }
  // The block's address in an operand that is laid out like a contiguous result, such as a
  // residual, for prefetching. Null if there is none.
  const void* ContiguousOperand(const RunState& state, const Block& block) const;

 private:
  static constexpr int kMaxValues = 1 + Epilogue::kMaxOperands + Epilogue::kMaxInstructions;
  using Registers = std::array<std::byte*, kMaxValues>;

  struct Operand {
    int64_t BytesTo(int64_t row, int64_t column) const {
      return (row * strides.back() + column * column_stride) * width;
    }

    int value;
    const Access* access;
    int64_t width;
    MoveKernels moves;
    int64_t offset = 0;
    int64_t column_stride = 1;  // Or 0, for an operand that has one number for each row.
    Sizes strides;              // Along `rows_`.
  };
  // Rows of a block that are evenly spaced in every operand.
  struct Strip {
    int64_t rows;
    Rows from, to;
    std::array<std::byte*, Epilogue::kMaxOperands> operands;
  };

  static std::byte* SourceAt(const Strip& strip, int64_t row, int64_t column) {
    return static_cast<std::byte*>(strip.from.first) +
           (row * strip.from.stride + column) * sizeof(float);
  }
  std::byte* ResultAt(const Strip& strip, int64_t row, int64_t column) const {
    return static_cast<std::byte*>(strip.to.first) +
           (row * strip.to.stride + column) * result_width_;
  }
  // The most elements that go through the kernels at once.
  int64_t MaxElements() const { return part_bytes_ / static_cast<int64_t>(sizeof(float)); }
  // How many contiguous rows make whole vectors, or INT64_MAX if such rows are not to be joined.
  int64_t RowsToJoin(int64_t columns) const;
  // Takes short contiguous rows as one array, beside which a bias is repeated.
  void RunJoined(const Strip& strip, Registers& registers) const;
  void RunRows(const Strip& strip, int64_t columns, Registers& registers) const;
  // Takes the first `columns` columns, which are whole vectors, a row at a time.
  void RunInPlace(const Strip& strip, int64_t columns, Registers& registers) const;
  // Takes a few columns from `column` on. Their rows are copied side by side, and run as one array.
  void RunPacked(const Strip& strip, int64_t column, int64_t columns, Registers& registers) const;
  void RunCalls(Registers& registers, std::byte* source, std::byte* result, int64_t count) const;

  const RegionCode* code_;
  std::vector<Operand> operands_;
  std::vector<Sizes*> strides_;  // Pointers to the operands' strides, for MergeAxes.
  const MoveKernels moves_ = FindMoveKernels(sizeof(float));
  MoveKernels result_moves_ = moves_;
  int result_width_ = sizeof(float);
  int64_t part_bytes_ = 0;  // The room for each slot, and for each copy.
  int64_t columns_ = 0;
  Sizes rows_;  // The leading axes, merged.
};

}  // namespace stillgraph::internal
