// Runs a RowLoop. Threads share out the blocks, and each takes a block through all the passes in
// memory of its own: one fork and join, and nothing between the passes leaves the cache.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "stillgraph/engine/backends/cpu/step.h"
#include "stillgraph/engine/backends/cpu/tiling.h"

namespace stillgraph::internal {

class RowLoopStep : public Step {
 public:
  // `buffers` are the plan's, and there is a maker for each of the loop's passes.
  RowLoopStep(const RowLoop& loop, absl::Span<const Buffer> buffers,
              absl::Span<const StepMaker> passes);

  Demands Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  using Steps = std::vector<std::unique_ptr<Step>>;

  struct Window {
    int buffer;
    int slot;       // Or -1, if the buffer is not local.
    Sizes strides;  // In bytes.
  };

  int64_t BytesOfOneRow(Sizer& size_of) const;
  static Demands BindBlock(const Steps& steps, Sizer& size_of, const Sizes& block, bool alone);
  // `inner` has the threads and scratch for the passes, and `memory` is for the windows and slots.
  void RunBlocks(int64_t begin, int64_t end, const RunState& outer, RunState inner,
                 std::byte* memory, int worker) const;

  const RowLoop& loop_;
  Steps whole_, last_;  // For whole blocks, and for the shorter ones at the end of the split axis.
  std::vector<Window> windows_;
  std::vector<int64_t> slots_;  // Their offsets.

  int64_t rows_ = 0;
  // Rows too long to stay in the cache go one at a time, and the threads share each pass.
  bool long_rows_ = false;
  Tiling blocks_;
  int64_t block_length_ = 0;
  int64_t own_bytes_ = 0;  // Of the windows and slots.
  int64_t work_ = 0;
};

}  // namespace stillgraph::internal
