// What the passes that look for exporters' patterns walk a program with.
#pragma once

#include <algorithm>
#include <optional>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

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
  Term OverLength() const { return Of(MapFn::kDivide, 1).IsLength() ? Of(MapFn::kDivide) : At(-1); }
  Term OfMean() const { return ForRow().Of(MapFn::kCast).OverLength().Of(ReduceFn::kSum); }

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
  // Longer chains are not looked through, so that many users of one do not each walk it.
  static constexpr int kMaxViews = 4;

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
    const auto* sizes = BeneathViews().Of(MapFn::kCast).BeneathViews().As<prim::Symbolic>();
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

}  // namespace stillgraph::internal
