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
// need not wait for one row's reduction before it can go on. It must give the bits of its
// decomposition, since the sizes decide which of the two runs.
struct RowGroup {
  static constexpr int64_t kMaxRows = 32;
  template <class T>
  using PerRow = std::array<T, kMaxRows>;

  struct Kernels : RowKernels {
    ReduceKernels::Kernel sum, sum_of_squares, m2;
    MapKernel log1p;  // For f64.
  };

  // Makes one pass: over all the rows at once, or over each chunk of a single long row. After an
  // interruption it leaves the rest out.
  template <class Visitor>
  void ForEach(const Visitor& visit) const {
    for (int64_t at = 0; at < all.length && (at == 0 || !interruption.Poll()); at += chunk)
      visit(Rows{all.x + at, all.result + at, all.rows, std::min(chunk, all.length - at)});
  }

  // Applies `fn` to each row's element of `values`.
  template <class From, class Fn>
  PerRow<float> Map(const PerRow<From>& values, const Fn& fn) const {
    PerRow<float> results;
    for (int64_t row = 0; row < all.rows; ++row) results[row] = static_cast<float>(fn(values[row]));
    return results;
  }

  const Kernels& kernels;
  Interruption& interruption;
  Rows all;
  int64_t chunk;  // As ChunkLength gives it.
};

// `parameter` is the number that was given to CompileRows, such as an epsilon.
using RowFormula = void (*)(const RowGroup& group, double parameter);

StepMaker CompileRows(const CompositeCall& use, RowFormula formula, double parameter = 0);

}  // namespace stillgraph::internal
