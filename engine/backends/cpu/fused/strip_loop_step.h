// Runs a RowLoop that has strips. Each thread keeps only a few rows of every local buffer. For a
// strip of the last region, it works backwards to the rows that are needed of the others, keeps
// those that it still has from the strip before, and computes the rest.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "stillgraph/engine/backends/cpu/step.h"
#include "stillgraph/engine/compiler/plan/strips.h"

namespace stillgraph::internal {

class StripLoopStep : public Step {
 public:
  // There is a StepMaker for each of the loop's regions.
  StripLoopStep(const RowLoop& loop, absl::Span<const StepMaker> regions);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  struct Window {
    int buffer;
    int local;           // The index in `locals_`, or -1.
    int64_t stride = 0;  // In bytes, from one of a region's rows to the next.
  };
  struct Local {
    int window;  // One that leads to it.
    int64_t row_bytes = 0, capacity = 0, offset = 0;
  };
  // The rows of a local buffer that a region's first row touches.
  struct Touch {
    int local;
    RowRange rows;
  };
  // A region's step, bound for some number of rows. Any other number is made up of several calls.
  struct Block {
    std::unique_ptr<Step> step;
    int64_t rows = 0;
  };
  struct Stage {
    std::array<Block, 3> blocks;  // From a strip's rows down to one.
    std::vector<int> windows;
    std::vector<Touch> reads, writes;
    int64_t rows = 0;
  };
  // What one thread knows of a local buffer.
  struct Held {
    RowRange stored;    // The rows that its memory stands for.
    RowRange complete;  // Those of them that all their writers have written.
    RowRange needed, next_stored, next_complete;
  };

  void BindStages(Sizer& size_of);
  // Returns the usage of the tallest blocks.
  ResourceUsage BindBlocks(Sizer& size_of, int64_t strip_rows, bool alone);
  // Finds the rows that each stage must run for a strip, and where that leaves each local buffer.
  void PlanStrip(int64_t strip, Held* held, RowRange* runs) const;
  // `inner` has the threads and scratch for the regions, and `memory` is for all else.
  void RunStrip(int64_t strip, const RunState& outer, RunState inner, std::byte* memory,
                int worker) const;

  const RowLoop& loop_;
  std::vector<Window> windows_;
  std::vector<Local> locals_;
  std::vector<Stage> stages_;
  // Binding plans every strip in these, to find how many rows each buffer needs.
  std::vector<Held> trial_held_;
  std::vector<RowRange> trial_runs_;

  // Whether the rows are too few to cut. They are then one strip, and the threads share each
  // region.
  bool few_rows_ = false;
  int64_t strips_ = 0, strip_rows_ = 0;
  // Offsets in a thread's memory, which begins with the addresses of the windows.
  int64_t held_ = 0, runs_ = 0, own_bytes_ = 0;
  int64_t work_ = 0;
};

}  // namespace stillgraph::internal
