#include "stillgraph/engine/compiler/plan/in_place.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {

std::vector<Overwrite> FindOverwrites(const Program& program, const Plan& plan,
                                      absl::Span<const std::vector<int>> used) {
  std::vector<int> first(plan.buffers.size(), -1), last = first;
  for (int step = 0; step < used.size(); ++step) {
    for (const int buffer : used[step]) {
      if (first[buffer] < 0) first[buffer] = step;
      last[buffer] = step;
    }
  }

  std::vector<Overwrite> overwrites;
  for (int step = 0; step < used.size(); ++step) {
    const auto* region = std::get_if<Region>(std::get_if<FusionGroup>(&plan.steps[step]));
    // With a row instruction, an element may be loaded again after its neighbours are stored.
    if (region == nullptr || !region->composites.empty()) continue;
    // Whether this is the step's only access to its buffer, and goes through all of it in order.
    const auto covers = [&](const Access& access) {
      return std::ranges::count(used[step], access.buffer) == 1 && access.offset == 0 &&
             access.strides == ContiguousStrides(region->shape) &&
             ElementCount(program[plan.buffers[access.buffer].value].type.shape) ==
                 ElementCount(region->shape);
    };
    for (const Region::Store& store : region->stores) {
      if (first[store.target.buffer] != step || !covers(store.target)) continue;
      const auto found = std::ranges::find_if(region->loads, [&](const Region::Load& load) {
        return last[load.source.buffer] == step &&
               ByteSize(load.source.dtype) == ByteSize(store.target.dtype) && covers(load.source);
      });
      if (found == region->loads.end()) continue;
      overwrites.push_back({found->source.buffer, store.target.buffer});
      last[found->source.buffer] = -1;
    }
  }
  return overwrites;
}

}  // namespace stillgraph::internal
