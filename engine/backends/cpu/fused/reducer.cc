#include "stillgraph/engine/backends/cpu/fused/reducer.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal {
namespace {

using enum ReduceFn;

template <class T, class Combine>
void MergeTotals(const Accumulators& from, int64_t first, int64_t count, const Accumulators& to) {
  T* const totals = static_cast<T*>(to.low);
  std::transform(totals, totals + count, static_cast<const T*>(from.low) + first, totals,
                 Combine());
}

void MergeM2(const Moments& from, int64_t first, int64_t count, const Moments& to) {
  for (int64_t i = 0, j = first; i < count; ++i, ++j) {
    if (from.counts[j] == 0) continue;
    if (to.counts[i] == 0) to.origins[i] = from.origins[j];
    const double shift = from.origins[j] - to.origins[i];
    const double sum = from.sums[j] + shift * from.counts[j];
    to.squares[i] += from.squares[j] + shift * (from.sums[j] + sum);
    to.sums[i] += sum;
    to.counts[i] += from.counts[j];
  }
}

// Of two that tie, the earlier position wins.
template <class T>
void MergePosition(bool (*beats)(T, T), T other, int64_t other_at, T best, int64_t& at) {
  if (beats(other, best) || (!beats(best, other) && other_at < at)) at = other_at;
}

template <class T>
void MergeExtremes(const Accumulators& from, int64_t first, int64_t count, const Accumulators& to) {
  for (int64_t i = 0, j = first; i < count; ++i, ++j) {
    const T other_low = static_cast<const T*>(from.low)[j];
    const T other_high = static_cast<const T*>(from.high)[j];
    T& low = static_cast<T*>(to.low)[i];
    T& high = static_cast<T*>(to.high)[i];
    if (to.low_at) MergePosition(BeatsMinimum<T>, other_low, from.low_at[j], low, to.low_at[i]);
    if (to.high_at)
      MergePosition(BeatsMaximum<T>, other_high, from.high_at[j], high, to.high_at[i]);
    low = Smaller(low, other_low);
    high = Larger(high, other_high);
  }
}

ReduceKernels KernelsFor(ReduceFn kind, DType dtype) {
  if (kind == kSum) return FindSumKernels(dtype);
  if (kind == kProduct) return FindProductKernels(dtype);
  return kind == kM2 ? FindM2Kernels() : FindExtremeKernels(dtype);
}

}  // namespace

Reducer::Reducer(const RegionCode::Terms& terms, DType dtype, ReduceFn kind)
    : value_(terms.value),
      dtype_(terms.squares_bytes ? DType::kU8 : dtype),
      kind_(kind),
      kernels_(terms.squares_bytes ? FindByteSquareSumKernels() : KernelsFor(kind, dtype)) {}

std::vector<Reducer> Reducer::ForRegion(const RegionCode& code, AxisSet axes) {
  const Region& region = *code.region;
  std::vector<Reducer> reducers;
  absl::flat_hash_map<std::pair<int, ReduceFn>, size_t> index_of;
  for (size_t i = 0; i < region.reductions.size(); ++i) {
    const Region::Reduction& reduction = region.reductions[i];
    if (reduction.axes != axes) continue;
    const ReduceFn kind = reduction.fn >= kMin && reduction.fn <= kArgMax ? kMin : reduction.fn;
    const auto [entry, added] = index_of.try_emplace({reduction.value, kind}, reducers.size());
    if (added) reducers.push_back({code.terms[i], region.body[reduction.value].dtype, kind});
    Reducer& reducer = reducers[entry->second];
    reducer.results_.push_back(&reduction);
    reducer.wants_low_at_ |= reduction.fn == kArgMin;
    reducer.wants_high_at_ |= reduction.fn == kArgMax;
  }
  return reducers;
}

void Reducer::Bind(int64_t kept, int64_t reduced, bool ends_reduced) {
  // Fewer rows than this would not repay merging the repeats.
  constexpr int64_t kMinRows = 4;
  const int64_t period = std::lcm(kept, kernels_.block);
  ends_reduced_ = ends_reduced;
  repeats_ = !ends_reduced && !wants_low_at_ && !wants_high_at_ && period <= kMaxAccumulators &&
             kMinRows * period <= kept * reduced;
  accumulators_ = repeats_ ? period : kept;
  array_bytes_ = RoundUp(accumulators_ * 8, kCacheLine);
}

int64_t Reducer::MaxStateBytes(int64_t kept) const {
  const int64_t accumulators =
      kept == 1 ? 1 : std::min(kMaxAccumulators, CappedProduct(kept, kernels_.block));
  return RoundUp(accumulators * 8, kCacheLine) * arrays();
}

Accumulators Reducer::In(std::byte* state) const {
  if (arrays() == 1) return {state};
  const auto positions = [&](bool wanted, int array) {
    return wanted || kind_ == kM2 ? reinterpret_cast<int64_t*>(state + array * array_bytes_)
                                  : nullptr;
  };
  return {state, state + array_bytes_, positions(wants_low_at_, 2), positions(wants_high_at_, 3)};
}

void Reducer::Reset(std::byte* state) const {
  const Accumulators to = In(state);
  if (kind_ == kSum || kind_ == kM2) {
    std::memset(state, 0, state_bytes());
    return;
  }
  VisitDType(dtype_, [&]<class T>() {
    std::fill_n(static_cast<T*>(to.low), accumulators_,
                kind_ == kProduct ? Convert<T>(1) : Highest<T>());
    if (kind_ != kProduct) std::fill_n(static_cast<T*>(to.high), accumulators_, Lowest<T>());
  });
  // If no element beats these extremes, then all equal them, and the first wins.
  if (to.low_at) std::fill_n(to.low_at, accumulators_, 0);
  if (to.high_at) std::fill_n(to.high_at, accumulators_, 0);
}

void Reducer::Add(const std::byte* elements, int64_t kept, int64_t reduced, int64_t first,
                  std::byte* state) const {
  const Accumulators to = In(state);
  if (ends_reduced_) {
    kernels_.each_row(elements, kept, reduced, first, to);
  } else if (!repeats_) {
    kernels_.each_column(elements, reduced, kept, first, to);
  } else {
    const int64_t count = kept * reduced, rest = count % accumulators_;
    kernels_.each_column(elements, count / accumulators_, accumulators_, 0, to);
    if (rest > 0)
      kernels_.each_column(elements + (count - rest) * ByteSize(dtype_), 1, rest, 0, to);
  }
}

void Reducer::Settle(int64_t kept, std::byte* state) const {
  if (!repeats_) return;
  const Accumulators all = In(state);
  for (int64_t repeats = accumulators_ / kept; repeats > 1; repeats -= repeats / 2) {
    Merge(all, (repeats - repeats / 2) * kept, repeats / 2 * kept, all);
  }
}

void Reducer::Merge(int64_t kept, std::byte* other, std::byte* state) const {
  Merge(In(other), 0, kept, In(state));
}

void Reducer::Merge(const Accumulators& from, int64_t first, int64_t count,
                    const Accumulators& to) const {
  if (kind_ == kM2) return MergeM2(Moments(from), first, count, Moments(to));
  VisitDType(dtype_, [&]<class T>() {
    if (kind_ == kSum) return MergeTotals<Total<T>, std::plus<>>(from, first, count, to);
    if (kind_ == kProduct) return MergeTotals<Total<T>, std::multiplies<>>(from, first, count, to);
    if constexpr (!Half<T>) MergeExtremes<T>(from, first, count, to);
  });
}

void Reducer::Write(int64_t first_kept, int64_t kept, std::byte* state, const RunState& run) const {
  const Accumulators from = In(state);
  for (int64_t i = 0; kind_ == kM2 && i < kept; ++i) {
    const Moments moments(from);
    if (moments.counts[i] == 0) continue;
    const double spread =
        moments.squares[i] - moments.sums[i] * moments.sums[i] / moments.counts[i];
    moments.squares[i] = spread < 0 ? 0 : spread;
  }
  for (const Region::Reduction* result : results_) {
    const ReduceFn fn = result->fn;
    const void* array = fn == kMax      ? from.high
                        : fn == kArgMin ? from.low_at
                        : fn == kArgMax ? from.high_at
                                        : from.low;
    const int64_t width = ByteSize(result->target.dtype);
    std::memcpy(run.buffers[result->target.buffer] + first_kept * width, array, kept * width);
  }
}

void Reducer::WriteEmpty(int64_t kept, const RunState& run) const {
  alignas(kCacheLine) std::byte state[4 * kCacheLine];
  Reset(state);
  for (int64_t i = 0; i < kept; ++i) Write(i, 1, state, run);
}

}  // namespace stillgraph::internal
