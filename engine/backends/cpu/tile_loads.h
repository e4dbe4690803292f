// Brings a tile of each of a region's loads into its register.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/region_code.h"
#include "stillgraph/engine/backends/cpu/tile_access.h"

namespace stillgraph::internal {

class TileLoads {
 public:
  explicit TileLoads(const RegionCode& code);

  absl::Span<TileAccess> accesses() { return absl::MakeSpan(accesses_); }
  const TileAccess& access(int i) const { return accesses_[i]; }
  // Of L1, for each element of a tile. The strides must be bound.
  int64_t BytesPerElement() const;
  // Gives each load a slot for `capacity` elements, and each register its mask.
  void Bind(int64_t capacity, FrameLayout& layout, absl::Span<size_t> masks);

  // Before a worker's first tile.
  void Begin(const Frame& frame) const;
  // A whole tile that is dense in memory is used where it lies.
  void Load(const Tile& tile, bool whole, const Frame& frame) const;

  // While a long body works in L1, memory would stand idle. So between its kernels we ask for the
  // next tile, a slice at a time.
  void PrefetchSlice(const Tile& tile, int64_t slice, int64_t slices, const Frame& frame) const;

 private:
  enum class Way : uint8_t { kInPlace, kSplat, kGather, kBundled };
  struct Entry {
    int value;
    Way way;
    int64_t slot;
  };
  // What a slot holds, so that a broadcast operand is not gathered anew for every tile.
  struct Gathered {
    const std::byte* memory;
    int64_t length;
  };
  struct Walk {
    int load;
    int64_t bytes_per_element;
  };

  const RegionCode& code_;
  std::vector<TileAccess> accesses_;
  std::vector<Entry> entries_;
  std::vector<Bundle> bundles_;
  std::vector<Walk> walks_;  // The loads that read memory in order, without gaps.
  int64_t gathered_ = 0;     // The offset in a frame of a Gathered for each load.
};

}  // namespace stillgraph::internal
