// Checks the tables of a TreeEnsemble, and puts them in the one form that back ends see.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {

// All are contiguous constants.
struct CheckedForest {
  Expr roots, groups;  // i32 [trees].
  Expr splits;         // i32 [splits, 4].
  // In the dtype of the features. One that is NaN sends no number left, and a categorical split has
  // that.
  Expr thresholds;
  Expr values;  // f32 or f64 [leaves, width].
  // The pairs of a split, as i32, and a value that goes left at it, in the dtype of the features.
  Expr set_splits, set_values;

  int64_t depth = 0;     // The most splits on the way to a leaf.
  int64_t features = 0;  // The fewest that x may have.
  int64_t group_count = 1;
};

// The elements of a constant, which may lie in a file.
absl::StatusOr<std::vector<double>> RealsIn(const Tensor& table);

// The reverse, for a dtype of i32, f32 or f64.
absl::StatusOr<Tensor> TableOf(absl::Span<const double> numbers, DType dtype, const Sizes& sizes);

// `dtype` is that of the features, f32 or f64.
absl::StatusOr<CheckedForest> CheckForest(Lowering& op, DType dtype);

}  // namespace stillgraph::internal
