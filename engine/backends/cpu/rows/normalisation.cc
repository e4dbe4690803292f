// The composites "layer_norm", "layer_norm_f32" and "rms_norm". They round where their
// decompositions do. The scale and the bias are not theirs, but the epilogue's.
#include <cmath>

#include "stillgraph/engine/backends/cpu/rows/rows_step.h"

namespace stillgraph::internal {
namespace {

using Piece = RowGroup::Piece;

struct Moments {
  RowGroup::PerRow<double> mean = {}, variance = {};
};

Moments MomentsOf(const RowGroup& group, decltype(RowKernels::squares) squares_about) {
  const auto length = static_cast<double>(group.length);
  Moments m;
  group.ForEach([&](const Piece& p) { m.mean[p.row] += group.kernels.sum(p.x, p.count); });
  for (int64_t row = 0; row < group.rows; ++row) m.mean[row] /= length;
  group.ForEach(
      [&](const Piece& p) { m.variance[p.row] += squares_about(m.mean[p.row], p.x, p.count); });
  for (int64_t row = 0; row < group.rows; ++row) m.variance[row] /= length;
  return m;
}

float InverseDeviation(double variance, double epsilon) {
  return static_cast<float>(1 / std::sqrt(variance + epsilon));
}

void LayerNorm(const RowGroup& group, double epsilon) {
  const Moments m = MomentsOf(group, group.kernels.squares);
  group.ForEach([&](const Piece& p) {
    group.kernels.shift_and_scale(p.x, p.count, static_cast<float>(m.mean[p.row]),
                                  InverseDeviation(m.variance[p.row], epsilon), p.result);
  });
}

// LayerNorm as exporters write it: only the sums are in f64, and the last step is a division.
void LayerNormF32(const RowGroup& group, double epsilon) {
  const Moments m = MomentsOf(group, group.kernels.rounded_squares);
  group.ForEach([&](const Piece& p) {
    const float deviation =
        std::sqrt(static_cast<float>(m.variance[p.row]) + static_cast<float>(epsilon));
    group.kernels.shift_and_divide(p.x, p.count, static_cast<float>(m.mean[p.row]), deviation,
                                   p.result);
  });
}

void RmsNorm(const RowGroup& group, double epsilon) {
  RowGroup::PerRow<double> squares = {};
  group.ForEach(
      [&](const Piece& p) { squares[p.row] += group.kernels.rounded_squares(0, p.x, p.count); });
  group.ForEach([&](const Piece& p) {
    const double mean_square = squares[p.row] / static_cast<double>(group.length);
    group.kernels.shift_and_scale(p.x, p.count, 0, InverseDeviation(mean_square, epsilon),
                                  p.result);
  });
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
