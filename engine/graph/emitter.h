// The language in which lowerings are written: each call appends a primitive and infers its type.
// It trusts its caller, so an op checks its rule first.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/core/scalar.h"
#include "stillgraph/engine/graph/primitive.h"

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

  // A rank-0 constant of this dtype.
  Expr Like(const Scalar& value) const;

  Expr Cast(DType to) const;
  Expr Reshape(const Shape& to) const;
  // Axes are matched from the last. Those that are not 1 must have the target's size at run time.
  Expr BroadcastTo(const Shape& to) const;
  // One position of an axis, which goes away.
  Expr At(int axis, const Dim& position) const;
  Expr Reduce(ReduceFn fn, AxisSet axes) const;

  Emitter* emitter = nullptr;
  PrimitiveId id = -1;
};

// Operands are broadcast.
Expr Map(MapFn fn, absl::Span<const Expr> operands);
Expr Concat(absl::Span<const Expr> pieces, int axis);
Expr Search(Expr table, Expr values, bool right, DType index_dtype);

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
inline Expr Select(Expr condition, Expr x, Expr y) {
  return Map(MapFn::kSelect, {condition, x, y});
}

class Emitter {
 public:
  explicit Emitter(std::deque<Primitive>& primitives, int node = -1)
      : primitives_(primitives), node_(node) {}

  Expr Constant(const Tensor& value);
  Expr Constant(const Scalar& value, DType dtype);
  // An i64 tensor of a static shape.
  Expr FromDims(std::vector<Dim> elements, const Shape& shape);

  // Appends the primitive, or its value if it is small and its inputs are known.
  Expr Emit(Primitive primitive);

  const Primitive& operator[](PrimitiveId id) const { return primitives_[id]; }

 private:
  Expr Append(Primitive primitive);
  std::optional<Tensor> FoldNumbers(const Primitive& primitive) const;
  std::optional<std::vector<Dim>> FoldDims(const Primitive& primitive);

  std::deque<Primitive>& primitives_;  // A deque, so that references outlive growth.
  int node_;
};

inline const Primitive& Expr::primitive() const { return (*emitter)[id]; }

}  // namespace stillgraph::internal
