#include "stillgraph/engine/backends/ascend/lowering/arena_layout.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal::ascend {
namespace {

int64_t RoomFor(int64_t bytes) { return RoundUp(bytes + kPadding, kAlignment); }

// A first-fit allocator of offsets, which merges neighbouring free ranges.
class Gaps {
 public:
  explicit Gaps(int64_t start) : end_(start), peak_(start) {}

  int64_t Take(int64_t bytes) {
    const auto gap =
        std::ranges::find_if(gaps_, [&](const auto& each) { return each.second >= bytes; });
    if (gap == gaps_.end()) {
      peak_ = std::max(peak_, CappedSum(end_, bytes));
      return std::exchange(end_, CappedSum(end_, bytes));
    }
    const auto [at, size] = *gap;
    gaps_.erase(gap);
    if (size > bytes) gaps_[at + bytes] = size - bytes;
    return at;
  }

  void Give(int64_t at, int64_t bytes) {
    if (peak_ == kMaxBytes) return;
    if (auto after = gaps_.extract(at + bytes)) bytes += after.mapped();
    if (const auto next = gaps_.lower_bound(at); next != gaps_.begin()) {
      if (const auto [before, size] = *std::prev(next); before + size == at) {
        gaps_.erase(at = before);
        bytes += size;
      }
    }
    if (at + bytes == end_) {
      end_ = at;
    } else {
      gaps_[at] = bytes;
    }
  }

  int64_t peak() const { return peak_; }

 private:
  std::map<int64_t, int64_t> gaps_;  // From offset to size.
  int64_t end_, peak_;
};

}  // namespace

ArenaLayout::ArenaLayout(const Script& script) : offsets(script.buffers.size(), -1) {
  for (const ScriptBuffer& buffer : script.buffers) {
    if (buffer.kind == ScriptBuffer::kRecord && buffer.bytes > 0) numbers = RoomFor(buffer.bytes);
  }
  for (size_t id = 0; id < offsets.size(); ++id) {
    const ScriptBuffer& buffer = script.buffers[id];
    if (buffer.kind == ScriptBuffer::kRecord) offsets[id] = 0;
    if (buffer.kind == ScriptBuffer::kNumbers) offsets[id] = numbers + buffer.index;
    if (buffer.kind == ScriptBuffer::kOutput && footprint.largest_node < 0)
      footprint.largest_node = buffer.node;
  }
  std::vector<int> uses_left(offsets.size());
  for (const ScriptStep& step : script.steps) {
    ForEachArray(step, [&](const Array& array) { ++uses_left[array.buffer]; });
  }
  // All of a step's arrays are placed before any is let go, so no output shares an input's memory.
  Gaps gaps(numbers + std::ssize(script.numbers));
  for (const ScriptStep& step : script.steps) {
    ForEachArray(step, [&](const Array& array) {
      const ScriptBuffer& buffer = script.buffers[array.buffer];
      if (buffer.kind != ScriptBuffer::kTemporary || offsets[array.buffer] >= 0) return;
      offsets[array.buffer] = gaps.Take(RoomFor(buffer.bytes));
      footprint.NotePart(buffer.bytes, buffer.node);
    });
    ForEachArray(step, [&](const Array& array) {
      const ScriptBuffer& buffer = script.buffers[array.buffer];
      if (buffer.kind == ScriptBuffer::kTemporary && --uses_left[array.buffer] == 0)
        gaps.Give(offsets[array.buffer], RoomFor(buffer.bytes));
    });
  }
  footprint.bytes = gaps.peak();
}

}  // namespace stillgraph::internal::ascend
