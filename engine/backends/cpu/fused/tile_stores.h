// Takes a tile of each of a region's stores from its register to memory.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/fused/region_code.h"
#include "stillgraph/engine/backends/cpu/fused/tile_access.h"

namespace stillgraph::internal {

class TileStores {
 public:
  // `is_output` has an entry for each buffer.
  TileStores(const RegionCode& code, const std::vector<bool>& is_output);

  absl::Span<TileAccess> accesses() { return absl::MakeSpan(accesses_); }
  const TileAccess& access(int i) const { return accesses_[i]; }
  // For a region of `elements` elements, whose loads read `loaded_bytes` for each.
  void Bind(int64_t elements, int64_t loaded_bytes);
  // Whether any store is non-temporal.
  bool streams() const { return streams_; }
  // A store of the register that a load can be copied straight into, or null. If anything else
  // reads the register, the store's tiles must be contiguous.
  const TileAccess* DirectStoreOf(int value, bool is_only_reader) const;

  // The contiguous store that a kernel would stream if it were aligned, or null.
  const TileAccess* StreamedByKernel() const;

  // Called before the kernels run on a whole tile. It points registers straight at their
  // destinations where those are contiguous, and returns the register that should get non-temporal
  // stores, or -1.
  int Redirect(const Tile& tile, const Frame& frame) const;
  void Store(const Tile& tile, const Frame& frame) const;
  // After a worker's last tile.
  void End() const;

 private:
  struct Entry {
    int value;
    bool is_output;
    bool is_computed;
    bool streams = false;  // Whether it uses non-temporal stores.
    bool is_bundled = false;
  };

  const RegionCode& code_;
  std::vector<TileAccess> accesses_;
  std::vector<Entry> entries_;
  std::vector<int> first_store_of_;  // For each register, or -1.
  Bundles bundles_;
  bool streams_ = false;
};

}  // namespace stillgraph::internal
