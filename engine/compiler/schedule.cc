#include "stillgraph/engine/compiler/schedule.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace stillgraph::internal {
namespace {

bool PassesInRegister(const Primitive& value, const Primitive& user) {
  return value.As<prim::Map>() && !IsAlias(user) && !user.As<prim::Search>();
}

std::vector<int> EarliestStages(const std::vector<Primitive>& primitives) {
  std::vector<int> stage(primitives.size());
  absl::flat_hash_map<std::pair<int, Shape>, AxisSet> reduced_axes;
  for (size_t id = 0; id < primitives.size(); ++id) {
    const Primitive& user = primitives[id];
    for (const PrimitiveId input : user.inputs) {
      const Primitive& value = primitives[input];
      const bool at_hand = value.inputs.empty() || IsAlias(value) || PassesInRegister(value, user);
      stage[id] = std::max(stage[id], stage[input] + (at_hand ? 0 : 1));
    }
    // A region reduces over one set of axes; a reduction over others waits for the next.
    if (const auto* reduce = user.As<prim::Reduce>()) {
      const Shape& shape = primitives[user.inputs[0]].type.shape;
      while (reduced_axes.try_emplace({stage[id], shape}, reduce->axes).first->second !=
             reduce->axes) {
        ++stage[id];
      }
    }
  }
  return stage;
}

// Moves each Map as late as its users allow, which as a rule is into their region.
void DelayMaps(const Program& program, std::vector<int>& stage) {
  std::vector<int> deadline(stage.size(), std::numeric_limits<int>::max());
  for (const PrimitiveId output : program.outputs) deadline[output] = stage[output];
  for (size_t id = stage.size(); id-- > 0;) {
    const Primitive& user = program.primitives[id];
    if (user.As<prim::Map>() || IsAlias(user)) stage[id] = deadline[id];
    for (const PrimitiveId input : user.inputs) {
      const Primitive& value = program.primitives[input];
      const bool at_hand = IsAlias(value) || PassesInRegister(value, user);
      deadline[input] = std::min(deadline[input], stage[id] - (at_hand ? 0 : 1));
    }
  }
}

}  // namespace

Schedule MakeSchedule(const Program& program) {
  Schedule schedule{EarliestStages(program.primitives),
                    std::vector<bool>(program.primitives.size())};
  DelayMaps(program, schedule.stage);
  for (size_t id = 0; id < program.primitives.size(); ++id) {
    const Primitive& user = program.primitives[id];
    for (const PrimitiveId input : user.inputs) {
      if (!PassesInRegister(program.primitives[input], user) ||
          schedule.stage[input] != schedule.stage[id]) {
        schedule.loaded[input] = true;
      }
    }
  }
  return schedule;
}

}  // namespace stillgraph::internal
