// Runs a SearchStep. Where there are enough values to repay it, a table first gets a tree of
// samples, in which a lookup costs one cache line for each level.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

class TableSearch : public Step {
 public:
  explicit TableSearch(const SearchStep& step);

  ScratchBytes Bind(Sizer& size_of) override;
  void Run(RunState& state) const override;

 private:
  // The tree of one row, with its upper levels in `samples` and not yet filled.
  SearchTree TreeOf(const RunState& state, int64_t row, const std::byte* samples) const;
  void Sample(const SearchTree& tree, int level, int64_t begin, int64_t end) const;
  void Search(const RunState& state, const SearchTree& tree, int64_t begin, int64_t end) const;
  void RunSharingRows(RunState& state) const;
  void RunSharingValues(RunState& state) const;

  const SearchStep& step_;
  const int64_t width_;
  const SearchKernel kernel_;
  const MoveKernels move_;

  int64_t rows_ = 0, values_per_row_ = 0;
  int64_t table_offset_ = 0, values_offset_ = 0, result_offset_ = 0;
  SearchTree layout_;  // Its keys are not set.
  bool shares_rows_ = false;
};

}  // namespace stillgraph::internal
