#include "stillgraph/engine/backends/cpu/fused/tile_stores.h"

#include <algorithm>

namespace stillgraph::internal {
namespace {

// Outputs of this size get non-temporal stores. They would evict much else from the cache, and
// fetching their lines only to overwrite them costs as much as writing them.
constexpr int64_t kMinStreamedBytes = 8 << 20;

}  // namespace

TileStores::TileStores(const RegionCode& code, const std::vector<bool>& is_output)
    : code_(code), bundles_(code.region->stores.size()) {
  for (const Region::Store& store : code.region->stores) {
    const int value = code.holder[store.value];
    accesses_.emplace_back(store.target);
    entries_.push_back(
        {.value = value,
         .is_output = is_output[store.target.buffer],
         .is_computed = code.region->body[value].kind != Region::Instruction::kLoad});
  }
}

void TileStores::Bind(int64_t elements) {
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    entry.streams = entry.is_output && accesses_[i].is_dense() &&
                    elements * accesses_[i].width() >= kMinStreamedBytes;
    entry.is_bundled = false;
  }
  bundles_.Find(accesses_);
  for (const Bundle& bundle : bundles_) {
    for (const int member : bundle) entries_[member].is_bundled = true;
    const int64_t width = accesses_[bundle[0]].width() * bundle.size();
    Entry& first = entries_[bundle[0]];
    first.streams = first.is_output && elements * width >= kMinStreamedBytes;
  }
  streams_ = std::ranges::any_of(entries_, &Entry::streams);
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
    entries_[i].streams ? access.kernels().stream(value, memory, tile.elements * access.width())
                        : access.Scatter(tile, value, memory);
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
