// Runs a row-wise composite. The step deals with threads, strides, deadlines and the epilogue, so a
// kernel is only a formula over a few contiguous rows, which stay in the cache between its passes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"

namespace stillgraph::internal {

// A formula makes each pass over all of these rows before its next pass, so that the processor
// need not wait for one row's reduction before it can go on.
struct RowGroup {
  static constexpr int64_t kMaxRows = 8;
  template <class T>
  using PerRow = std::array<T, kMaxRows>;

  // A row, or part of a very long one. `x` and `result` may be the same memory.
  struct Piece {
    int64_t row, column, count;
    const float* x;
    float* result;
  };

  // Makes one pass. After an interruption it leaves the rest out.
  template <class Visitor>
  void ForEach(const Visitor& visit) const {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < length; column += kElementsBetweenPolls) {
        if (column > 0 && interruption.Poll()) return;
        const int64_t at = row * length + column;
        visit(Piece{row, column, std::min(kElementsBetweenPolls, length - column), x + at,
                    result + at});
      }
    }
  }

  const RowKernels& kernels;
  Interruption& interruption;
  int64_t rows, length;
  const float* x;
  float* result;
};

// `parameter` is the number that was given to CompileRows, such as an epsilon.
using RowFormula = void (*)(const RowGroup& group, double parameter);

StepMaker CompileRows(const CompositeCall& use, RowFormula formula, double parameter = 0);

}  // namespace stillgraph::internal
