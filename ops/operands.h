// How operands of different kinds meet: the dtype rules that many ops share.
#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/element.h"
#include "stillgraph/engine/graph/lowering.h"

namespace stillgraph::internal {

// What true division gives: f32 for 8- and 16-bit integers, which it holds exactly, else f64.
DType QuotientDType(DType dtype);

// The 16-bit floats compute in f32.
constexpr DType ComputeDType(DType dtype) { return IsHalf(dtype) ? DType::kF32 : dtype; }
inline Expr ForCompute(Expr x) { return x.Cast(ComputeDType(x.dtype())); }

// The dtype in which two inputs meet. Tensors must agree; an untyped scalar adapts.
absl::StatusOr<DType> CommonDType(Lowering& op, int first, int second);

// An input as `dtype`. An integer scalar must fit.
absl::StatusOr<Expr> InputAs(Lowering& op, int index, DType dtype);

// A cast after which an integer that is out of range becomes the nearest one in range.
Expr CastClampingIntegers(Expr x, DType to);

}  // namespace stillgraph::internal
