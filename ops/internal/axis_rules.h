// How ops name axes, and the reductions over them that several families share.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {

inline constexpr AttrDef kAxisAttr{"axis", AttrKind::kInt};
inline constexpr AttrDef kAxesAttr{"axes", AttrKind::kInts};

// A negative axis counts from the end.
absl::StatusOr<int> AxisOf(int64_t given, int rank);
absl::StatusOr<AxisSet> AxesOf(absl::Span<const int64_t> given, int rank);

// The attribute "axis", or else `usual`.
absl::StatusOr<int> AxisAttr(const Lowering& op, int rank, int64_t usual);

// How many elements go into each result of a reduction.
Dim ReducedCount(Expr x, AxisSet axes);

// A result of reducing `x`, with the reduced axes back in place as size 1.
Expr KeepDims(Expr reduced, Expr x, AxisSet axes);

// A value for each channel of `x`, which is [batch, channels, ...], laid out to broadcast against
// it.
absl::StatusOr<Expr> AlongChannels(Lowering& op, Expr values, Expr x, std::string_view name);

inline Expr RunningTotals(Expr x, int axis, bool multiplies = false) {
  const Expr terms = x.Around(axis);
  return terms.Emit(prim::Cumulative{multiplies}, terms.type()).Reshape(x.shape());
}

// These give the mean and M2, the sum of squared distances from it, as f64 and without the reduced
// axes.
Expr MeanOf(Expr x, AxisSet axes);
Expr M2Of(Expr x, AxisSet axes);

}  // namespace stillgraph::internal
