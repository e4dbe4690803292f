// The tile interpreter. It runs a region one L1-sized tile at a time: load, compute with kernels,
// then store, reduce and check. Memory is walked once, however long the body.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/fused/reducer_set.h"
#include "stillgraph/engine/backends/cpu/fused/region_code.h"
#include "stillgraph/engine/backends/cpu/fused/tile_gather.h"
#include "stillgraph/engine/backends/cpu/fused/tile_loads.h"
#include "stillgraph/engine/backends/cpu/fused/tile_shape.h"
#include "stillgraph/engine/backends/cpu/fused/tile_stores.h"
#include "stillgraph/engine/backends/cpu/fused/tiling.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

class RegionStep : public Step {
 public:
  // `is_output` has an entry for each buffer.
  RegionStep(const RegionCode& code, const std::vector<bool>& is_output, int threads);

  ResourceUsage Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // How many kernels are run on each tile.
  size_t Kernels() const {
    return code_.calls.size() + reducers_.list.size() + totals_.list.size();
  }
  // Whether the region only reduces one load, and so need not copy it whatever its row stride is.
  bool OnlyReducesLoad() const {
    return Kernels() == 1 && reducers_.list.size() == 1 && accesses_.size() == 1 &&
           region_.checks.empty();
  }
  int64_t Units(bool alone) const;
  int64_t TileBytes() const;
  TileNeeds Needs(const Sizes& sizes, AxisSet reduced, bool alone) const;
  void CutIntoParts(bool alone);
  ResourceUsage LayOutScratch(int64_t all_elements, bool alone);

  Frame BeginFrame(const RunState& state, int worker) const;
  void RunTile(const Tile& tile, const Frame& frame, const RunState& state, int worker) const;
  void RunElementwise(const Tile& tile, const Frame& frame, const RunState& state,
                      int worker) const;
  void RunAligned(const Tile& tile, const Frame& frame, const RunState& state, int worker) const;
  // Leaves the part's results in the working arrays, and its last tile in `tile`.
  void RunPart(int64_t group, int64_t index, Tile& tile, const Frame& frame, const RunState& state,
               int worker) const;
  void RunUnit(int64_t unit, const Frame& frame, const RunState& state, int worker) const;
  void RunWithTotals(const RunState& state) const;
  void MergeParts(const RunState& state) const;

  const RegionCode& code_;
  const Region& region_;
  TileLoads loads_;
  TileStores stores_;
  std::vector<TileGather> gathers_;
  std::vector<TileAccess*> accesses_;  // The accesses of all the loads, gathers and stores.
  std::vector<Sizes*> strides_;        // Pointers to their strides, for MergeAxes.
  ReducerSet reducers_;                // Over the region's reduced axes.
  // The reducers over all axes, if the region also reduces over fewer. None of them rounds.
  ReducerSet totals_;
  const bool rounds_;  // Whether the order of the work must be that of sum_order.h.
  const int threads_;

  int64_t elements_ = 0;
  int64_t row_elements_ = 0;      // In a row loop, the number of elements in one row.
  int64_t kept_ = 0, terms_ = 0;  // The number of results, and of terms in each.
  int64_t bytes_per_element_ = 0;
  int64_t work_ = 0;
  bool aliases_feed_ = false;
  Tiling tiling_;
  Tile first_tile_;
  const TileAccess* aligned_ = nullptr;  // The store that tiles are shifted to align, if any.
  int64_t row_stride_ = 0;               // That of tiles which are reduced where they lie, or 0.
  // The terms of each group of tiles are cut into parts. A unit of work is one part if threads
  // share them, and otherwise a whole group.
  int64_t parts_ = 1, part_length_ = 0;
  bool shares_parts_ = false;
  int64_t units_ = 1;
  int64_t batches_ =
      1;  // The units are divided into this many batches, each with totals of its own.
  std::vector<int64_t> slots_;  // The offset in a frame of each of the code's slots.
  std::vector<size_t> masks_;   // For each register, its MapCall::mask.
};

}  // namespace stillgraph::internal
