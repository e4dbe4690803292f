// The tile interpreter. It runs a region one L1-sized tile at a time: load, compute with kernels,
// then store, reduce and check. Memory is walked once, however long the body.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/reducer.h"
#include "stillgraph/engine/backends/cpu/region_code.h"
#include "stillgraph/engine/backends/cpu/step.h"
#include "stillgraph/engine/backends/cpu/tile_gather.h"
#include "stillgraph/engine/backends/cpu/tile_loads.h"
#include "stillgraph/engine/backends/cpu/tile_stores.h"
#include "stillgraph/engine/backends/cpu/tiling.h"

namespace stillgraph::internal {

class RegionStep : public Step {
 public:
  // `is_output` has an entry for each buffer.
  RegionStep(const RegionCode& code, const std::vector<bool>& is_output, int threads);

  Demands Bind(Sizer& size_of) override;
  void Run(const RunState& state) const override;

 private:
  // Reducers whose states lie one after another in a block.
  struct Reducers {
    // Calls `visit(reducer, state)`.
    template <class Visitor>
    void ForEach(std::byte* block, const Visitor& visit) const;
    void Bind(int64_t kept, int64_t reduced, bool ends_reduced);
    int64_t MostBytes(int64_t kept) const;

    std::vector<Reducer> list;
    int64_t bytes = 0;
    int64_t offset = 0;  // Of a block in the frame.
  };

  // How many go over each tile.
  size_t Kernels() const {
    return code_.calls.size() + reducers_.list.size() + totals_.list.size();
  }
  int64_t TileBytes() const;
  Tiling::Limits TileLimits() const;
  Demands LayOutScratch(int64_t all_elements, bool alone);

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
  std::vector<TileAccess*> accesses_;  // Of all three.
  std::vector<Sizes*> strides_;        // Of those.
  Reducers reducers_;                  // Over the region's reduced axes.
  Reducers totals_;                    // Over all axes, where those are more.
  int64_t most_units_;

  int64_t elements_ = 0;
  int64_t row_elements_ = 0;  // In a row loop.
  int64_t kept_ = 0;
  int64_t bytes_per_element_ = 0;
  int64_t work_ = 0;
  bool aliases_feed_ = false;
  Tiling tiling_;
  Tile first_tile_;
  // A group's steps are cut into so many parts. A part of a group is a unit of work.
  int64_t parts_ = 1;
  int64_t chunks_ = 1;          // Of units, each with totals of its own.
  std::vector<int64_t> slots_;  // The offset in a frame of each of the code's slots.
  std::vector<size_t> masks_;   // For each register, as in MapCall.
};

}  // namespace stillgraph::internal
