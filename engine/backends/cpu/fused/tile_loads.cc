#include "stillgraph/engine/backends/cpu/fused/tile_loads.h"

#include <algorithm>

namespace stillgraph::internal {
namespace {

// Software prefetch does not pay for a shorter body, which the hardware overlaps with memory
// anyway, nor for less data, which is probably in L2.
constexpr size_t kMinKernelsToPrefetch = 3;
constexpr int64_t kMinElementsToPrefetch = 1 << 16;

}  // namespace

TileLoads::TileLoads(const RegionCode& code)
    : code_(code), entries_(code.loads.size()), bundles_(code.loads.size()) {
  accesses_.reserve(entries_.size());
  walks_.reserve(entries_.size());
  for (const RegionCode::Load& load : code.loads) {
    accesses_.emplace_back(code.region->loads[code.region->body[load.value].entry].source);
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

void TileLoads::Bind(int64_t elements, size_t kernels, int64_t capacity, Offsets& layout,
                     absl::Span<size_t> masks) {
  gathered_ = layout.Take(accesses_.size() * sizeof(Gathered));
  walks_.clear();
  const auto walk = [&](int load, int64_t columns) {
    if (kernels < kMinKernelsToPrefetch || elements < kMinElementsToPrefetch) return;
    // The taps of a stencil overlap, so nearly all that they read is in the cache.
    if (columns == 1 && !code_.folds.empty()) return;
    const int64_t bytes = capacity * columns * accesses_[load].width();
    walks_.push_back({load, bytes, DivideUp(bytes, kernels)});
  };
  for (int i = 0; i < accesses_.size(); ++i) {
    const TileAccess& access = accesses_[i];
    const auto [value, takes_splat, has_one_reader] = code_.loads[i];
    const Way way = takes_splat && access.is_uniform() ? Way::kSplat
                    : access.is_dense()                ? Way::kInPlace
                                                       : Way::kGather;
    const bool splats = way == Way::kSplat;
    entries_[i] = {value, way, layout.Take(splats ? kMaxVectorBytes : capacity * access.width())};
    masks[value] = splats ? 0 : ~size_t{0};
    if (way == Way::kInPlace) walk(i, 1);
  }
  bundles_.Find(accesses_);
  for (const Bundle& bundle : bundles_) {
    for (const int member : bundle) entries_[member].way = Way::kBundled;
    walk(bundle[0], bundle.size());
  }
  cursors_ = layout.Take(entries_.size() * sizeof(uintptr_t));
}

void TileLoads::GatherIntoStores(const TileStores& stores) {
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    if (entry.way == Way::kGather)
      entry.store = stores.DirectStoreOf(entry.value, code_.loads[i].has_one_reader);
  }
}

void TileLoads::Begin(const Frame& frame) const {
  std::fill_n(frame.At<Gathered>(gathered_), entries_.size(), Gathered{});
}

void TileLoads::Load(const Tile& tile, int64_t count, const Frame& frame) const {
  const bool whole = count == tile.elements;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const auto [value, way, offset, store] = entries_[i];
    std::byte* const slot = frame.registers()[value] = frame.At(offset);
    if (way == Way::kBundled) continue;
    std::byte* const memory = accesses_[i].Locate(tile, frame);
    Gathered& gathered = frame.At<Gathered>(gathered_)[i];
    if (way == Way::kInPlace && (whole || accesses_[i].HasElements(memory, count, frame))) {
      frame.registers()[value] = memory;
    } else if (store != nullptr && whole) {
      accesses_[i].CopyTo(tile, memory, *store,
                          frame.registers()[value] = store->Locate(tile, frame));
    } else if (gathered.memory != memory || gathered.length < tile.length ||
               gathered.width != tile.width) {
      way == Way::kSplat ? accesses_[i].Splat(memory, slot)
                         : accesses_[i].Gather(tile, memory, slot);
      gathered = {memory, tile.length, tile.width};
    }
  }
  for (const Bundle& bundle : bundles_) {
    void* slots[kMaxBundle];
    for (size_t i = 0; i < bundle.size(); ++i) slots[i] = frame.At(entries_[bundle[i]].slot);
    const TileAccess& first = accesses_[bundle[0]];
    first.kernels().deinterleave(first.Locate(tile, frame), slots, bundle.size(), tile.elements);
  }
  for (size_t i = 0; i < walks_.size(); ++i) {
    // The address is computed as an integer, since for the last tile it lies beyond the buffer.
    frame.At<uintptr_t>(cursors_)[i] =
        reinterpret_cast<uintptr_t>(accesses_[walks_[i].load].Locate(tile, frame)) +
        walks_[i].tile_bytes;
  }
}

}  // namespace stillgraph::internal
