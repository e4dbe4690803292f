#include "stillgraph/engine/compiler/passes/inline_composites.h"

#include <algorithm>
#include <utility>

namespace stillgraph::internal {
namespace {

// Appends a primitive whose inputs are already in `result`, and returns the id of its value.
PrimitiveId Inline(Primitive primitive, const TargetDescription& target, Program& result) {
  auto* const composite = std::get_if<prim::Composite>(&primitive.kind);
  if (composite == nullptr || target.has_kernel(*composite, primitive.type.shape))
    return result.Append(std::move(primitive));
  const std::deque<Primitive>& body = *composite->decomposition;
  std::vector<PrimitiveId> ids(primitive.inputs.begin(), primitive.inputs.end());
  while (ids.size() < body.size()) {
    Primitive part = body[ids.size()];
    for (PrimitiveId& input : part.inputs) input = ids[input];
    part.node = primitive.node;
    if (ids.size() + 1 == body.size()) part.origin = primitive.origin;
    ids.push_back(Inline(std::move(part), target, result));
  }
  return ids.back();
}

}  // namespace

void InlineComposites(Program& program, const TargetDescription& target) {
  const auto lacks_kernel = [&](const Primitive& primitive) {
    const auto* composite = primitive.As<prim::Composite>();
    return composite != nullptr && !target.has_kernel(*composite, primitive.type.shape);
  };
  if (std::ranges::any_of(program.primitives, lacks_kernel)) {
    Rewrite(program, [&](PrimitiveId, Primitive primitive, Program& result) {
      return Inline(std::move(primitive), target, result);
    });
    Prune(program);
  }
  // Later passes change the operands, for which the decompositions would no longer be right.
  for (Primitive& primitive : program.primitives) {
    if (auto* composite = std::get_if<prim::Composite>(&primitive.kind))
      composite->decomposition = nullptr;
  }
}

}  // namespace stillgraph::internal
