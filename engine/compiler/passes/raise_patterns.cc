#include "stillgraph/engine/compiler/passes/raise_patterns.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <optional>

#include "stillgraph/engine/compiler/passes/term.h"

namespace stillgraph::internal {
namespace {

using enum MapFn;

struct Found {
  Primitive::Kind kind;
  Term x;
};

std::optional<Found> FindSoftmax(const Term& root) {
  const Term weights = root.Of(kDivide), total = root.Of(kDivide, 1).ForRow();
  const Term shifted = weights.Of(kExp), x = shifted.Of(kSubtract);
  if (!total.Of(kCast).Of(ReduceFn::kSum).Is(weights) ||
      !shifted.Of(kSubtract, 1).ForRow().Of(ReduceFn::kMax).Is(x)) {
    return std::nullopt;
  }
  return Found{prim::Composite{"softmax", prim::Composite::kRowWise}, x};
}

// (x - mean) / sqrt(mean((x - mean)^2) + epsilon). Unlike our own op, this rounds each step to f32.
std::optional<Found> FindLayerNorm(const Term& root) {
  const Term centred = root.Of(kDivide), x = centred.Of(kSubtract);
  if (!centred.Of(kSubtract, 1).OfMean().Is(x)) return std::nullopt;
  const Term radicand = root.Of(kDivide, 1).ForRow().Of(kSqrt);
  const Term squares = radicand.Of(kAdd).OfMean();
  const std::optional<double> epsilon = radicand.Of(kAdd, 1).Number();
  if (!squares.Of(kMultiply, 0).Is(centred) || !squares.Of(kMultiply, 1).Is(centred) || !epsilon)
    return std::nullopt;
  return Found{
      prim::Composite{"layer_norm_f32", prim::Composite::kRowWise, {{"epsilon", *epsilon}}}, x};
}

// x, a half and 1 + erf(x / sqrt(2)), multiplied in any order.
std::optional<Found> FindGelu(const Term& root) {
  constexpr float kRoot = std::numbers::sqrt2_v<float>;
  for (const int side : {0, 1}) {
    const Term pair = root.Of(kMultiply, side);
    const std::array factors = {pair.Of(kMultiply, 0), pair.Of(kMultiply, 1),
                                root.Of(kMultiply, 1 - side)};
    if (std::ranges::count(factors, 0.5, &Term::Number) == 0) continue;
    for (const Term& factor : factors) {
      const Term scaled = factor.Beside(kAdd, 1).Of(kErf);
      const Term x = scaled.Of(kDivide, 1).Number() == kRoot ? scaled.Of(kDivide)
                                                             : scaled.Beside(kMultiply, kRoot / 2);
      if (x.Number() != 0.5 && std::ranges::any_of(factors, [&](const Term& f) { return f.Is(x); }))
        return Found{prim::Map{kGelu}, x};
    }
  }
  return std::nullopt;
}

}  // namespace

void RaisePatterns(Program& program, const TargetDescription& target) {
  bool any = false;
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    Primitive& primitive = program.primitives[id];
    if (primitive.type.dtype != DType::kF32) continue;
    const Term root(program, id);
    std::optional<Found> found = FindGelu(root);
    const bool has_rows = !primitive.type.shape.empty();
    if (!found && has_rows) found = FindSoftmax(root);
    if (!found && has_rows) found = FindLayerNorm(root);
    if (!found) continue;
    const auto* composite = std::get_if<prim::Composite>(&found->kind);
    if (composite != nullptr && !target.has_kernel(*composite, primitive.type.shape)) continue;
    primitive.kind = found->kind;
    primitive.inputs = {found->x.id()};
    any = true;
  }
  if (any) Prune(program);
}

}  // namespace stillgraph::internal
