#include "stillgraph/engine/graph/emitter.h"

#include <algorithm>
#include <utility>

#include "stillgraph/engine/core/element.h"
#include "stillgraph/engine/core/tensor_elements.h"

namespace stillgraph::internal {
namespace {

constexpr int kBroadcast = prim::View::kBroadcast;

Expr EmitView(Expr input, prim::View view, const Shape& shape) {
  view.start.resize(input.rank());
  return input.emitter->Emit({std::move(view), {input.dtype(), shape}, {input.id}});
}

// Prefers a number to a symbol that a guard holds equal to it.
void Widen(Dim& common, const Dim& dim) {
  if (dim != 1 && (common == 1 || dim.size())) common = dim;
}

// The view that turns `from` into `to`, if they differ only in axes of size 1.
std::optional<prim::View> AsView(const Shape& from, const Shape& to) {
  prim::View view;
  auto next = from.begin();
  const auto skip_ones = [&] {
    next = std::find_if(next, from.end(), [](const Dim& dim) { return dim != 1; });
  };
  for (const Dim& dim : to) {
    skip_ones();
    if (dim != 1 && (next == from.end() || *next != dim)) return std::nullopt;
    view.source.push_back(dim == 1 ? kBroadcast : next++ - from.begin());
  }
  skip_ones();
  return next == from.end() ? std::optional(view) : std::nullopt;
}

}  // namespace

Expr Expr::Like(const Scalar& value) const { return emitter->Constant(value, dtype()); }

Expr Expr::Cast(DType to) const {
  if (to == dtype()) return *this;
  // Where the way through f32 is exact we take it, which spares back ends many rare pairs.
  const bool through_f32 =
      IsHalf(dtype()) ? to != DType::kF32 : IsHalf(to) && ByteSize(dtype()) <= 2;
  const Expr from = through_f32 ? Cast(DType::kF32) : *this;
  return emitter->Emit({prim::Map{MapFn::kCast}, {to, shape()}, {from.id}});
}

Expr Expr::Reshape(const Shape& to) const {
  if (to == shape()) return *this;
  if (std::optional<prim::View> view = AsView(shape(), to)) return EmitView(*this, *view, to);
  return emitter->Emit({prim::Reshape{}, {dtype(), to}, {id}});
}

Expr Expr::BroadcastTo(const Shape& to) const {
  if (to == shape()) return *this;
  prim::View view;
  for (int axis = rank() - static_cast<int>(to.size()); axis < rank(); ++axis) {
    view.source.push_back(axis < 0 || shape()[axis] == 1 ? kBroadcast : axis);
  }
  return EmitView(*this, std::move(view), to);
}

Expr Expr::At(int axis, const Dim& position) const {
  prim::View view{.start = Shape(rank())};
  view.start[axis] = position;
  Shape rest;
  for (int other = 0; other < rank(); ++other) {
    if (other == axis) continue;
    view.source.push_back(other);
    rest.push_back(shape()[other]);
  }
  return EmitView(*this, std::move(view), rest);
}

Expr Expr::Reduce(ReduceFn fn, AxisSet axes) const {
  TensorType result{DType::kI64};
  if (fn == ReduceFn::kMin || fn == ReduceFn::kMax) result.dtype = dtype();
  if (fn == ReduceFn::kSum && IsUnsigned(dtype())) result.dtype = DType::kU64;
  if (fn == ReduceFn::kSum && IsFloat(dtype())) result.dtype = DType::kF64;
  for (int axis = 0; axis < rank(); ++axis) {
    if (!Contains(axes, axis)) result.shape.push_back(shape()[axis]);
  }
  return emitter->Emit({prim::Reduce{fn, axes}, std::move(result), {id}});
}

Expr Map(MapFn fn, absl::Span<const Expr> operands) {
  const bool predicate = fn >= MapFn::kIsNan && fn <= MapFn::kOr;
  Primitive map{prim::Map{fn}, {predicate ? DType::kBool : operands.back().dtype()}};
  Shape& shape = map.type.shape;
  shape.resize(std::ranges::max(operands, {}, &Expr::rank).rank(), 1);
  for (const Expr& operand : operands) {
    for (int axis = 0; axis < operand.rank(); ++axis) {
      Widen(shape[shape.size() - operand.rank() + axis], operand.shape()[axis]);
    }
  }
  for (const Expr& operand : operands) map.inputs.push_back(operand.BroadcastTo(shape).id);
  return operands[0].emitter->Emit(std::move(map));
}

Expr Concat(absl::Span<const Expr> pieces, int axis) {
  if (pieces.size() == 1) return pieces[0];
  Primitive concat{prim::Concat{axis}, pieces[0].type()};
  Dim& length = concat.type.shape[axis] = 0;
  for (const Expr& piece : pieces) {
    length = length + piece.shape()[axis];
    concat.inputs.push_back(piece.id);
  }
  return pieces[0].emitter->Emit(std::move(concat));
}

Expr Search(Expr table, Expr values, bool right, DType index_dtype) {
  return table.emitter->Emit(
      {prim::Search{right}, {index_dtype, values.shape()}, {table.id, values.id}});
}

Expr Emitter::Constant(const Tensor& value) {
  return Append({.kind = prim::Constant{}, .type = value.type(), .known = value});
}

Expr Emitter::Constant(const Scalar& value, DType dtype) {
  return Constant(TensorFrom(value, dtype));
}

Expr Emitter::Append(Primitive primitive) {
  primitive.node = node_;
  primitives_.push_back(std::move(primitive));
  return {this, static_cast<PrimitiveId>(primitives_.size() - 1)};
}

}  // namespace stillgraph::internal
