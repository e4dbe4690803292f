#include "stillgraph/engine/compiler/plan/plan.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/compiler/plan/fusion.h"
#include "stillgraph/engine/compiler/plan/in_place.h"
#include "stillgraph/engine/compiler/plan/row_loops.h"
#include "stillgraph/engine/compiler/plan/slots.h"
#include "stillgraph/engine/compiler/plan/split_region.h"
#include "stillgraph/engine/compiler/plan/strips.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// The buffers of the arena that each step needs.
std::vector<std::vector<int>> ArenaUses(const Plan& plan) {
  std::vector<std::vector<int>> used(plan.steps.size());
  for (size_t i = 0; i < used.size(); ++i) {
    const auto use = [&](int buffer) {
      if (plan.buffers[buffer].kind == Buffer::kArena) used[i].push_back(buffer);
    };
    if (const auto* loop = std::get_if<RowLoop>(&plan.steps[i])) {
      for (const RowLoop::Window& window : loop->windows) use(window.buffer);
    } else {
      ForEachAccess(std::get<FusionGroup>(plan.steps[i]),
                    [&](const Access& access, bool) { use(access.buffer); });
    }
  }
  return used;
}

std::vector<FusionGroup> SplitRegions(std::vector<FusionGroup> groups,
                                      const TargetDescription& target, Plan& plan) {
  std::vector<FusionGroup> result;
  for (FusionGroup& group : groups) {
    const auto* region = std::get_if<Region>(&group);
    if (region == nullptr || region->only_packs) {
      result.push_back(std::move(group));
      continue;
    }
    for (Region& part : SplitRegion(*region, target.region_limits(*region), plan.buffers))
      result.emplace_back(std::move(part));
  }
  return result;
}

void AssignArena(const Program& program, const TargetDescription& target, Plan& plan) {
  const auto bytes_of = [&](int buffer) {
    return BytesOf(program[plan.buffers[buffer].value].type);
  };
  std::vector<std::vector<int>> used = ArenaUses(plan);
  // A buffer that overwrites another counts as a longer life of that one.
  std::vector<int> first_owner(plan.buffers.size());
  std::iota(first_owner.begin(), first_owner.end(), 0);
  if (target.regions_in_place) {
    for (const Overwrite& each : FindOverwrites(program, plan, used))
      first_owner[each.stored] = first_owner[each.loaded];
  }
  for (std::vector<int>& step : used) {
    for (int& buffer : step) buffer = first_owner[buffer];
  }
  plan.slots = AssignSlots(used, bytes_of, absl::MakeSpan(plan.buffers));
  for (size_t id = 0; id < first_owner.size(); ++id)
    plan.buffers[id].index = plan.buffers[first_owner[id]].index;
}

}  // namespace

std::string StrideSymbol(int input, int axis) { return absl::StrCat("\t", input, ".", axis); }

Plan MakePlan(const Program& program, const TargetDescription& target) {
  Plan plan;
  std::vector<FusionGroup> groups = Fuse(program, plan.buffers, target);
  if (target.region_limits != nullptr) groups = SplitRegions(std::move(groups), target, plan);
  if (target.row_loop_weight_bytes > 0) {
    GatherRowLoops(program, GatherStrips(program, std::move(groups), plan.buffers),
                   target.row_loop_weight_bytes, plan);
  } else {
    std::ranges::move(groups, std::back_inserter(plan.steps));
  }
  AssignArena(program, target, plan);
  return plan;
}

}  // namespace stillgraph::internal
