// Reading and writing at indices, which may be of any integer dtype. One that is out of range is an
// error, which gives its value and its place. A negative position counts from the end. The ids of
// SegmentSum, Bincount and OneHot are not positions, and a negative one is out of range.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct GatherOptions {
  int64_t axis = 0;
  // With either of these the indices are ids, and none counts from the end. One that is negative or
  // too large then gives `fill`, or is an error.
  std::optional<double> fill{};
  bool refuse_negative = false;
};

// NumPy's take: the axes of `indices` replace `axis`. Gather(table[n,8], ids[b,k]) is [b,k,8].
Value Gather(const Operand& x, const Operand& indices, const GatherOptions& options = {});

// Weighted sums of the slices that Gather would give, over the last axis of `indices`, as in an
// embedding bag or a bilinear sample: table[n,8] with ids[b,k] and weights[b,k] gives [b,8]. The
// weights are floats, and broadcast. One of 0 leaves its slice out, even if that is not finite.
// Of the options it takes only the axis.
Value WeightedGather(const Operand& x, const Operand& indices, const Operand& weights,
                     const GatherOptions& options = {});

struct TakeAlongAxisOptions {
  int64_t axis = -1;
};

// One element for each index, as from ArgSort. The ranks are equal, and the other axes broadcast.
Value TakeAlongAxis(const Operand& x, const Operand& indices,
                    const TakeAlongAxisOptions& options = {});

enum class ScatterMode { kReplace, kAdd, kMin, kMax, kMultiply };

struct ScatterOptions {
  int64_t axis = 0;
  ScatterMode mode = ScatterMode::kReplace;
};

// A copy of `x`, updated where Gather(x, indices) would read; `updates` broadcast to the shape that
// it would give. Repeated indices apply in order.
Value Scatter(const Operand& x, const Operand& indices, const Operand& updates,
              const ScatterOptions& options = {});

// Adds up the slices of `data` that have the same id: data[n,8] and ids[n] give [count,8], with the
// dtypes of Sum. The ids may be in any order.
Value SegmentSum(const Operand& data, const Operand& ids, const Dim& count);

// How often each id from 0 to count - 1 occurs, as i64; or the sums of their weights, as f64.
Value Bincount(const Operand& ids, const Dim& count, const Operand& weights = std::nullopt);

struct OneHotOptions {
  int64_t axis = -1;  // Of the result.
  DType dtype = DType::kF32;
};

// A new axis of `count` zeros, with a one at each index.
Value OneHot(const Operand& indices, const Dim& count, const OneHotOptions& options = {});

struct NonZeroOptions {
  // A name for the count; by default one is made up.
  std::optional<std::string> symbol{};
};

// The positions of the elements that are not zero, in row-major order, as i64[rank, count]. The
// count is a new symbol, which each run binds.
Value NonZero(const Operand& x, const NonZeroOptions& options = {});

}  // namespace stillgraph
