// Runs a Search. Where there are enough values to repay it, a table first gets a tree of
// samples, in which a lookup costs one cache line for each level.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

class TableSearch : public Step {
 public:
  TableSearch(const KernelCall& call, const prim::Search& search);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // The tree of one row, with its upper levels in `samples` and not yet filled.
  SearchTree TreeOf(const RunState& state, int64_t row, const std::byte* samples) const;
  void Sample(const SearchTree& tree, int level, int64_t begin, int64_t end) const;
  void Search(const RunState& state, const SearchTree& tree, int64_t begin, int64_t end) const;
  void RunSharingRows(const RunState& state) const;
  void RunSharingValues(const RunState& state) const;

  BoundOperand table_, values_, result_;
  const int64_t width_;
  const SearchKernels kernels_;
  const MoveKernels move_;

  int64_t rows_ = 0, values_per_row_ = 0;
  SearchTree layout_;  // The tree's shape, without its pointers to keys.
  bool shares_rows_ = false;
};

}  // namespace stillgraph::internal
