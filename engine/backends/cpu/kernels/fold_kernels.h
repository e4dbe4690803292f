// Sums, extremes and medians of many arrays, such as the taps of a stencil, in one pass.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stillgraph/engine/ir/scalar_functions.h"

namespace stillgraph::internal {

struct FoldTerm {
  int value;  // Its register.
  // What a sum multiplies it by: the bits of a float, or an integer, which wraps.
  uint32_t weight;
};

struct FoldCall {
  const FoldTerm* begin;
  const FoldTerm* end;
  uint32_t start;  // What a sum begins from, in the form of a weight.
  int shift;       // A sum of integers is then shifted right by this, as an unsigned number.
  std::byte* const* registers;
  void* result;
  size_t count;  // As in MapCall.
};

using FoldKernel = void (*)(const FoldCall& call);

// `fn` is kAdd, kMinimum or kMaximum. The terms are widened to `result` as they are loaded. Floats
// are added in order, and round after each product and each sum. Null if there is no such kernel.
FoldKernel FindFoldKernel(MapFn fn, DType terms, DType result);

// For the places of a square, in row-major order. A larger one would not fit the registers.
inline constexpr int64_t kMaxMedianSide = 5;
FoldKernel FindMedianKernel(int64_t side, DType dtype);

}  // namespace stillgraph::internal
