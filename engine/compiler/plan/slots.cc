#include "stillgraph/engine/compiler/plan/slots.h"

#include <map>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"

namespace stillgraph::internal {
namespace {

// A size as a multiple of a unit: 12*n+4 is 4 times 3*n+1.
struct Multiple {
  int64_t times;
  Dim unit;
};

Multiple Factorise(const Dim& size) {
  if (size.size()) return {*size.size(), 1};
  uint64_t common = 0;
  const auto take = [&](int64_t number) {
    common = std::gcd(common, number < 0 ? 0 - static_cast<uint64_t>(number) : number);
  };
  take(DimAlgebra::Constant(size));
  for (const DimTerm& term : DimAlgebra::Terms(size)) take(term.coefficient);
  const int64_t times = std::max<int64_t>(static_cast<int64_t>(common), 1);
  return {times, size / times};
}

}  // namespace

std::vector<Dim> AssignSlots(absl::Span<const std::vector<int>> used,
                             absl::FunctionRef<Dim(int)> size_of, absl::Span<Buffer> buffers) {
  absl::flat_hash_map<int, int> uses_left;
  for (const std::vector<int>& step : used) {
    for (const int id : step) ++uses_left[id];
  }

  std::vector<Multiple> slots;
  absl::flat_hash_map<Dim, std::multimap<int64_t, int>> free_by_unit;
  for (const std::vector<int>& step : used) {
    for (const int id : step) {
      int& slot = buffers[id].index;
      if (slot >= 0) continue;
      const Multiple size = Factorise(size_of(id));
      std::multimap<int64_t, int>& free = free_by_unit[size.unit];
      if (free.empty()) {
        slot = static_cast<int>(slots.size());
        slots.push_back(size);
        continue;
      }
      // Takes the smallest free slot that is large enough, or else the largest, which then grows.
      auto chosen = free.lower_bound(size.times);
      slot = free.extract(chosen == free.end() ? --chosen : chosen).mapped();
      slots[slot].times = std::max(slots[slot].times, size.times);
    }
    for (const int id : step) {
      const int slot = buffers[id].index;
      if (--uses_left[id] == 0) free_by_unit[slots[slot].unit].emplace(slots[slot].times, slot);
    }
  }
  std::vector<Dim> sizes(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) sizes[i] = slots[i].unit * slots[i].times;
  return sizes;
}

}  // namespace stillgraph::internal
