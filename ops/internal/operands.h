// How operands of different kinds meet: the dtype rules that many ops share.
#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {

// What true division gives: f32 for 8- and 16-bit integers, which it holds exactly, else f64.
DType QuotientDType(DType dtype);

// The 16-bit floats compute in f32.
constexpr DType ComputeDType(DType dtype) { return IsHalf(dtype) ? DType::kF32 : dtype; }
inline Expr ForCompute(Expr x) { return x.Cast(ComputeDType(x.dtype())); }

// A size as a number of rank 0, in the dtype of `like`.
inline Expr NumberLike(Expr like, const Dim& size) {
  return like.emitter->FromDims({size}, {}).Cast(like.dtype());
}

// Whether every value of `narrow` is also a value of `wide`.
bool Holds(DType wide, DType narrow);

// The tensors among `inputs` must have one dtype; untyped scalars and absent inputs are passed
// over. The error advises the narrowest dtype that holds them all, so name all that have to agree.
absl::Status RequireOneDType(Lowering& op, absl::Span<const int> inputs);
// The same for all the inputs.
absl::Status RequireOneDType(Lowering& op);
// The same for an op that takes only floats, whose advice is therefore a float.
absl::Status RequireOneFloat(Lowering& op, absl::Span<const int> inputs);

// The dtype in which two inputs meet. Tensors must agree; an untyped scalar adapts.
absl::StatusOr<DType> CommonDType(Lowering& op, int first, int second);

// An input as `dtype`. An integer scalar must fit.
absl::StatusOr<Expr> InputAs(Lowering& op, int index, DType dtype);

// An input that goes into a tensor of `dtype` as it is: a tensor of that dtype, or a scalar that
// fits. Call RequireOneDType first, which gives the better message for a tensor.
absl::StatusOr<Expr> InputInto(Lowering& op, int index, DType dtype);

absl::Status RequireNumeric(DType dtype);
absl::Status RequireFloat(Lowering& op, int index);

// The dtype of arithmetic on two inputs, which must broadcast.
absl::StatusOr<DType> ArithmeticDType(Lowering& op);

// `fn` of all the inputs, computed and rounded for a result of `dtype`.
absl::StatusOr<Expr> MapInputs(Lowering& op, MapFn fn, DType dtype);

// Fails the run, or the construction, where `failed` is true. A constant of any size is judged at
// once, by `fails`. The message is `problem`, followed by the element's position in input `name`.
// Both must be literals.
absl::Status CheckEach(Lowering& op, Expr x, std::string_view name, Expr failed,
                       bool (*fails)(double), std::string_view problem);

// " at y[2,0]", or nothing for rank 0.
std::string PlaceIn(std::string_view name, const Tensor& tensor, int64_t element);

constexpr OpDef UnaryOp(std::string_view name, decltype(OpDef::lower) lower, std::string_view doc) {
  return {name, {"x"}, {"result"}, {}, lower, doc};
}
constexpr OpDef BinaryOp(std::string_view name, decltype(OpDef::lower) lower,
                         std::string_view doc) {
  return {name, {"x", "y"}, {"result"}, {}, lower, doc};
}

// A cast after which an integer that is out of range becomes the nearest one in range.
Expr CastClampingIntegers(Expr x, DType to);

}  // namespace stillgraph::internal
