#include "stillgraph/engine/ir/emitter.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"

namespace stillgraph::internal {
namespace {

using prim::kNoAxis;

Expr EmitView(Expr input, prim::View view, const Shape& shape) {
  view.start.resize(input.rank());
  view.steps.resize(shape.size(), 1);
  return input.Emit(std::move(view), {input.dtype(), shape});
}

prim::SourceAxes AxesInOrder(int rank) {
  prim::SourceAxes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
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
    view.source.push_back(dim == 1 ? kNoAxis : next++ - from.begin());
  }
  skip_ones();
  return next == from.end() ? std::optional(view) : std::nullopt;
}

}  // namespace

Expr Expr::Like(const Scalar& value) const { return emitter->Constant(value, dtype()); }

Expr Expr::Cast(DType to) const {
  if (to == dtype()) return *this;
  // Where a cast through f32 rounds only once we take that way, which spares back ends many rare
  // pairs of dtypes. An integer that f32 would round is infinite in f16 either way.
  const bool rounds_once = ByteSize(dtype()) <= 2 || (to == DType::kF16 && !IsFloat(dtype()));
  const bool through_f32 = IsHalf(dtype()) ? to != DType::kF32 : IsHalf(to) && rounds_once;
  const Expr from = through_f32 ? Cast(DType::kF32) : *this;
  return emitter->Emit({prim::Map{MapFn::kCast}, {to, shape()}, {from.id}});
}

Expr Expr::Reshape(const Shape& to) const {
  if (to == shape()) return *this;
  if (std::optional<prim::View> view = AsView(shape(), to)) return EmitView(*this, *view, to);
  // A constant that is one broadcast element is simply broadcast to the new shape.
  if (const Tensor& known = primitive().known;
      known.element_count() > 1 && std::ranges::count(known.strides(), 0) == known.rank()) {
    return emitter->Constant(*ViewOf(known, 0, {}, {})).BroadcastTo(to);
  }
  if (primitive().As<prim::View>()) {
    const Expr source{emitter, primitive().inputs[0]};
    if (source.rank() == 0) return source.BroadcastTo(to);
  }
  return emitter->Emit({prim::Reshape{}, {dtype(), to}, {id}});
}

Expr Expr::BroadcastTo(const Shape& to) const {
  if (to == shape()) return *this;
  prim::View view;
  for (int axis = rank() - static_cast<int>(to.size()); axis < rank(); ++axis) {
    const bool repeats = axis < 0 || shape()[axis] == 1;
    view.steps.push_back(repeats ? 1 : BroadcastStep(shape()[axis], to[view.source.size()]));
    view.source.push_back(repeats ? kNoAxis : axis);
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

Expr Expr::Slice(int axis, const Dim& start, const Dim& count, const Dim& step) const {
  if (start == 0 && count == shape()[axis] && step == 1) return *this;
  prim::View view{Shape(rank()), AxesInOrder(rank()), Shape(rank(), 1)};
  view.start[axis] = start;
  view.steps[axis] = step;
  Shape part = shape();
  part[axis] = count;
  return EmitView(*this, std::move(view), part);
}

Expr Expr::View(const prim::SourceAxes& source, const Shape& to) const {
  if (source == AxesInOrder(rank()) && to == shape()) return *this;
  return EmitView(*this, {.source = source}, to);
}

Expr Expr::MoveAxis(int from, int to) const {
  prim::SourceAxes source = AxesInOrder(rank());
  source.erase(source.begin() + from);
  source.insert(source.begin() + to, from);
  Shape moved;
  for (const int axis : source) moved.push_back(shape()[axis]);
  return View(source, moved);
}

Expr Expr::Around(int axis) const {
  const absl::Span<const Dim> dims = shape();
  return Reshape(
      {ElementCount(dims.first(axis)), dims[axis], ElementCount(dims.subspan(axis + 1))});
}

Expr Expr::Emit(Primitive::Kind kind, TensorType type, absl::Span<const Expr> other_inputs) const {
  Primitive primitive{std::move(kind), std::move(type), {id}};
  for (const Expr& input : other_inputs) primitive.inputs.push_back(input.id);
  return emitter->Emit(std::move(primitive));
}

Expr Expr::Reduce(ReduceFn fn, AxisSet axes) const {
  TensorType result{dtype()};
  if (fn == ReduceFn::kArgMin || fn == ReduceFn::kArgMax) result.dtype = DType::kI64;
  if (fn == ReduceFn::kSum || fn == ReduceFn::kM2) result.dtype = TotalDType(dtype());
  for (int axis = 0; axis < rank(); ++axis) {
    if (!Contains(axes, axis)) result.shape.push_back(shape()[axis]);
  }
  return emitter->Emit({prim::Reduce{fn, axes}, std::move(result), {id}});
}

Shape CommonShape(absl::Span<const Shape> shapes) {
  Shape common(std::ranges::max(shapes, {}, &Shape::size).size(), 1);
  for (const Shape& shape : shapes) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Dim& size = common[common.size() - shape.size() + axis];
      size = BroadcastOf(size, shape[axis]);
    }
  }
  return common;
}

Expr Map(MapFn fn, absl::Span<const Expr> operands) {
  absl::InlinedVector<Shape, 3> shapes;
  for (const Expr& operand : operands) shapes.push_back(operand.shape());
  const Shape shape = CommonShape(shapes);
  Primitive map{prim::Map{fn}, {IsPredicate(fn) ? DType::kBool : operands.back().dtype(), shape}};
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

Expr EmitComposite(prim::Composite composite, absl::Span<const Expr> operands,
                   absl::FunctionRef<Expr(absl::Span<const Expr>)> decompose) {
  using enum prim::Composite::Form;
  const bool takes_integers = composite.form == kCounting || composite.form == kElementWise ||
                              composite.form == kProduct || composite.form == kChannelsLast;
  if (!takes_integers && composite.form != kForest &&
      std::ranges::count(operands, DType::kF32, &Expr::dtype) == 0)
    return decompose(operands);
  const auto body = std::make_shared<std::deque<Primitive>>();
  Emitter inner(*body);
  absl::InlinedVector<Expr, 3> parameters;
  for (const Expr& operand : operands) {
    // A constant stays one, so that the body folds as it would have in the graph.
    parameters.push_back(operand.is_known() ? inner.Append(operand.primitive())
                                            : inner.Append({prim::Input{}, operand.type()}));
  }
  const Expr result = decompose(parameters);
  if (result.id < std::ssize(operands)) return operands[result.id];
  if (result.is_known()) return operands[0].emitter->Append(result.primitive());
  body->resize(result.id + 1);
  composite.decomposition = body;
  Primitive whole{std::move(composite), result.type()};
  for (const Expr& operand : operands) whole.inputs.push_back(operand.id);
  return operands[0].emitter->Append(std::move(whole));
}

Expr Emitter::Iota(const Dim& count) { return Emit({prim::Iota{}, {DType::kI64, {count}}}); }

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
