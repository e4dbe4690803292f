#include "stillgraph/engine/compiler/plan.h"

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/compiler/passes.h"
#include "stillgraph/engine/compiler/row_loops.h"
#include "stillgraph/engine/compiler/slots.h"
#include "stillgraph/engine/compiler/split_region.h"
#include "stillgraph/engine/core/shape_math.h"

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
      ForEachAccess(std::get<Pass>(plan.steps[i]),
                    [&](const Access& access, bool) { use(access.buffer); });
    }
  }
  return used;
}

void AssignArena(const Program& program, Plan& plan) {
  const auto bytes_of = [&](int buffer) {
    return BytesOf(program[plan.buffers[buffer].value].type);
  };
  plan.slots = AssignSlots(ArenaUses(plan), bytes_of, absl::MakeSpan(plan.buffers));
}

}  // namespace

std::string StrideSymbol(int input, int axis) { return absl::StrCat("\t", input, ".", axis); }

Plan MakePlan(const Program& program) {
  Plan plan;
  GatherRowLoops(program, MakePasses(program, plan.buffers, /*strided_products=*/true), plan);
  AssignArena(program, plan);
  return plan;
}

Plan MakeFlatPlan(const Program& program, absl::FunctionRef<RegionLimits(const Region&)> limits) {
  Plan plan;
  for (Pass& pass : MakePasses(program, plan.buffers, /*strided_products=*/false)) {
    const auto* region = std::get_if<Region>(&pass);
    if (region == nullptr || region->only_packs) {
      plan.steps.emplace_back(std::move(pass));
      continue;
    }
    for (Region& part : SplitRegion(*region, limits(*region), plan.buffers)) {
      plan.steps.emplace_back(std::move(part));
    }
  }
  AssignArena(program, plan);
  return plan;
}

}  // namespace stillgraph::internal
