// The composites "softmax" and "log_softmax". They round where their decompositions do.
#include <cmath>

#include "stillgraph/engine/backends/cpu/rows/rows_step.h"

namespace stillgraph::internal {
namespace {

using Piece = RowGroup::Piece;

RowGroup::PerRow<float> Maxima(const RowGroup& group) {
  RowGroup::PerRow<float> maxima;
  maxima.fill(-INFINITY);
  group.ForEach([&](const Piece& p) {
    maxima[p.row] = std::max(maxima[p.row], group.kernels.largest(p.x, p.count));
  });
  return maxima;
}

void Softmax(const RowGroup& group, double /*parameter*/) {
  const RowGroup::PerRow<float> maxima = Maxima(group);
  RowGroup::PerRow<double> totals = {};
  group.ForEach([&](const Piece& p) {
    totals[p.row] += group.kernels.exponentials(p.x, p.count, maxima[p.row], p.result);
  });
  group.ForEach([&](const Piece& p) {
    group.kernels.shift_and_divide(p.result, p.count, 0, static_cast<float>(totals[p.row]),
                                   p.result);
  });
}

void LogSoftmax(const RowGroup& group, double /*parameter*/) {
  const RowGroup::PerRow<float> maxima = Maxima(group);
  RowGroup::PerRow<double> totals = {};
  group.ForEach([&](const Piece& p) {
    // Only the sum is wanted. The exponentials cannot go in the result, which may be x.
    constexpr int64_t kChunk = 1024;
    float discarded[kChunk];
    for (int64_t i = 0; i < p.count; i += kChunk) {
      totals[p.row] += group.kernels.exponentials(p.x + i, std::min(kChunk, p.count - i),
                                                  maxima[p.row], discarded);
    }
  });
  group.ForEach([&](const Piece& p) {
    // These are two subtractions, since the sum of their terms could round the logarithm away.
    group.kernels.shift_and_scale(p.x, p.count, maxima[p.row], 1, p.result);
    group.kernels.shift_and_scale(p.result, p.count, static_cast<float>(std::log(totals[p.row])), 1,
                                  p.result);
  });
}

}  // namespace

absl::StatusOr<StepMaker> CompileSoftmax(CompositeCall& use) { return CompileRows(use, Softmax); }

absl::StatusOr<StepMaker> CompileLogSoftmax(CompositeCall& use) {
  return CompileRows(use, LogSoftmax);
}

}  // namespace stillgraph::internal
