// Finds the order of each row of a matrix, for Sort and for Scatter.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stillgraph/engine/backends/cuda/steps/step.h"

namespace stillgraph::internal::cuda {

class Sorter {
 public:
  Sorter(DType dtype, bool descending, KernelSet& kernels);

  // For the first `kept` positions of each row. `wrap` is added to negative keys. Gives the
  // scratch.
  int64_t Bind(int64_t rows, int64_t length, int64_t kept, int64_t wrap = 0);
  absl::Status Run(Launcher& launcher, const void* keys, i64* positions, std::byte* scratch) const;

 private:
  const Kernel *sort_runs_, *merge_runs_;
  SortArguments arguments_{};
};

}  // namespace stillgraph::internal::cuda
