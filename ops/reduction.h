// Reductions over any axes of any tensor. A negative axis counts from the end.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

// `{0, -1}`, or `{}` for no axis at all, or Axes::All().
class Axes {
 public:
  Axes(std::initializer_list<int64_t> axes) : list_(axes) {}
  Axes(std::vector<int64_t> axes) : list_(std::move(axes)) {}
  static Axes All() { return Axes(std::nullopt); }

  // Absent for All().
  const std::optional<std::vector<int64_t>>& list() const { return list_; }

 private:
  explicit Axes(std::nullopt_t) {}

  std::optional<std::vector<int64_t>> list_;
};

struct ReduceOptions {
  Axes axes = Axes::All();
  // Leaves each reduced axis in place, with size 1.
  bool keepdims = false;
};

// Floats keep their dtype. Unsigned integers give u64; signed ones and bools give i64.
Value Sum(const Operand& x, const ReduceOptions& options = {});
Value Prod(const Operand& x, const ReduceOptions& options = {});
// Floats keep their dtype, and all else gives f64. The mean of no elements is NaN.
Value Mean(const Operand& x, const ReduceOptions& options = {});

// NaN propagates, and -0 is below +0. Over no elements they give the far end of the dtype's range.
Value Min(const Operand& x, const ReduceOptions& options = {});
Value Max(const Operand& x, const ReduceOptions& options = {});

// Whether any element, or every one, is not zero.
Value Any(const Operand& x, const ReduceOptions& options = {});
Value All(const Operand& x, const ReduceOptions& options = {});

struct VarianceOptions {
  Axes axes = Axes::All();
  bool keepdims = false;
  // This is subtracted from the number of elements: 0 for a population, 1 for a sample.
  double correction = 0;
};

// With the dtypes of Mean. A mean that is far from zero costs no accuracy.
Value Var(const Operand& x, const VarianceOptions& options = {});
Value Std(const Operand& x, const VarianceOptions& options = {});

struct ArgReduceOptions {
  // If absent, the position is among all elements, in row-major order.
  std::optional<int64_t> axis{};
  bool keepdims = false;
};

// The i64 position of the first extreme, or of the first NaN. No elements is an error.
Value ArgMin(const Operand& x, const ArgReduceOptions& options = {});
Value ArgMax(const Operand& x, const ArgReduceOptions& options = {});

struct CumulativeOptions {
  // If absent, `x` is flattened first.
  std::optional<int64_t> axis{};
  // Begins with the total of no elements, which makes the axis one longer.
  bool include_initial = false;
};

// Running totals, with the dtypes of Sum.
Value CumulativeSum(const Operand& x, const CumulativeOptions& options = {});
Value CumulativeProd(const Operand& x, const CumulativeOptions& options = {});

}  // namespace stillgraph
