// Brings a tile of each of a region's loads into its register.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "hwy/cache_control.h"
#include "stillgraph/engine/backends/cpu/fused/region_code.h"
#include "stillgraph/engine/backends/cpu/fused/tile_access.h"
#include "stillgraph/engine/backends/cpu/fused/tile_stores.h"

namespace stillgraph::internal {

class TileLoads {
 public:
  explicit TileLoads(const RegionCode& code);

  absl::Span<TileAccess> accesses() { return absl::MakeSpan(accesses_); }
  const TileAccess& access(int i) const { return accesses_[i]; }
  // The bytes of L1 that the loads take for each element of a tile. The strides must be bound.
  int64_t BytesPerElement() const;
  // Prepares for a region of `elements` elements, in tiles of at most `capacity`, each of which
  // goes through `kernels` kernels. Sets the loads' masks.
  void Bind(int64_t elements, size_t kernels, int64_t capacity, Offsets& layout,
            absl::Span<size_t> masks);
  // Call after Bind. The register then points at the load's memory, even with gaps between rows.
  void LeaveInPlace(int load) { entries_[load].way = Way::kInPlace; }
  // Call after Bind. A load that must be copied, and is also stored, then goes straight there.
  void GatherIntoStores(const TileStores& stores);

  // Before a worker's first tile.
  void Begin(const Frame& frame) const;
  // Points each register at its tile. The kernels will read `count` elements, which may be a few
  // more than the tile has. It is not copied if that many lie side by side in memory.
  void Load(const Tile& tile, int64_t count, const Frame& frame) const;

  // While a long body works in L1, memory would stand idle. So before each of its kernels we ask
  // for a slice of the next tile.
  void PrefetchSlice(const Frame& frame) const {
    for (size_t i = 0; i < walks_.size(); ++i) {
      uintptr_t& at = frame.At<uintptr_t>(cursors_)[i];
      for (const uintptr_t end = at + walks_[i].slice_bytes; at < end; at += kCacheLine) {
        hwy::Prefetch(reinterpret_cast<const char*>(at));  // NOLINT(performance-no-int-to-ptr)
      }
    }
  }

 private:
  enum class Way : uint8_t { kInPlace, kSplat, kGather, kBundled };
  struct Entry {
    int value;
    Way way;
    int64_t slot;
    // If set, whole tiles are gathered there and not in the slot.
    const TileAccess* store = nullptr;
  };
  // What a slot holds, so that a broadcast operand is not gathered anew for every tile.
  struct Gathered {
    const std::byte* memory;
    int64_t length, width;
  };
  struct Walk {
    int load;
    int64_t tile_bytes, slice_bytes;
  };

  const RegionCode& code_;
  std::vector<TileAccess> accesses_;
  std::vector<Entry> entries_;
  Bundles bundles_;
  std::vector<Walk> walks_;  // The loads to prefetch, which read memory in order, without gaps.
  int64_t cursors_ = 0;      // The offset in a frame of the next address to prefetch for each.
  int64_t gathered_ = 0;     // The offset in a frame of a Gathered for each load.
};

}  // namespace stillgraph::internal
