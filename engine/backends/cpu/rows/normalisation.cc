// The composites "layer_norm", "layer_norm_f32" and "rms_norm". The scale and the bias are not
// theirs, but the epilogue's.
#include <cmath>

#include "stillgraph/engine/backends/cpu/rows/rows_step.h"

namespace stillgraph::internal {
namespace {

using Floats = RowGroup::PerRow<float>;
using Doubles = RowGroup::PerRow<double>;

Floats Means(const RowGroup& group) {
  Doubles sums = {};
  group.ForEach([&](const Rows& rows) {
    group.kernels.sum({rows.x, rows.rows, rows.length}, {sums.data()});
  });
  return group.Map(sums, [&](double sum) { return sum / static_cast<double>(group.all.length); });
}

Doubles M2(const RowGroup& group) {
  struct Storage {
    Accumulators arrays() {
      return {squares.data(), sums.data(), reinterpret_cast<int64_t*>(origins.data()),
              counts.data()};
    }
    Doubles squares, sums, origins;
    RowGroup::PerRow<int64_t> counts;
  } whole, next;
  const Moments moments(whole.arrays());
  group.ForEach([&](const Rows& rows) {
    const bool is_first = rows.x == group.all.x;
    group.kernels.m2({rows.x, rows.rows, rows.length}, (is_first ? whole : next).arrays());
    if (!is_first) moments.Merge(0, Moments(next.arrays()));
  });
  Doubles m2;
  for (int64_t row = 0; row < group.all.rows; ++row) m2[row] = moments.M2(row);
  return m2;
}

Doubles RoundedSquares(const RowGroup& group, const Floats& centres) {
  Doubles sums = {};
  group.ForEach(
      [&](const Rows& rows) { group.kernels.squares(rows, centres.data(), sums.data()); });
  return sums;
}

void Standardise(const RowGroup& group, const Floats& centres, const Doubles& squares,
                 double epsilon) {
  const Floats factors = group.Map(squares, [&](double sum) {
    return 1 / std::sqrt(sum / static_cast<double>(group.all.length) + epsilon);
  });
  group.ForEach(
      [&](const Rows& rows) { group.kernels.multiply(rows, centres.data(), factors.data()); });
}

void LayerNorm(const RowGroup& group, double epsilon) {
  const Floats means = Means(group);
  Standardise(group, means, M2(group), epsilon);
}

// LayerNorm as exporters write it: only the sums are in f64, and the last step is a division.
void LayerNormF32(const RowGroup& group, double epsilon) {
  const Floats means = Means(group);
  const Floats deviations = group.Map(RoundedSquares(group, means), [&](double sum) {
    const auto variance = static_cast<float>(sum / static_cast<double>(group.all.length));
    return std::sqrt(variance + static_cast<float>(epsilon));
  });
  group.ForEach(
      [&](const Rows& rows) { group.kernels.divide(rows, means.data(), deviations.data()); });
}

void RmsNorm(const RowGroup& group, double epsilon) {
  Doubles squares = {};
  group.ForEach([&](const Rows& rows) {
    group.kernels.sum_of_squares({rows.x, rows.rows, rows.length}, {squares.data()});
  });
  Standardise(group, /*centres=*/{}, squares, epsilon);
}

}  // namespace

absl::StatusOr<StepMaker> CompileLayerNorm(CompositeCall& use) {
  return CompileRows(use, LayerNorm, use.composite.Get<double>("epsilon"));
}

absl::StatusOr<StepMaker> CompileLayerNormF32(CompositeCall& use) {
  return CompileRows(use, LayerNormF32, use.composite.Get<double>("epsilon"));
}

absl::StatusOr<StepMaker> CompileRmsNorm(CompositeCall& use) {
  return CompileRows(use, RmsNorm, use.composite.Get<double>("epsilon"));
}

}  // namespace stillgraph::internal
