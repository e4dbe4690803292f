// The running results of a region's reductions of one register: its sums, products or spreads, or
// any of its extremes and their positions, which share one pass.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/region_code.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

// The accumulators live in a block of state_bytes() that the caller provides.
class Reducer {
 public:
  // No reducer has more, nor a tile more kept positions than half as many.
  static constexpr int64_t kMostAccumulators = 1024;

  // For those of a region's reductions that are over `axes`: one for each register and kind.
  static std::vector<Reducer> ForRegion(const RegionCode& code, AxisSet axes);

  // For tiles of at most this size.
  void Bind(int64_t kept, int64_t reduced, bool ends_reduced);

  int value() const { return value_; }
  int64_t state_bytes() const { return array_bytes_ * arrays(); }
  // For any tiles of a region with at most so many kept positions.
  int64_t MostStateBytes(int64_t kept) const;
  // Whether the result depends on the order of the work.
  bool rounds() const { return kind_ != ReduceFn::kMin && IsFloat(dtype_); }
  // Tiles of a multiple of so many elements are the fastest.
  int64_t block() const { return kernels_.block; }

  void Reset(std::byte* state) const;
  // A dense matrix of kept by reduced positions, or the reverse. The reduced ones begin at `first`.
  void Add(const std::byte* elements, int64_t kept, int64_t reduced, int64_t first,
           std::byte* state) const;
  // Must follow the last Add.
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
