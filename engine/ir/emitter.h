// The language in which lowerings are written: each call appends a primitive and infers its type.
// It trusts its caller, so an op checks its rule first.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/scalar.h"
#include "stillgraph/engine/ir/primitive.h"

namespace stillgraph::internal {

class Emitter;

// A handle to a primitive.
struct Expr {
  const Primitive& primitive() const;
  const TensorType& type() const { return primitive().type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }

  // The elements of a small integer tensor, if they are known before a run.
  std::optional<std::vector<Dim>> AsDims() const;
  bool is_known() const { return primitive().is_known(); }

  // A rank-0 constant of this dtype.
  Expr Like(const Scalar& value) const;

  Expr Cast(DType to) const;
  Expr Reshape(const Shape& to) const;
  // Axes are matched from the last. In a run, each must have size 1 or that of the target.
  Expr BroadcastTo(const Shape& to) const;
  // Selects one position of an axis, and drops that axis.
  Expr At(int axis, const Dim& position) const;
  // `count` positions of an axis, `step` apart.
  Expr Slice(int axis, const Dim& start, const Dim& count, const Dim& step = 1) const;
  Expr Flip(int axis) const { return Slice(axis, shape()[axis] - 1, shape()[axis], -1); }
  // The result's axis i is this one's `source[i]`, or a broadcast for kNoAxis.
  Expr View(const prim::SourceAxes& source, const Shape& to) const;
  Expr MoveAxis(int from, int to) const;
  // Reshapes to [outer, n, inner], where n is the size of `axis`.
  Expr Around(int axis) const;
  Expr Reduce(ReduceFn fn, AxisSet axes) const;
  // Emits a primitive with this as its first input.
  Expr Emit(Primitive::Kind kind, TensorType type, absl::Span<const Expr> other_inputs = {}) const;

  Emitter* emitter = nullptr;
  PrimitiveId id = -1;
};

// The shape that `shapes` broadcast to.
Shape CommonShape(absl::Span<const Shape> shapes);

// Operands are broadcast.
Expr Map(MapFn fn, absl::Span<const Expr> operands);
Expr Concat(absl::Span<const Expr> pieces, int axis);

// Emits a prim::Composite. `decompose` computes the same result from the operands that it is given,
// and from no other Expr. If no operand is f32, those primitives are emitted instead, except
// for the forms that have kernels for integers: kCounting, kElementWise, kProduct and
// kChannelsLast; and for kForest, which has them for f64.
Expr EmitComposite(prim::Composite composite, absl::Span<const Expr> operands,
                   absl::FunctionRef<Expr(absl::Span<const Expr>)> decompose);

inline Expr operator+(Expr x, Expr y) { return Map(MapFn::kAdd, {x, y}); }
inline Expr operator-(Expr x, Expr y) { return Map(MapFn::kSubtract, {x, y}); }
inline Expr operator*(Expr x, Expr y) { return Map(MapFn::kMultiply, {x, y}); }
inline Expr operator/(Expr x, Expr y) { return Map(MapFn::kDivide, {x, y}); }
inline Expr operator==(Expr x, Expr y) { return Map(MapFn::kEqual, {x, y}); }
inline Expr operator!=(Expr x, Expr y) { return Map(MapFn::kNotEqual, {x, y}); }
inline Expr operator<(Expr x, Expr y) { return Map(MapFn::kLess, {x, y}); }
inline Expr operator<=(Expr x, Expr y) { return Map(MapFn::kLessEqual, {x, y}); }
inline Expr operator&(Expr x, Expr y) { return Map(MapFn::kAnd, {x, y}); }
inline Expr operator|(Expr x, Expr y) { return Map(MapFn::kOr, {x, y}); }
inline Expr operator^(Expr x, Expr y) { return Map(MapFn::kXor, {x, y}); }
inline Expr Select(Expr condition, Expr x, Expr y) {
  return Map(MapFn::kSelect, {condition, x, y});
}

class Emitter {
 public:
  explicit Emitter(std::deque<Primitive>& primitives, int node = -1)
      : primitives_(primitives), node_(node) {}
  Emitter(const Emitter&) = delete;

  Expr Constant(const Tensor& value);
  Expr Constant(const Scalar& value, DType dtype);
  // An i64 tensor of a static shape.
  Expr FromDims(std::vector<Dim> elements, const Shape& shape);

  Expr Iota(const Dim& count);

  // Appends the primitive, or its value if it is small and its inputs are known.
  Expr Emit(Primitive primitive);
  Expr Append(Primitive primitive);

  const Primitive& operator[](PrimitiveId id) const { return primitives_[id]; }

 private:
  std::optional<Tensor> FoldNumbers(const Primitive& primitive) const;

  std::deque<Primitive>& primitives_;  // A deque, so that references outlive growth.
  int node_;
};

inline const Primitive& Expr::primitive() const { return (*emitter)[id]; }

}  // namespace stillgraph::internal
