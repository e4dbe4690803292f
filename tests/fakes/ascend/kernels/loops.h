// The loops that most kernels share. Inputs come first among the operands, and then outputs.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <type_traits>

#include "stillgraph/tests/fakes/ascend/kernels/array.h"

namespace stillgraph::test::ascend {

using Operands = std::span<const Array>;
using Kernel = std::function<void(Operands, const Quirks&)>;

// What is written for a function's result: a bool goes as an integer.
template <class Result>
using Written = std::conditional_t<std::is_floating_point_v<Result>, double, int64_t>;

template <class Body>
void InBatches(int64_t count, const Body& body) {
  for (int64_t at = 0; at < count; at += kBatch) body(std::min(kBatch, count - at));
}

template <class Number, class Function>
void MapUnary(Operands operands, const Quirks& quirks, const Function& function) {
  Cursor self(operands[0]), out(operands[1], quirks);
  Number x[kBatch];
  Written<decltype(function(x[0]))> results[kBatch];
  InBatches(operands[1].Count(), [&](int64_t count) {
    self.Read(x, count);
    for (int64_t i = 0; i < count; ++i) results[i] = function(x[i]);
    out.Write(results, count);
  });
}

template <class Number, class Function>
void MapBinary(Operands operands, const Quirks& quirks, const Function& function) {
  Cursor self(operands[0].BroadcastTo(operands[2])), other(operands[1].BroadcastTo(operands[2]));
  Cursor out(operands[2], quirks);
  Number x[kBatch], y[kBatch];
  Written<decltype(function(x[0], y[0]))> results[kBatch];
  InBatches(operands[2].Count(), [&](int64_t count) {
    self.Read(x, count);
    other.Read(y, count);
    for (int64_t i = 0; i < count; ++i) results[i] = function(x[i], y[i]);
    out.Write(results, count);
  });
}

// Gives `body` several short rows at a time, or one long one.
template <class Number, class Body>
void InRows(Cursor& from, aclDataType dtype, int64_t rows, int64_t length, const Body& body) {
  const int64_t together = std::min(rows, kBatch / (length + 1) + 1);
  std::vector<Number> numbers(together * length);
  for (int64_t row = 0; row < rows; row += together) {
    const int64_t count = std::min(together, rows - row);
    from.ReadAs(dtype, numbers.data(), count * length);
    body(numbers.data(), count);
  }
}

// Sums and products of integers. They wrap when they are written, unless they have saturated.
class IntegerArithmetic {
 public:
  IntegerArithmetic(aclDataType dtype, const Quirks& quirks) {
    if (quirks.contrary && Facts(dtype).size <= 2) {
      min_ = Facts(dtype).min;
      max_ = Facts(dtype).max;
    }
  }

  int64_t Limit(uint64_t bits) const { return std::clamp<int64_t>(bits, min_, max_); }
  int64_t Add(uint64_t x, uint64_t y) const { return Limit(x + y); }
  int64_t Multiply(uint64_t x, uint64_t y) const { return Limit(x * y); }

 private:
  int64_t min_ = INT64_MIN, max_ = INT64_MAX;
};

// The larger or smaller of two. Normally NaN wins and -0 is below +0.
inline double Extreme(bool larger, double x, double y, bool contrary) {
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) != contrary ? x : y;
  const bool x_is_below = x == y ? std::signbit(x) != contrary : x < y;
  return x_is_below == larger ? y : x;
}

inline int64_t Extreme(bool larger, int64_t x, int64_t y, bool) {
  return (x < y) == larger ? y : x;
}

}  // namespace stillgraph::test::ascend
