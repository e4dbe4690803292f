#include "stillgraph/engine/compiler/plan/schedule.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

bool PassesInRegister(const Program& program, RegisterRules rules, const Primitive& user,
                      size_t input) {
  return rules.Gives(program[user.inputs[input]]) && rules.Takes(user, input);
}

// How many stages `user` must come after one of its inputs.
int Delay(const Program& program, RegisterRules rules, const Primitive& user, size_t input) {
  const Primitive& value = program[user.inputs[input]];
  return value.inputs.empty() || value.is_alias() || PassesInRegister(program, rules, user, input)
             ? 0
             : 1;
}

bool IsBroadcast(const Primitive& value) {
  const auto* view = value.As<prim::View>();
  for (size_t axis = 0; axis < value.type.shape.size(); ++axis) {
    const bool repeats = view != nullptr
                             ? view->source[axis] == prim::kNoAxis
                             : value.As<prim::Constant>() && value.known.strides()[axis] == 0;
    if (repeats && value.type.shape[axis] != 1) return true;
  }
  return false;
}

// Whether it is integer arithmetic on broadcasts alone, at most `depth` maps deep.
bool IsOfBroadcasts(const Program& program, const Primitive& primitive, int depth) {
  constexpr MapFn kCheap[] = {MapFn::kCast, MapFn::kAdd, MapFn::kSubtract, MapFn::kMultiply};
  const auto* map = primitive.As<prim::Map>();
  return depth > 0 && map != nullptr && IsInteger(primitive.type.dtype) &&
         std::ranges::count(kCheap, map->fn) > 0 &&
         std::ranges::all_of(primitive.inputs, [&](PrimitiveId input) {
           return IsBroadcast(program[input]) || IsOfBroadcasts(program, program[input], depth - 1);
         });
}

// A map that is much larger than what it reads from memory is cheaper to repeat in each stage than
// to store: a cast that widens, or a little arithmetic on broadcasts.
bool IsRepeated(const Program& program, const Primitive& primitive) {
  constexpr int kMaxDepth = 3;
  if (IsOfBroadcasts(program, primitive, kMaxDepth)) return true;
  const auto* map = primitive.As<prim::Map>();
  if (map == nullptr || map->fn != MapFn::kCast) return false;
  const Primitive& source = program[primitive.inputs[0]];
  return (source.inputs.empty() || source.is_alias()) &&
         ByteSize(source.type.dtype) < ByteSize(primitive.type.dtype);
}

bool IsSmall(const TensorType& type) {
  return ElementCount(type.shape).size().value_or(INT64_MAX) <= kMaxRank;
}

bool IsExactTotal(const Primitive& reduce) {
  const ReduceFn fn = reduce.As<prim::Reduce>()->fn;
  return reduce.type.shape.empty() &&
         (!IsFloat(reduce.type.dtype) || fn == ReduceFn::kMin || fn == ReduceFn::kMax);
}

std::vector<int> EarliestStages(const Program& program, RegisterRules rules) {
  std::vector<int> stage(program.size());
  absl::flat_hash_map<std::pair<int, Shape>, AxisSet> reduced_axes;
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    const Primitive& user = program[id];
    // Large feeds wait for all that can be done without them, such as arithmetic on sizes.
    // Otherwise a user of that arithmetic would come a stage after the feed's other users, and need
    // a region of its own.
    if (user.As<prim::Input>() && !IsSmall(user.type)) stage[id] = program.size();
    for (size_t i = 0; i < user.inputs.size(); ++i) {
      stage[id] = std::max(stage[id], stage[user.inputs[i]] + Delay(program, rules, user, i));
    }
    // A region goes through its elements in an order that suits one set of reduced axes, and
    // another set waits for the next stage. A total that no order can change may join any region.
    if (const auto* reduce = user.As<prim::Reduce>(); reduce && !IsExactTotal(user)) {
      const Shape& shape = program[user.inputs[0]].type.shape;
      while (reduced_axes.try_emplace({stage[id], shape}, reduce->axes).first->second !=
             reduce->axes) {
        ++stage[id];
      }
    }
  }
  return stage;
}

// Moves each Map and Gather as late as its users allow, which as a rule is into their region.
void DelayRegisters(const Program& program, RegisterRules rules, std::vector<int>& stage) {
  std::vector<int> deadline(stage.size(), std::numeric_limits<int>::max());
  for (const PrimitiveId output : program.outputs) deadline[output] = stage[output];
  for (PrimitiveId id = program.size() - 1; id >= 0; --id) {
    const Primitive& user = program[id];
    if (rules.Gives(user) || user.is_alias()) stage[id] = deadline[id];
    for (size_t i = 0; i < user.inputs.size(); ++i) {
      int& latest = deadline[user.inputs[i]];
      latest = std::min(latest, stage[id] - Delay(program, rules, user, i));
    }
  }
}

}  // namespace

bool RegisterRules::Takes(const Primitive& user, size_t input) const {
  // Indices for whole rows stay in memory, where their strides show that they repeat.
  if (const auto* gather = user.As<prim::Gather>()) {
    return input == 1 && std::ranges::count(gather->source, prim::kNoAxis) == gather->source.size();
  }
  if (user.As<prim::Scatter>()) return input == 0;
  return user.As<prim::Map>() || user.As<prim::Reduce>() || user.As<prim::Concat>() ||
         user.As<prim::Check>() || IsInstruction(user);
}

Schedule MakeSchedule(const Program& program, RegisterRules rules) {
  Schedule schedule{EarliestStages(program, rules), std::vector<bool>(program.size())};
  DelayRegisters(program, rules, schedule.stage);
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    const Primitive& user = program[id];
    for (size_t i = 0; i < user.inputs.size(); ++i) {
      const PrimitiveId input = user.inputs[i];
      const bool is_at_hand =
          schedule.stage[input] == schedule.stage[id] || IsRepeated(program, program[input]);
      if (!is_at_hand || !PassesInRegister(program, rules, user, i)) schedule.loaded[input] = true;
    }
  }
  return schedule;
}

}  // namespace stillgraph::internal
