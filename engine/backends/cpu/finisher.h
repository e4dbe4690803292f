// Runs a call's epilogue on a block of its result, in place.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/region_code.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

// A part of a result, seen as a matrix whose columns are the last axis.
struct Block {
  int64_t row, rows, column, columns;
};

class Finisher {
 public:
  // Null if the call has no epilogue.
  explicit Finisher(const RegionCode* code);

  // Gives the work for each element.
  int64_t Bind(Sizer& size_of);
  // `first` is the block's first element, and `stride` leads to that of its next row.
  void Run(const RunState& state, const Block& block, void* first, int64_t stride) const {
    if (code_ != nullptr) RunRows(state, block, static_cast<float*>(first), stride);
  }
  // Where the block begins in an operand that has the rows of a dense result, such as a residual.
  const void* DenseOperand(const RunState& state, const Block& block) const;

 private:
  static constexpr int kMostValues = 1 + Epilogue::kMostOperands + Epilogue::kMostSteps;
  using Registers = std::array<std::byte*, kMostValues>;

  struct Operand {
    int value;
    const Access* access;
    int64_t width;
    int64_t offset = 0;
    Sizes strides;  // Along `rows_`.
  };

  void RunRows(const RunState& state, const Block& block, float* first, int64_t stride) const;
  void RunCalls(Registers& registers, void* result, int64_t count) const;
  void RunTail(Registers& registers, float* result, int64_t count) const;

  const RegionCode* code_;
  std::vector<Operand> operands_;
  std::vector<Sizes*> strides_;  // Of those.
  std::array<size_t, kMostValues> masks_;
  int64_t columns_ = 0;
  Sizes rows_;  // The leading axes, merged.
};

}  // namespace stillgraph::internal
