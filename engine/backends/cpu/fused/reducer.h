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

// Memory for the accumulators of several reducers: evenly spaced arrays, of which each owns a few.
struct AccumulatorArrays {
  std::byte* first;
  int64_t spacing;
};

// What is accumulated in one go: for `kept` results, the reduced positions from `begin` to `end`.
// For floats that is a chunk, as sum_order.h defines it.
struct Part {
  int64_t kept;
  int64_t begin, end;
  bool in_one_tile;
  bool has_gaps = false;  // Whether there are any between the rows of its tiles.
};

// A tile of a part, as a matrix of kept by reduced positions or its transpose.
struct TileTerms {
  const std::byte* elements;
  int64_t first, reduced;  // The first of its reduced positions, and their number.
  int64_t stride;          // In a transpose, the elements from one row to the next.
};

// While a part is being added, each result may have several accumulators, its lanes. Float sums
// have them for their order. Others have them if the results are too few to fill the vectors.
class Reducer {
 public:
  // Makes the reducers for the region's reductions over `axes`: one for each register and kind.
  static std::vector<Reducer> ForRegion(const RegionCode& code, AxisSet axes);

  int value() const { return value_; }
  int arrays() const { return kind_ == ReduceFn::kSum || kind_ == ReduceFn::kProduct ? 1 : 4; }
  // Whether the result depends on the order of the work.
  bool rounds() const { return kind_ != ReduceFn::kMin && IsFloat(dtype_); }
  // The kernels are fastest on tiles that have a multiple of this many elements.
  int64_t block() const { return kernels_.block; }
  // Rows shorter than this are faster as columns. `is_all_terms`: whether a result has only one
  // row.
  int64_t short_row(bool is_all_terms) const;
  // The most kept positions that a tile may have, if each result has `terms` terms.
  int64_t MaxKept(int64_t terms) const;
  // An upper bound on Bind's result, for any tiling of a region with at most `kept` results.
  int64_t MaxAccumulators(int64_t kept) const;

  // Prepares for tiles of at most `kept` by `reduced` positions, out of `terms` for each result.
  // Returns how many accumulators each array must hold.
  int64_t Bind(int64_t kept, int64_t reduced, int64_t terms, bool ends_reduced);

  void Reset(const Part& part, AccumulatorArrays arrays) const;
  // The tiles of a part must come in order.
  void Add(const Part& part, const TileTerms& tile, AccumulatorArrays arrays) const;
  // Folds the lanes after the last tile. The methods below then see one accumulator for each
  // result.
  void Settle(const Part& part, AccumulatorArrays arrays) const;

  void Copy(int64_t kept, AccumulatorArrays from, AccumulatorArrays to) const;
  // `from` is the later part.
  void Merge(int64_t kept, AccumulatorArrays from, AccumulatorArrays to) const;
  void Write(int64_t first_kept, int64_t kept, AccumulatorArrays arrays, const RunState& run) const;
  // Writes `kept` results of reducing nothing.
  void WriteEmpty(int64_t kept, const RunState& run) const;

 private:
  Reducer(const RegionCode::Terms& terms, DType dtype, ReduceFn kind, int first_array);
  bool has_sum_lanes() const { return rounds() && kind_ != ReduceFn::kProduct; }
  bool TakesWholeColumns(const Part& part) const;
  int64_t LanesOf(const Part& part) const;
  // The reducer's own arrays, from the accumulator `first` on.
  Accumulators In(AccumulatorArrays arrays, int64_t first = 0) const;
  void Clear(int64_t count, const Accumulators& to) const;
  void SetOrigins(const Part& part, const TileTerms& tile, const Moments& to) const;
  void AddColumns(const Part& part, const TileTerms& tile, AccumulatorArrays arrays,
                  int64_t first) const;
  void FoldRows(int64_t kept, const Accumulators& all) const;
  void FoldColumns(int64_t kept, int64_t lanes, AccumulatorArrays arrays) const;
  void MergeExtremes(const Accumulators& from, int64_t count, const Accumulators& to) const;

  int value_;
  DType dtype_;
  ReduceFn kind_;  // kMin stands for all the extremes.
  int first_array_;
  int term_width_, accumulator_width_;
  bool wants_low_ = false, wants_high_ = false, wants_low_at_ = false, wants_high_at_ = false;
  ReduceKernels kernels_;
  ReduceKernels sums_;  // For adding accumulators together.
  std::vector<const Region::Reduction*> results_;

  bool ends_reduced_ = false;
  int64_t lanes_ = 1;  // The most that a part has.
};

}  // namespace stillgraph::internal
