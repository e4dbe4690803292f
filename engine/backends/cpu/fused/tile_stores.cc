#include "stillgraph/engine/backends/cpu/fused/tile_stores.h"

#include <algorithm>

#include "stillgraph/engine/backends/cpu/caches.h"

namespace stillgraph::internal {
namespace {

// A region that moves this many bytes cannot keep them in the last-level cache. It writes its large
// outputs with non-temporal stores, since fetching their lines only to overwrite them costs as much
// as writing them. Few processors let one core use more than 32 MiB, whatever they have in all.
int64_t MinBytesToStream() {
  const int64_t cache = std::clamp<int64_t>(MachineCaches().l3, 12 << 20, 32 << 20);
  return cache + cache / 4;
}
constexpr int64_t kMinStreamedOutput = 8 << 20;

}  // namespace

TileStores::TileStores(const RegionCode& code, const std::vector<bool>& is_output)
    : code_(code),
      first_store_of_(code.region->body.size(), -1),
      bundles_(code.region->stores.size()) {
  for (const Region::Store& store : code.region->stores) {
    const int value = code.holder[store.value];
    if (first_store_of_[value] < 0) first_store_of_[value] = static_cast<int>(accesses_.size());
    accesses_.emplace_back(store.target);
    entries_.push_back(
        {.value = value,
         .is_output = is_output[store.target.buffer],
         .is_computed = code.region->body[value].kind != Region::Instruction::kLoad});
  }
}

void TileStores::Bind(int64_t elements, int64_t loaded_bytes) {
  int64_t moved_bytes = loaded_bytes;
  for (const TileAccess& access : accesses_) moved_bytes += access.width();
  // Beside many loads the stores matter little. And a stencil's loads overlap, so it moves far
  // fewer bytes than they add up to.
  constexpr int64_t kMaxLoadedPerStored = 8;
  const bool overflows = CappedProduct(elements, moved_bytes) >= MinBytesToStream() &&
                         loaded_bytes <= kMaxLoadedPerStored * (moved_bytes - loaded_bytes);
  const auto streams = [&](const Entry& entry, int64_t width) {
    return overflows && entry.is_output && elements * width >= kMinStreamedOutput;
  };
  for (size_t i = 0; i < entries_.size(); ++i) {
    entries_[i].streams = streams(entries_[i], accesses_[i].width());
    entries_[i].is_bundled = false;
  }
  bundles_.Find(accesses_);
  for (const Bundle& bundle : bundles_) {
    for (const int member : bundle) entries_[member].is_bundled = true;
    Entry& first = entries_[bundle[0]];
    first.streams = streams(first, accesses_[bundle[0]].width() * std::ssize(bundle));
  }
  streams_ = std::ranges::any_of(entries_, &Entry::streams);
}

const TileAccess* TileStores::DirectStoreOf(int value, bool is_only_reader) const {
  const int store = first_store_of_[value];
  if (store < 0 || entries_[store].streams) return nullptr;
  const TileAccess& access = accesses_[store];
  if (access.is_dense()) return &access;
  // Rows that are a multiple of 1 KiB apart fall into the same sets of the cache. They go through
  // the slot, and are then written one after another.
  const bool collides = access.tile_strides()[0] * access.width() % 1024 == 0;
  return is_only_reader && access.strides().back() == 1 && !collides ? &access : nullptr;
}

const TileAccess* TileStores::StreamedByKernel() const {
  if (code_.streamable < 0) return nullptr;
  const int store = first_store_of_[code_.streamable];
  return entries_[store].streams && accesses_[store].is_dense() ? &accesses_[store] : nullptr;
}

int TileStores::Redirect(const Tile& tile, const Frame& frame) const {
  int streamed = -1;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (!entry.is_computed || !accesses_[i].is_dense()) continue;
    std::byte* const memory = accesses_[i].Locate(tile, frame);
    if (entry.streams) {
      const bool aligned = reinterpret_cast<uintptr_t>(memory) % kMaxVectorBytes == 0;
      if (!aligned || entry.value != code_.streamable) continue;
      streamed = entry.value;
    }
    frame.registers()[entry.value] = memory;
  }
  return streamed;
}

void TileStores::Store(const Tile& tile, const Frame& frame) const {
  for (size_t i = 0; i < entries_.size(); ++i) {
    const TileAccess& access = accesses_[i];
    const std::byte* const value = frame.registers()[entries_[i].value];
    std::byte* const memory = access.Locate(tile, frame);
    if (entries_[i].is_bundled || memory == value) continue;
    access.Scatter(tile, value, memory, entries_[i].streams);
  }
  for (const Bundle& bundle : bundles_) {
    const void* values[kMaxBundle];
    for (size_t i = 0; i < bundle.size(); ++i)
      values[i] = frame.registers()[entries_[bundle[i]].value];
    const TileAccess& first = accesses_[bundle[0]];
    first.kernels().interleave(values, first.Locate(tile, frame), bundle.size(), tile.elements,
                               entries_[bundle[0]].streams);
  }
}

void TileStores::End() const {
  if (streams_) FlushStreams();
}

}  // namespace stillgraph::internal
