// Sliding windows, and their extremes and means.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct WindowsOptions {
  int64_t axis = -1;
  int64_t stride = 1;
  int64_t dilation = 1;
};

// The axis comes to count the windows, and a new last axis runs within each. Nothing is copied.
Value Windows(const Operand& x, const Dim& size, const WindowsOptions& options = {});

// Each list has one entry for all the axes that slide, or one for each.
struct PoolOptions {
  std::vector<int64_t> stride{};    // By default, the window's size.
  std::vector<int64_t> dilation{};  // By default, 1.
  Shape before;                     // The padding; by default, none.
  Shape after;
  // Adds a last window that runs over the end, unless it would begin beyond the elements.
  bool ceil = false;
  // For AveragePool: the padding counts, as zeros.
  bool count_margins = false;
};

// Windows of `size` slide along as many of the last axes. NaN propagates.
Value MaxPool(const Operand& x, const std::vector<int64_t>& size, const PoolOptions& options = {});
// For floats.
Value AveragePool(const Operand& x, const std::vector<int64_t>& size,
                  const PoolOptions& options = {});

}  // namespace stillgraph
