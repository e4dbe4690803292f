#include "stillgraph/engine/backends/cpu/tile_loads.h"

#include <algorithm>

#include "hwy/cache_control.h"

namespace stillgraph::internal {

TileLoads::TileLoads(const RegionCode& code) : code_(code), entries_(code.loads.size()) {
  for (const RegionCode::Load& load : code.loads) {
    accesses_.emplace_back(code.region->body[load.value].source);
  }
}

int64_t TileLoads::BytesPerElement() const {
  int64_t bytes = 0;
  for (size_t i = 0; i < accesses_.size(); ++i) {
    const Sizes& strides = accesses_[i].strides();
    const bool is_scalar = std::ranges::count(strides, 0) == strides.size();
    if (!is_scalar || !code_.loads[i].takes_splat) bytes += accesses_[i].width();
  }
  return bytes;
}

void TileLoads::Bind(int64_t capacity, FrameLayout& layout, absl::Span<size_t> masks) {
  gathered_ = layout.Take(accesses_.size() * sizeof(Gathered));
  walks_.clear();
  for (int i = 0; i < accesses_.size(); ++i) {
    const TileAccess& access = accesses_[i];
    const auto [value, takes_splat] = code_.loads[i];
    const Way way = takes_splat && access.is_uniform() ? Way::kSplat
                    : access.is_dense()                ? Way::kInPlace
                                                       : Way::kGather;
    const bool splats = way == Way::kSplat;
    entries_[i] = {value, way, layout.Take(splats ? kMaxVectorBytes : capacity * access.width())};
    masks[value] = splats ? 0 : ~size_t{0};
    if (way == Way::kInPlace) walks_.push_back({i, access.width()});
  }
  FindBundles(accesses_, bundles_);
  for (const Bundle& bundle : bundles_) {
    for (const int member : bundle) entries_[member].way = Way::kBundled;
    walks_.push_back({bundle[0], accesses_[bundle[0]].width() * std::ssize(bundle)});
  }
}

void TileLoads::Begin(const Frame& frame) const {
  std::fill_n(frame.At<Gathered>(gathered_), entries_.size(), Gathered{});
}

void TileLoads::Load(const Tile& tile, bool whole, const Frame& frame) const {
  for (size_t i = 0; i < entries_.size(); ++i) {
    const auto [value, way, offset] = entries_[i];
    std::byte* const slot = frame.registers()[value] = frame.At(offset);
    if (way == Way::kBundled) continue;
    std::byte* const memory = accesses_[i].Locate(tile, frame);
    Gathered& gathered = frame.At<Gathered>(gathered_)[i];
    if (way == Way::kInPlace && whole) {
      frame.registers()[value] = memory;
    } else if (gathered.memory != memory || gathered.length < tile.length) {
      way == Way::kSplat ? accesses_[i].Splat(memory, slot) : accesses_[i].Gather(tile, memory, slot);
      gathered = {memory, tile.length};
    }
  }
  for (const Bundle& bundle : bundles_) {
    void* slots[kMaxBundle];
    for (size_t i = 0; i < bundle.size(); ++i) slots[i] = frame.At(entries_[bundle[i]].slot);
    const TileAccess& first = accesses_[bundle[0]];
    first.kernels().deinterleave(first.Locate(tile, frame), slots, bundle.size(), tile.elements);
  }
}

void TileLoads::PrefetchSlice(const Tile& tile, int64_t slice, int64_t slices,
                              const Frame& frame) const {
  for (const auto [load, bytes_per_element] : walks_) {
    const int64_t bytes = tile.elements * bytes_per_element;
    const int64_t share = bytes / slices;
    // As an integer, since the last tile has no next one.
    const uintptr_t first =
        reinterpret_cast<uintptr_t>(accesses_[load].Locate(tile, frame)) + bytes + slice * share;
    for (uintptr_t at = first; at < first + share; at += kCacheLine) {
      hwy::Prefetch(reinterpret_cast<const char*>(at));  // NOLINT(performance-no-int-to-ptr)
    }
  }
}

}  // namespace stillgraph::internal
