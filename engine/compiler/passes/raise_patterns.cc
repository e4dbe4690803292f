#include "stillgraph/engine/compiler/passes/raise_patterns.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <optional>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"

namespace stillgraph::internal {
namespace {

using enum MapFn;

// Longer chains are not looked through, so that many users of one do not each walk it.
constexpr int kMaxViews = 4;

// A cursor for matching a pattern over the rows of one shape. Each method steps towards the inputs,
// and a step that does not match gives a Term that matches nothing.
class Term {
 public:
  Term(const Program& program, PrimitiveId id)
      : program_(&program), shape_(&program[id].type.shape), id_(id) {}

  PrimitiveId id() const { return id_; }
  bool Is(const Term& other) const { return id_ >= 0 && id_ == other.id_; }

  Term Of(MapFn fn, int operand = 0) const {
    const auto* map = As<prim::Map>();
    return At(map && map->fn == fn ? value().inputs[operand] : -1);
  }

  // The other operand of a sum or product, if one is this number.
  Term Beside(MapFn fn, float number) const {
    for (const int operand : {0, 1}) {
      if (Of(fn, operand).Number() == number) return Of(fn, 1 - operand);
    }
    return At(-1);
  }

  // Steps to the per-row value beneath the views that broadcast it along each row.
  Term ForRow() const {
    Term term = *this;
    for (int i = 0; i < kMaxViews && term.SpreadsRows(); ++i) term = At(term.value().inputs[0]);
    return term;
  }

  // Steps to the operand of a reduction along each row.
  Term Of(ReduceFn fn) const {
    const auto* reduce = As<prim::Reduce>();
    const bool fits = reduce && *reduce == prim::Reduce{fn, AxisSet{1} << (shape_->size() - 1)} &&
                      (*program_)[value().inputs[0]].type.shape == *shape_;
    return At(fits ? value().inputs[0] : -1);
  }

  // Steps to the dividend of a division by the length of a row.
  Term OverLength() const { return Of(kDivide, 1).IsLength() ? Of(kDivide) : At(-1); }
  Term OfMean() const { return ForRow().Of(kCast).OverLength().Of(ReduceFn::kSum); }

  // The value of a constant whose elements are all the same.
  std::optional<double> Number() const {
    const Term term = BeneathViews();
    if (!term.As<prim::Constant>() || !IsFloat(term.value().type.dtype)) return std::nullopt;
    const Tensor& known = term.value().known;
    const bool repeats =
        known.element_count() > 1 && std::ranges::count(known.strides(), 0) == known.rank();
    if (known.element_count() != 1 && !repeats) return std::nullopt;
    return std::get<double>(ScalarAt(known, 0).value());
  }

 private:
  const Primitive& value() const { return (*program_)[id_]; }
  template <class Kind>
  const Kind* As() const {
    return id_ < 0 ? nullptr : value().As<Kind>();
  }
  Term At(PrimitiveId id) const {
    Term term = *this;
    term.id_ = id;
    return term;
  }

  Term BeneathViews() const {
    Term term = *this;
    for (int i = 0; i < kMaxViews && term.id_ >= 0 && term.value().is_alias(); ++i)
      term = At(term.value().inputs[0]);
    return term;
  }

  bool IsLength() const {
    if (const std::optional<int64_t> length = shape_->back().size()) return Number() == *length;
    const auto* sizes = BeneathViews().Of(kCast).BeneathViews().As<prim::Symbolic>();
    return sizes && sizes->elements.size() == 1 && sizes->elements[0] == shape_->back();
  }

  bool SpreadsRows() const {
    const auto* view = As<prim::View>();
    if (view == nullptr) return false;
    const Shape &from = (*program_)[value().inputs[0]].type.shape, &to = value().type.shape;
    const size_t leading = shape_->size() - 1;
    if (to.size() != leading + 1 || from.size() < leading || from.size() > to.size()) return false;
    if (from.size() > leading && from.back() != 1) return false;
    for (int axis = 0; axis < leading; ++axis) {
      const bool stays =
          view->source[axis] == axis && view->steps[axis] == 1 && view->start[axis] == 0;
      if (from[axis] != to[axis] || (to[axis] != 1 && !stays)) return false;
    }
    return to.back() == 1 || view->source.back() == prim::kNoAxis;
  }

  const Program* program_;
  const Shape* shape_;
  PrimitiveId id_;
};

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
