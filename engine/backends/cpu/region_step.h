// The tile interpreter. It runs a region one L1-sized tile at a time: load, compute with a kernel
// for each instruction, then store, reduce and check. Memory is walked once, however long the body.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/reducer.h"
#include "stillgraph/engine/backends/cpu/region_code.h"
#include "stillgraph/engine/backends/cpu/step.h"
#include "stillgraph/engine/backends/cpu/tile_loads.h"
#include "stillgraph/engine/backends/cpu/tile_stores.h"
#include "stillgraph/engine/backends/cpu/tiling.h"

namespace stillgraph::internal {

class RegionStep : public Step {
 public:
  // `buffers` are the plan's.
  RegionStep(const RegionCode& code, absl::Span<const Buffer> buffers, int threads);

  ScratchBytes Bind(Sizer& size_of) override;
  void Run(RunState& state) const override;

 private:
  Tiling::Limits TileLimits() const;
  ScratchBytes LayOutScratch();

  void RunUnits(int64_t begin, int64_t end, const RunState& state, int worker) const;
  void RunTile(const Tile& tile, const Frame& frame, Fault& fault) const;
  void MergeParts(const RunState& state) const;
  void WriteEmptyReductions(const RunState& state) const;
  // Calls `visit(reducer, offset)` with the offset of each one's state in a unit's block.
  template <class Visitor>
  void ForEachReducer(const Visitor& visit) const;

  const RegionCode& code_;
  const Region& region_;
  TileLoads loads_;
  TileStores stores_;
  std::vector<Reducer> reducers_;
  const int64_t reduction_units_;

  int64_t elements_ = 0;
  int64_t kept_ = 0;
  int64_t bytes_per_element_ = 0;
  bool aliases_feed_ = false;
  Tiling tiling_;
  // A group's steps are cut into so many parts. A part of a group is a unit of work.
  int64_t parts_ = 1;
  std::vector<int64_t> slots_;  // The offset in a frame of each of the code's slots.
  std::vector<size_t> masks_;   // For each register, as in MapCall.
  int64_t reducer_offset_ = 0, reducer_bytes_ = 0;
};

}  // namespace stillgraph::internal
