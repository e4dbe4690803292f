#include "stillgraph/engine/compiler/passes/push_views.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// Whether it has each element of its input at most once, unlike a broadcast or a sliding window.
bool IsSelection(const Primitive& primitive) {
  const auto* view = primitive.As<prim::View>();
  if (view == nullptr) return false;
  for (size_t axis = 0; axis < view->source.size(); ++axis) {
    const int source = view->source[axis];
    if (primitive.type.shape[axis] == 1) continue;
    if (source == prim::kNoAxis || view->steps[axis] == 0 ||
        std::ranges::count(view->source, source) > 1)
      return false;
  }
  return true;
}

bool IsKernelCall(const Primitive& primitive) {
  return primitive.As<prim::MatMul>() || primitive.As<prim::Composite>();
}

// Whether the function takes about one instruction for each vector.
bool IsCheap(MapFn fn) {
  using enum MapFn;
  return fn == kAdd || fn == kSubtract || fn == kMultiply || fn == kNegate || fn == kAbs ||
         fn == kCast;
}

constexpr PrimitiveId kNone = -1;

// Whether a value that a map reads would come in a register, or from the cache in a row loop.
bool IsAtHand(const Primitive& operand) {
  return operand.As<prim::Map>() || operand.As<prim::Gather>() || IsKernelCall(operand);
}

// Gives each of a few selections of a cheap map a copy of that map. A filter's shifted slices then
// compute it again, which is faster than storing it.
void CopySharedMaps(Program& program) {
  constexpr int kMaxLoads = 12, kNever = kMaxLoads + 1;
  std::vector<int> selections(program.size());
  std::vector<bool> goes_to_map(program.size());
  for (const PrimitiveId id : program.outputs) selections[id] = kNever;
  for (PrimitiveId id = program.size() - 1; id >= 0; --id) {
    const Primitive& user = program[id];
    for (const PrimitiveId input : user.inputs) {
      selections[input] =
          std::min(selections[input] + (IsSelection(user) && goes_to_map[id] ? 1 : kNever), kNever);
      if (user.As<prim::Map>()) goes_to_map[input] = true;
    }
  }
  std::vector<bool> copies(program.size());
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    if (!program[id].As<prim::View>()) continue;
    const PrimitiveId source = program[id].inputs[0];
    const auto* map = program[source].As<prim::Map>();
    const auto& operands = program[source].inputs;
    copies[id] =
        map != nullptr && IsCheap(map->fn) && selections[source] > 1 &&
        selections[source] * operands.size() <= kMaxLoads &&
        std::ranges::none_of(operands, [&](PrimitiveId input) { return IsAtHand(program[input]); });
  }
  if (std::ranges::count(copies, true) == 0) return;
  Rewrite(program, [&](PrimitiveId id, Primitive primitive, Program& result) {
    if (copies[id]) primitive.inputs[0] = result.Append(Primitive(result[primitive.inputs[0]]));
    return result.Append(std::move(primitive));
  });
  Prune(program);
}

// Whether the view transposes all of its input, and would move far more bytes as a view of
// `operand`. It is then cheaper to store the narrow result and transpose that.
bool IsCheaperAfterMaps(const Primitive& view, const Primitive& operand) {
  const Shape& shape = operand.type.shape;
  const prim::SourceAxes& source = view.As<prim::View>()->source;
  return ByteSize(operand.type.dtype) >= 4 * ByteSize(view.type.dtype) &&
         !operand.As<prim::View>() && !source.empty() && source.back() + 1 != std::ssize(shape) &&
         ElementCount(view.type.shape) == ElementCount(shape);
}

// For each map, the one selection that all its uses go through, or kNone.
std::vector<PrimitiveId> SelectionsServed(const Program& program) {
  constexpr PrimitiveId kUnread = -2;
  std::vector<PrimitiveId> served(program.size(), kUnread);
  // A kernel call reads most views in place, so there is no copy to save.
  std::vector<bool> goes_to_kernel(program.size());
  for (const PrimitiveId id : program.outputs) served[id] = kNone;
  for (PrimitiveId id = program.size() - 1; id >= 0; --id) {
    const Primitive& primitive = program[id];
    if (!primitive.As<prim::Map>() || served[id] == kUnread) served[id] = kNone;
    const PrimitiveId view = IsSelection(primitive) && !goes_to_kernel[id] ? id : served[id];
    for (const PrimitiveId input : primitive.inputs) {
      served[input] = served[input] == kUnread || served[input] == view ? view : kNone;
      if (IsKernelCall(primitive) || (primitive.As<prim::View>() && goes_to_kernel[id]))
        goes_to_kernel[input] = true;
    }
  }

  // The maps stay as they are if an operand that was at hand would then come from memory.
  std::vector<bool> stays(program.size());
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    for (const PrimitiveId input : program[id].inputs) {
      if (served[id] == kNone || served[input] == served[id]) continue;
      if (IsAtHand(program[input]) || IsCheaperAfterMaps(program[served[id]], program[input]))
        stays[served[id]] = true;
    }
  }
  std::ranges::replace_if(
      served, [&](PrimitiveId view) { return view != kNone && stays[view]; }, kNone);
  return served;
}

// Returns whether there was anything to do.
bool PushOnce(Program& program) {
  const std::vector<PrimitiveId> served = SelectionsServed(program);
  absl::flat_hash_map<PrimitiveId, Primitive> views;
  for (const PrimitiveId view : served) {
    if (view != kNone) views.try_emplace(view, program[view]);
  }
  if (views.empty()) return false;
  // By a selection's old id and a value's new one, the value as that selection sees it.
  absl::flat_hash_map<std::pair<PrimitiveId, PrimitiveId>, PrimitiveId> viewed;
  Rewrite(program, [&](PrimitiveId id, Primitive primitive, Program& result) {
    if (views.contains(id)) {
      result.primitives[primitive.inputs[0]].origin = primitive.origin;
      return primitive.inputs[0];
    }
    if (served[id] == kNone) return result.Append(std::move(primitive));
    const Primitive& view = views.at(served[id]);
    for (PrimitiveId& input : primitive.inputs) {
      const auto [entry, added] = viewed.try_emplace({served[id], input});
      if (added) {
        entry->second = result.Append({.kind = view.kind,
                                       .type = {result[input].type.dtype, view.type.shape},
                                       .inputs = {input},
                                       .node = view.node,
                                       .origin = result[input].origin});
      }
      input = entry->second;
    }
    primitive.type.shape = view.type.shape;
    const PrimitiveId moved = result.Append(std::move(primitive));
    return viewed[{served[id], moved}] = moved;
  });
  return true;
}

}  // namespace

void PushViews(Program& program) {
  CopySharedMaps(program);
  constexpr int kMaxRounds = 3;  // A view of a view takes a round for each.
  for (int round = 0; round < kMaxRounds && PushOnce(program);) ++round;
}

}  // namespace stillgraph::internal
