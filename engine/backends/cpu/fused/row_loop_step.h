// Runs a RowLoop. Threads share out the blocks of rows, and each takes its block through all the
// fusion groups in memory of its own. So there is one fork and join, and intermediate values stay
// in the cache.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "stillgraph/engine/backends/cpu/fused/tiling.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

class RowLoopStep : public Step {
 public:
  // `buffers` are the plan's. There is a StepMaker for each of the loop's fusion groups.
  RowLoopStep(const RowLoop& loop, absl::Span<const Buffer> buffers,
              absl::Span<const StepMaker> groups);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  using Steps = std::vector<std::unique_ptr<Step>>;

  struct Window {
    int buffer;
    int slot;       // The buffer's slot in the loop, or -1 if it is not local.
    Sizes strides;  // In bytes.
  };

  int64_t BytesOfOneRow(Sizer& size_of) const;
  // The rows that a block should have, and the most bytes that one has at any sizes up to these.
  std::pair<int64_t, int64_t> RowsInBlock(const Sizes& rows, int64_t row_bytes,
                                          Sizer& size_of) const;
  Tiling CutIntoBlocks(const Sizes& rows, int64_t max_rows) const;
  // Places the table of windows, and then the slots, in a block's own memory.
  void LayOutBlock(int64_t block_rows, Sizer& size_of);
  static ResourceUsage BindBlock(const Steps& steps, Sizer& size_of, const Sizes& block,
                                 bool alone);
  // `inner` has the threads and scratch for the fusion groups, and `memory` is for the windows and
  // slots.
  void RunBlocks(int64_t begin, int64_t end, const RunState& outer, RunState inner,
                 std::byte* memory, int worker) const;

  const RowLoop& loop_;
  // The steps as bound for full blocks, and for the shorter block at the end of the split axis.
  Steps whole_, last_;
  std::vector<Window> windows_;
  std::vector<int64_t> slots_;  // The offset of each of the loop's slots.

  int64_t min_rows_ = 1;  // The rows that a block should have, if they are not too long.
  // The right operands that are not constant, of the MatMuls that are cut between their rows.
  std::vector<const KernelCall::Operand*> shared_matrices_;
  int64_t rows_ = 0;
  // Whether the blocks go one at a time, and the threads share each fusion group. That is for rows
  // too long to stay in the cache, and for a few large blocks.
  bool in_turn_ = false;
  Tiling blocks_;
  int64_t block_length_ = 0;
  int64_t own_bytes_ = 0;  // The bytes that the windows and slots take.
  int64_t work_ = 0;
};

}  // namespace stillgraph::internal
