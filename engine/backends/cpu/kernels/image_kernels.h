// The inner loops of integral images and of tables of bytes.
#pragma once

#include <cstdint>

namespace stillgraph::internal {

// One row of an integral image: the running sums of each channel of `terms`, plus the row above.
struct IntegralRow {
  const void* terms;
  const void* above;
  void* result;  // It may be `terms`.
  int64_t length, channels;
};

struct IntegralKernels {
  // The terms of the first are pixels, and those of the second are as wide as the result.
  void (*add_pixels)(const IntegralRow& row);
  void (*add_sums)(const IntegralRow& row);
  void (*sum_columns)(const void* pixels, int64_t rows, int64_t length, void* sums);
};

// For unsigned pixels of 1 or 2 bytes, and sums of 4 or 8.
IntegralKernels FindIntegralKernels(int64_t pixel_width, int64_t sum_width);

// Looks bytes up in a table of 256 bytes.
using LookUpKernel = void (*)(const uint8_t* table, const uint8_t* indices, int64_t count,
                              uint8_t* result);

LookUpKernel FindLookUpKernel();

}  // namespace stillgraph::internal
