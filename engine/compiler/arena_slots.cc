#include "stillgraph/engine/compiler/arena_slots.h"

#include <vector>

#include "absl/container/flat_hash_map.h"

namespace stillgraph::internal {
namespace {

std::vector<int> BuffersOf(const SearchStep& search) {
  return {search.table.buffer, search.values.buffer, search.result.buffer};
}

std::vector<int> BuffersOf(const Region& region) {
  std::vector<int> buffers;
  for (const Region::Instruction& instruction : region.body) {
    if (!instruction.fn) buffers.push_back(instruction.source.buffer);
  }
  for (const Region::Store& store : region.stores) buffers.push_back(store.target.buffer);
  for (const Region::Reduction& reduction : region.reductions) buffers.push_back(reduction.buffer);
  return buffers;
}

}  // namespace

void AssignArenaSlots(absl::Span<const Dim> bytes, Plan& plan) {
  std::vector<std::vector<int>> used(plan.steps.size());
  std::vector<int> uses_left(plan.buffers.size());
  for (size_t step = 0; step < used.size(); ++step) {
    used[step] = std::visit([](const auto& kind) { return BuffersOf(kind); }, plan.steps[step]);
    std::erase_if(used[step], [&](int id) { return plan.buffers[id].kind != Buffer::kArena; });
    for (const int id : used[step]) ++uses_left[id];
  }

  absl::flat_hash_map<Dim, std::vector<int>> free_slots;
  for (const std::vector<int>& buffers : used) {
    for (const int id : buffers) {
      int& slot = plan.buffers[id].index;
      if (slot >= 0) continue;
      if (std::vector<int>& free = free_slots[bytes[id]]; !free.empty()) {
        slot = free.back();
        free.pop_back();
      } else {
        slot = static_cast<int>(plan.slots.size());
        plan.slots.push_back(bytes[id]);
      }
    }
    for (const int id : buffers) {
      if (--uses_left[id] == 0) free_slots[bytes[id]].push_back(plan.buffers[id].index);
    }
  }
}

}  // namespace stillgraph::internal
