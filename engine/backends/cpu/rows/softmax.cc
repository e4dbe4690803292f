// The composites "softmax" and "log_softmax".
#include <cmath>
#include <functional>

#include "stillgraph/engine/backends/cpu/rows/rows_step.h"

namespace stillgraph::internal {
namespace {

RowGroup::PerRow<float> Maxima(const RowGroup& group) {
  RowGroup::PerRow<float> maxima;
  maxima.fill(-INFINITY);
  group.ForEach([&](const Rows& rows) { group.kernels.largest(rows, maxima.data()); });
  return maxima;
}

void Softmax(const RowGroup& group, double /*parameter*/) {
  const RowGroup::PerRow<float> maxima = Maxima(group), zeros = {};
  RowGroup::PerRow<double> totals = {};
  group.ForEach(
      [&](const Rows& rows) { group.kernels.exponentials(rows, maxima.data(), totals.data()); });
  const RowGroup::PerRow<float> divisors = group.Map(totals, std::identity());
  group.ForEach([&](Rows rows) {
    rows.x = rows.result;
    group.kernels.divide(rows, zeros.data(), divisors.data());
  });
}

void LogSoftmax(const RowGroup& group, double /*parameter*/) {
  constexpr int64_t kDoubles = kMaxVectorBytes / sizeof(double);
  const RowGroup::PerRow<float> maxima = Maxima(group);
  RowGroup::PerRow<double> totals = {};
  RowGroup::PerRow<int64_t> ties = {};
  group.ForEach([&](const Rows& rows) {
    group.kernels.lesser_exponentials(rows, maxima.data(), totals.data(), ties.data());
  });
  for (int64_t row = 0; row < group.all.rows; ++row)
    totals[row] += static_cast<double>(ties[row] - 1);
  group.kernels.log1p({.data = {totals.data(), totals.data()},
                       .mask = {~size_t{0}, ~size_t{0}},
                       .result = totals.data(),
                       .count = static_cast<size_t>(RoundUp(group.all.rows, kDoubles))});
  // These are two subtractions, since the sum of their terms could round the logarithm away.
  const RowGroup::PerRow<float> logarithms = group.Map(totals, std::identity());
  group.ForEach(
      [&](const Rows& rows) { group.kernels.subtract(rows, maxima.data(), logarithms.data()); });
}

}  // namespace

absl::StatusOr<StepMaker> CompileSoftmax(CompositeCall& use) { return CompileRows(use, Softmax); }

absl::StatusOr<StepMaker> CompileLogSoftmax(CompositeCall& use) {
  return CompileRows(use, LogSoftmax);
}

}  // namespace stillgraph::internal
