#include "stillgraph/engine/backends/cpu/reducer.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/element.h"
#include "stillgraph/engine/core/memory.h"

namespace stillgraph::internal {
namespace {

template <class T>
void MergeSums(const Accumulators& from, int64_t first, int64_t count, const Accumulators& to) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(to.low)[i] += static_cast<const T*>(from.low)[first + i];
  }
}

template <class T>
void MergeExtremes(const Accumulators& from, int64_t first, int64_t count, const Accumulators& to) {
  for (int64_t i = 0, j = first; i < count; ++i, ++j) {
    const T other_low = static_cast<const T*>(from.low)[j];
    const T other_high = static_cast<const T*>(from.high)[j];
    T& low = static_cast<T*>(to.low)[i];
    T& high = static_cast<T*>(to.high)[i];
    if (to.low_at && BeatsMinimum(other_low, low)) to.low_at[i] = from.low_at[j];
    if (to.high_at && BeatsMaximum(other_high, high)) to.high_at[i] = from.high_at[j];
    low = Smaller(low, other_low);
    high = Larger(high, other_high);
  }
}

}  // namespace

Reducer::Reducer(int value, DType dtype, bool is_sum)
    : value_(value),
      dtype_(dtype),
      is_sum_(is_sum),
      kernels_(is_sum ? FindSumKernels(dtype) : FindExtremeKernels(dtype)) {}

std::vector<Reducer> Reducer::ForRegion(const Region& region) {
  std::vector<Reducer> reducers;
  absl::flat_hash_map<std::pair<int, bool>, size_t> index_of;
  for (const Region::Reduction& reduction : region.reductions) {
    const bool is_sum = reduction.fn == ReduceFn::kSum;
    const auto [entry, added] = index_of.try_emplace({reduction.value, is_sum}, reducers.size());
    if (added) reducers.push_back({reduction.value, region.body[reduction.value].dtype, is_sum});
    Reducer& reducer = reducers[entry->second];
    reducer.results_.push_back(reduction);
    reducer.wants_low_at_ |= reduction.fn == ReduceFn::kArgMin;
    reducer.wants_high_at_ |= reduction.fn == ReduceFn::kArgMax;
  }
  return reducers;
}

void Reducer::Bind(int64_t kept, int64_t reduced, bool ends_reduced) {
  // Fewer rows than this would not repay merging the repeats.
  constexpr int64_t kLeastRows = 4;
  const int64_t period = std::lcm(kept, kernels_.block);
  ends_reduced_ = ends_reduced;
  repeats_ =
      !ends_reduced && !wants_low_at_ && !wants_high_at_ && kLeastRows * period <= kept * reduced;
  accumulators_ = repeats_ ? period : kept;
  array_bytes_ = RoundUp(accumulators_ * 8, kCacheLine);
}

Accumulators Reducer::In(std::byte* state) const {
  if (is_sum_) return {state};
  const auto positions = [&](bool wanted, int array) {
    return wanted ? reinterpret_cast<int64_t*>(state + array * array_bytes_) : nullptr;
  };
  return {state, state + array_bytes_, positions(wants_low_at_, 2), positions(wants_high_at_, 3)};
}

void Reducer::Reset(std::byte* state) const {
  const Accumulators to = In(state);
  if (is_sum_) {
    std::memset(to.low, 0, array_bytes_);
    return;
  }
  VisitDType(dtype_, [&]<class T>() {
    std::fill_n(static_cast<T*>(to.low), accumulators_, Highest<T>());
    std::fill_n(static_cast<T*>(to.high), accumulators_, Lowest<T>());
  });
  // If no element beats these extremes, then all equal them, and the first wins.
  if (to.low_at) std::fill_n(to.low_at, accumulators_, 0);
  if (to.high_at) std::fill_n(to.high_at, accumulators_, 0);
}

void Reducer::Add(const Tile& tile, const std::byte* elements, std::byte* state) const {
  const Accumulators to = In(state);
  if (ends_reduced_) {
    kernels_.each_row(elements, tile.kept, tile.reduced, tile.first_reduced, to);
  } else if (!repeats_) {
    kernels_.each_column(elements, tile.reduced, tile.kept, tile.first_reduced, to);
  } else {
    const int64_t rest = tile.elements % accumulators_;
    kernels_.each_column(elements, tile.elements / accumulators_, accumulators_, 0, to);
    kernels_.each_column(elements + (tile.elements - rest) * ByteSize(dtype_), 1, rest, 0, to);
  }
}

void Reducer::Settle(int64_t kept, std::byte* state) const {
  if (!repeats_) return;
  const Accumulators all = In(state);
  for (int64_t repeats = accumulators_ / kept; repeats > 1; repeats -= repeats / 2) {
    Merge(all, (repeats - repeats / 2) * kept, repeats / 2 * kept, all);
  }
}

void Reducer::Merge(int64_t kept, std::byte* later, std::byte* state) const {
  Merge(In(later), 0, kept, In(state));
}

void Reducer::Merge(const Accumulators& from, int64_t first, int64_t count,
                    const Accumulators& to) const {
  if (is_sum_) {
    return (IsFloat(dtype_) ? MergeSums<double> : MergeSums<uint64_t>)(from, first, count, to);
  }
  VisitDType(dtype_, [&]<class T>() {
    if constexpr (!Half<T>) MergeExtremes<T>(from, first, count, to);
  });
}

void Reducer::Write(int64_t first_kept, int64_t kept, std::byte* state, const RunState& run) const {
  const Accumulators from = In(state);
  const void* arrays[] = {from.low, from.low, from.high, from.low_at,
                          from.high_at};  // By ReduceFn.
  for (const Region::Reduction& result : results_) {
    const bool keeps_dtype = result.fn == ReduceFn::kMin || result.fn == ReduceFn::kMax;
    const int64_t width = keeps_dtype ? ByteSize(dtype_) : 8;
    std::memcpy(run.buffers[result.buffer] + first_kept * width,
                arrays[static_cast<int>(result.fn)], kept * width);
  }
}

}  // namespace stillgraph::internal
