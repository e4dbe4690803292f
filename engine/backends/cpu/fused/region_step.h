// The tile interpreter. It runs a region one L1-sized tile at a time: load, compute with kernels,
// then store, reduce and check. Memory is walked once, however long the body.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/fused/reducer.h"
#include "stillgraph/engine/backends/cpu/fused/region_code.h"
#include "stillgraph/engine/backends/cpu/fused/tile_gather.h"
#include "stillgraph/engine/backends/cpu/fused/tile_loads.h"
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
  // Reducers whose states lie one after another in a block.
  struct Reducers {
    // Calls `visit(reducer, state)`.
    template <class Visitor>
    void ForEach(std::byte* block, const Visitor& visit) const;
    void Bind(int64_t kept, int64_t reduced, bool ends_reduced);
    int64_t MaxBytes(int64_t kept) const;

    std::vector<Reducer> list;
    int64_t bytes = 0;
    int64_t offset = 0;  // The offset of that block in the frame.
  };

  // How many kernels are run on each tile.
  size_t Kernels() const {
    return code_.calls.size() + reducers_.list.size() + totals_.list.size();
  }
  int64_t TileBytes() const;
  Tiling::Limits TileLimits() const;
  ResourceUsage LayOutScratch(int64_t all_elements, bool alone);

  Frame BeginFrame(const RunState& state, int worker) const;
  void RunTile(const Tile& tile, const Frame& frame, const RunState& state, int worker) const;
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
  Reducers reducers_;                  // Over the region's reduced axes.
  Reducers totals_;  // The reducers over all axes, if the region also reduces over fewer.
  int64_t most_units_;

  int64_t elements_ = 0;
  int64_t row_elements_ = 0;  // In a row loop, the number of elements in one row.
  int64_t kept_ = 0;
  int64_t bytes_per_element_ = 0;
  int64_t work_ = 0;
  bool aliases_feed_ = false;
  Tiling tiling_;
  Tile first_tile_;
  // Each group of tiles is split into this many parts, and one part is a unit of work.
  int64_t parts_ = 1;
  int64_t chunks_ = 1;  // The units are divided into this many chunks, each with totals of its own.
  std::vector<int64_t> slots_;  // The offset in a frame of each of the code's slots.
  std::vector<size_t> masks_;   // For each register, its MapCall::mask.
};

}  // namespace stillgraph::internal
