// What the ops that take indices share.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {

// An input of any integer dtype, as i32 or i64. The run fails if one is outside an axis of `size`.
absl::StatusOr<Expr> CheckedIndices(Lowering& op, int input, const Dim& size, bool from_end = true);

// The shape of `x` with one axis replaced by all those of `indices`.
Shape GatheredShape(Expr x, int axis, Expr indices);

// The slices of `x` at `indices` on one axis.
Expr Take(Expr x, Expr indices, int axis);

// The elements of `x` at `indices` on one axis. On the others, `x` broadcasts to their shape.
Expr TakeAlong(Expr x, Expr indices, int axis);

// For i64 indices and float weights [count, taps], the `count` weighted sums of the slices of `x`
// on one axis, in the dtype of the weights. An index with no weight is passed over. With `unrolls`,
// the taps are a few, and are added one by one so that they fuse into one region.
Expr TakeWeighted(Expr x, Expr indices, Expr weights, int axis, bool unrolls = false);

// From ids [images, pixels, channels], with at most four channels, how often each id below `bins`
// occurs, as i64 [images, channels, bins]. No id is negative.
Expr CountIds(Expr ids, const Dim& bins);

// `base`, with `updates` at `indices` on one axis. The updates have the shape that a Gather would.
Expr ScatterInto(Expr base, int axis, Expr indices, Expr updates, ScatterFn fn);

// Appends `count` axes of size 1.
Expr WithTrailing(Expr x, int count);

// These three take a list of rank 1, in a dtype that Sort and Search take.
Expr SortedOrder(Expr list, bool descending = false);
// For each value, how many elements of a sorted list are below it, as i64.
Expr CountBelow(Expr sorted, Expr values, bool or_equal = false);
// The first position of each value in a sorted list. NaN equals NaN.
struct Found {
  Expr position, is_there;
};
Found Find(Expr sorted, Expr values);

}  // namespace stillgraph::internal
