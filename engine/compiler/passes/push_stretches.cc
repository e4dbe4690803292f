#include "stillgraph/engine/compiler/passes/push_stretches.h"

#include <algorithm>
#include <optional>

#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"

namespace stillgraph::internal {
namespace {

prim::View Stretch(const Shape& from, const Shape& to) {
  prim::View view{.start = Shape(from.size())};
  for (int axis = 0; axis < from.size(); ++axis) {
    view.source.push_back(from[axis] == 1 ? prim::kNoAxis : axis);
    view.steps.push_back(from[axis] == 1 ? 1 : BroadcastStep(from[axis], to[axis]));
  }
  return view;
}

// Whether it stretches some axis whose size has symbols, and does nothing else.
bool IsStretch(const Program& program, const Primitive& primitive) {
  const auto* view = primitive.As<prim::View>();
  if (view == nullptr ||
      std::ranges::all_of(view->steps, [](const Dim& step) { return !!step.size(); }))
    return false;
  const Shape &from = program[primitive.inputs[0]].type.shape, &to = primitive.type.shape;
  const auto stays = [](const Dim& a, const Dim& b) { return a == b || BroadcastStep(a, b) != 1; };
  return std::ranges::equal(from, to, stays) && *view == Stretch(from, to) &&
         std::ranges::count(from, 1) == std::ranges::count(to, 1);
}

// If an axis is stretched after all, the work is repeated along it. That is little for these.
bool MayBeRepeated(const Program& program, const Primitive& primitive) {
  if (primitive.As<prim::Map>()) return true;
  if (!primitive.As<prim::MatMul>()) return false;
  PrimitiveId right = primitive.inputs[1];
  while (program[right].is_alias()) right = program[right].inputs[0];
  return !program[right].As<prim::Constant>() && primitive.type.shape.size() > 2 &&
         program[primitive.inputs[0]].type.shape.back().size().value_or(INT64_MAX) <= kMaxHeadDepth;
}

// The shape that an operand must have for a result of `shape`.
Shape OperandShape(const Primitive& user, size_t operand, const Shape& own, Shape shape) {
  if (!user.As<prim::MatMul>()) return shape;
  const size_t summed = shape.size() - 1 - operand;
  shape[summed] = own[summed];
  return shape;
}

}  // namespace

void PushStretches(Program& program) {
  const std::vector<int> uses = UseCounts(program);
  // The shape in which a primitive is now to be computed.
  std::vector<std::optional<Shape>> wanted(program.size());
  bool any = false;
  for (PrimitiveId id = program.size() - 1; id >= 0; --id) {
    const Primitive& user = program[id];
    // What leads up to a product is left alone, so that the repeated work stays bounded.
    if (wanted[id] ? !user.As<prim::Map>() : !IsStretch(program, user)) continue;
    for (const PrimitiveId input : user.inputs) {
      if (uses[input] > 1 || !MayBeRepeated(program, program[input])) continue;
      wanted[input] = wanted[id].value_or(user.type.shape);
      any = true;
    }
  }
  if (!any) return;

  std::vector<bool> is_dropped(program.size());
  for (PrimitiveId id = 0; id < program.size(); ++id)
    is_dropped[id] = program[id].As<prim::View>() && wanted[program[id].inputs[0]];
  Rewrite(program, [&](PrimitiveId id, Primitive primitive, Program& result) {
    if (is_dropped[id]) return primitive.inputs[0];
    for (size_t i = 0; wanted[id] && i < primitive.inputs.size(); ++i) {
      PrimitiveId& input = primitive.inputs[i];
      const TensorType type = result[input].type;
      const Shape shape = OperandShape(primitive, i, type.shape, *wanted[id]);
      if (shape == type.shape) continue;
      input = result.Append({.kind = Stretch(type.shape, shape),
                             .type = {type.dtype, shape},
                             .inputs = {input},
                             .node = primitive.node,
                             .origin = result[input].origin});
    }
    if (wanted[id]) primitive.type.shape = *wanted[id];
    return result.Append(std::move(primitive));
  });
}

}  // namespace stillgraph::internal
