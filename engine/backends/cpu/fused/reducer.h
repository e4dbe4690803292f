// Accumulates a region's reductions of one register: its sum, product or M2, or else any of its
// minimum, maximum, argmin and argmax, which share one pass over the data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/fused/region_code.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

// The accumulators live in a block of state_bytes() that the caller provides.
class Reducer {
 public:
  // The most accumulators that a reducer has. A tile has at most half as many kept positions.
  static constexpr int64_t kMaxAccumulators = 1024;

  // Makes the reducers for the region's reductions over `axes`: one for each register and kind.
  static std::vector<Reducer> ForRegion(const RegionCode& code, AxisSet axes);

  // Prepares for tiles of at most `kept` by `reduced` positions.
  void Bind(int64_t kept, int64_t reduced, bool ends_reduced);

  int value() const { return value_; }
  int64_t state_bytes() const { return array_bytes_ * arrays(); }
  // An upper bound on state_bytes() for any tiling of a region with at most `kept` kept positions.
  int64_t MaxStateBytes(int64_t kept) const;
  // Whether the result depends on the order of the work.
  bool rounds() const { return kind_ != ReduceFn::kMin && IsFloat(dtype_); }
  // The kernels are fastest on tiles that have a multiple of this many elements.
  int64_t block() const { return kernels_.block; }

  void Reset(std::byte* state) const;
  // Accumulates a tile, which is a contiguous matrix of kept by reduced positions or its transpose.
  // The reduced positions begin at `first`.
  void Add(const std::byte* elements, int64_t kept, int64_t reduced, int64_t first,
           std::byte* state) const;
  // Merges repeated accumulators into one for each kept position. It must follow the last Add.
  void Settle(int64_t kept, std::byte* state) const;
  void Merge(int64_t kept, std::byte* other, std::byte* state) const;
  void Write(int64_t first_kept, int64_t kept, std::byte* state, const RunState& run) const;
  // Writes `kept` results of reducing nothing. It must be bound to one kept position.
  void WriteEmpty(int64_t kept, const RunState& run) const;

 private:
  Reducer(const RegionCode::Terms& terms, DType dtype, ReduceFn kind);
  int arrays() const { return kind_ == ReduceFn::kSum || kind_ == ReduceFn::kProduct ? 1 : 4; }
  Accumulators In(std::byte* state) const;
  void Merge(const Accumulators& from, int64_t first, int64_t count, const Accumulators& to) const;

  int value_;
  DType dtype_;
  ReduceFn kind_;  // kMin stands for all the extremes.
  bool wants_low_at_ = false, wants_high_at_ = false;
  ReduceKernels kernels_;
  std::vector<const Region::Reduction*> results_;

  bool ends_reduced_ = false;
  // Interleaved channels are too few to fill a vector. They then get several accumulators each,
  // in a row that is a whole number of both pixels and vectors long.
  bool repeats_ = false;
  int64_t accumulators_ = 0;
  int64_t array_bytes_ = 0;
};

}  // namespace stillgraph::internal
