#include "stillgraph/engine/backends/cpu/fused/reducer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/backends/cpu/kernels/sum_order.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal {
namespace {

using enum ReduceFn;

// The most accumulators in an array, so that they stay in L1. A float sum needs all its lanes, and
// so may have up to kMaxKeptInLanes * kSumLanes.
constexpr int64_t kMaxAccumulators = 1024;
constexpr int64_t kMaxKeptInLanes = 512;

// Of two that tie, the earlier position wins.
template <class T>
void MergePosition(bool (*beats)(T, T), T other, int64_t other_at, T best, int64_t& at) {
  if (beats(other, best) || (!beats(best, other) && other_at < at)) at = other_at;
}

template <class T>
void MergePositions(const Accumulators& from, int64_t count, const Accumulators& to) {
  const auto at = [](const void* array, int64_t i) { return static_cast<const T*>(array)[i]; };
  for (int64_t i = 0; to.low_at != nullptr && i < count; ++i)
    MergePosition(BeatsMinimum<T>, at(from.low, i), from.low_at[i], at(to.low, i), to.low_at[i]);
  for (int64_t i = 0; to.high_at != nullptr && i < count; ++i)
    MergePosition(BeatsMaximum<T>, at(from.high, i), from.high_at[i], at(to.high, i),
                  to.high_at[i]);
}

ReduceKernels KernelsFor(ReduceFn kind, DType dtype) {
  if (kind == kSum) return FindSumKernels(dtype);
  if (kind == kProduct) return FindProductKernels(dtype);
  return kind == kM2 ? FindM2Kernels() : FindExtremeKernels(dtype);
}

}  // namespace

Reducer::Reducer(const RegionCode::Terms& terms, DType dtype, ReduceFn kind, int first_array)
    : value_(terms.value),
      dtype_(!terms.squares   ? dtype
             : IsFloat(dtype) ? DType::kF32
                              : DType::kU8),
      kind_(kind),
      first_array_(first_array),
      term_width_(ByteSize(dtype_)),
      accumulator_width_(kind == kMin ? term_width_ : 8),
      kernels_(terms.squares ? FindSquareSumKernels(dtype_) : KernelsFor(kind, dtype)),
      sums_(FindSumKernels(TotalDType(dtype))) {}

std::vector<Reducer> Reducer::ForRegion(const RegionCode& code, AxisSet axes) {
  const Region& region = *code.region;
  std::vector<Reducer> reducers;
  absl::flat_hash_map<std::pair<int, ReduceFn>, size_t> index_of;
  int arrays = 0;
  for (size_t i = 0; i < region.reductions.size(); ++i) {
    const Region::Reduction& reduction = region.reductions[i];
    if (reduction.axes != axes) continue;
    const ReduceFn fn = reduction.fn, kind = fn >= kMin && fn <= kArgMax ? kMin : fn;
    const auto [entry, added] = index_of.try_emplace({reduction.value, kind}, reducers.size());
    if (added) {
      reducers.push_back({code.terms[i], region.body[reduction.value].dtype, kind, arrays});
      arrays += reducers.back().arrays();
    }
    Reducer& reducer = reducers[entry->second];
    reducer.results_.push_back(&reduction);
    reducer.wants_low_ |= fn == kMin || fn == kArgMin;
    reducer.wants_high_ |= fn == kMax || fn == kArgMax;
    reducer.wants_low_at_ |= fn == kArgMin;
    reducer.wants_high_at_ |= fn == kArgMax;
  }
  return reducers;
}

int64_t Reducer::short_row(bool is_all_terms) const {
  // When several rows make one sum, a row seldom begins at lane 0, and so takes up to three
  // kernels.
  if (has_sum_lanes() && !is_all_terms) return 128;
  // A row of extremes ends in several reductions across a vector, and a search for each position.
  if (kind_ == kMin) {
    const int64_t ends = (wants_low_ && wants_high_ ? 3 : 1) + wants_low_at_ + wants_high_at_;
    return std::max<int64_t>(kMaxVectorBytes / term_width_, 16 * ends);
  }
  return !has_sum_lanes() ? 32 : kind_ == kM2 ? 12 : kMaxBundle + 1;
}

int64_t Reducer::MaxKept(int64_t terms) const {
  if (!has_sum_lanes()) return kMaxAccumulators;
  const int64_t few_terms = std::min(kMaxAccumulators, 2 * kMaxAccumulators / terms);
  if (kernels_.each_whole_column != nullptr) return std::max(kMaxKeptInLanes, few_terms);
  return terms > kSumLanes ? kMaxKeptInLanes : few_terms;
}

int64_t Reducer::MaxAccumulators(int64_t kept) const {
  if (has_sum_lanes()) return std::min(kept, kMaxKeptInLanes) * kSumLanes;
  return kept == 1 ? 1 : std::min(kMaxAccumulators, CappedProduct(kept, kernels_.block));
}

int64_t Reducer::Bind(int64_t kept, int64_t reduced, int64_t terms, bool ends_reduced) {
  ends_reduced_ = ends_reduced;
  lanes_ = 1;
  if (has_sum_lanes()) {
    lanes_ = !ends_reduced ? std::min(kSumLanes, terms) : reduced < terms ? kSumLanes : 1;
  } else if (!ends_reduced) {
    // The lanes make a row that is a whole number of both pixels and vectors long. Fewer rows than
    // this would not repay folding them.
    constexpr int64_t kMinRows = 4;
    for (const int64_t unit :
         {std::gcd(kernels_.block, kMaxVectorBytes / term_width_), kernels_.block}) {
      const int64_t period = std::lcm(kept, unit);
      if (period <= kMaxAccumulators && kMinRows * period <= kept * reduced) lanes_ = period / kept;
    }
  }
  return kept * lanes_;
}

bool Reducer::TakesWholeColumns(const Part& part) const {
  // With few terms in each lane, clearing and folding lanes in memory costs as much as adding. With
  // more it matters more to read memory in order, and sooner if there are gaps between the rows.
  constexpr int64_t kMinKept = 32, kMaxTerms = 4 * kSumLanes;
  const int64_t terms = part.end - part.begin;
  return kernels_.each_whole_column != nullptr && !ends_reduced_ && part.in_one_tile &&
         (!part.has_gaps || terms <= kSumLanes) && part.kept >= kMinKept && terms <= kMaxTerms;
}

int64_t Reducer::LanesOf(const Part& part) const {
  return (ends_reduced_ && part.in_one_tile) || TakesWholeColumns(part) ? 1 : lanes_;
}

Accumulators Reducer::In(AccumulatorArrays arrays, int64_t first) const {
  const auto array = [&](int i) { return arrays.first + (first_array_ + i) * arrays.spacing; };
  const auto values = [&](int i) { return array(i) + first * accumulator_width_; };
  if (this->arrays() == 1) return {values(0)};
  const auto positions = [&](bool wanted, int i) {
    return wanted || kind_ == kM2 ? reinterpret_cast<int64_t*>(array(i)) + first : nullptr;
  };
  return {values(0), values(1), positions(wants_low_at_, 2), positions(wants_high_at_, 3)};
}

void Reducer::Reset(const Part& part, AccumulatorArrays arrays) const {
  Clear(part.kept * LanesOf(part), In(arrays));
}

void Reducer::Clear(int64_t count, const Accumulators& to) const {
  if (kind_ == kSum || kind_ == kM2) {
    std::memset(to.low, 0, count * 8);
    if (kind_ == kM2) std::memset(to.high, 0, count * 8);
    return;
  }
  VisitDType(dtype_, [&]<class T>() {
    std::fill_n(static_cast<T*>(to.low), count, kind_ == kProduct ? Convert<T>(1) : Highest<T>());
    if (kind_ != kProduct) std::fill_n(static_cast<T*>(to.high), count, Lowest<T>());
  });
  // If no element beats these extremes, then all equal them, and the first wins.
  if (to.low_at) std::fill_n(to.low_at, count, 0);
  if (to.high_at) std::fill_n(to.high_at, count, 0);
}

void Reducer::SetOrigins(const Part& part, const TileTerms& tile, const Moments& to) const {
  const auto* const terms = reinterpret_cast<const float*>(tile.elements);
  if (ends_reduced_) {
    for (int64_t k = 0; k < part.kept; ++k)
      std::fill_n(to.origins + k * lanes_, lanes_, terms[k * tile.reduced]);
  } else {
    for (int64_t lane = 0; lane < lanes_; ++lane)
      std::copy_n(terms, part.kept, to.origins + lane * part.kept);
  }
}

// If the last axis is reduced, the accumulators are [kept][lanes], and otherwise [lanes][kept].
void Reducer::Add(const Part& part, const TileTerms& tile, AccumulatorArrays arrays) const {
  if (ends_reduced_ && LanesOf(part) == 1) {
    return kernels_.each_row({tile.elements, part.kept, tile.reduced, tile.reduced, tile.first, 1,
                              wants_low_, wants_high_},
                             In(arrays));
  }
  if (TakesWholeColumns(part))
    return kernels_.each_whole_column({tile.elements, tile.reduced, part.kept, tile.stride},
                                      In(arrays));
  if (kind_ == kM2 && tile.first == part.begin) SetOrigins(part, tile, Moments(In(arrays)));
  if (!ends_reduced_) return AddColumns(part, tile, arrays, 0);
  for (int64_t k = 0; k < part.kept; ++k) {
    AddColumns({1, part.begin, part.end},
               {tile.elements + k * tile.reduced * term_width_, tile.first, tile.reduced, 1},
               arrays, k * lanes_);
  }
}

// Adds a tile to the accumulators from index `first` on. The positions of extremes are recorded as
// if for lane 0, and FoldColumns adds the lane's number.
void Reducer::AddColumns(const Part& part, const TileTerms& tile, AccumulatorArrays arrays,
                         int64_t first) const {
  // Adds `rows` rows that are a round of lanes apart, each with `across` neighbouring lanes.
  const auto add = [&](int64_t row, int64_t lane, int64_t rows, int64_t across) {
    if (rows == 0 || across == 0) return;
    kernels_.each_column(
        {tile.elements + row * tile.stride * term_width_, rows, across * part.kept,
         lanes_ * tile.stride, tile.first + row - lane, lanes_, wants_low_, wants_high_},
        In(arrays, first + lane * part.kept));
  };
  if (lanes_ == 1) return add(0, 0, tile.reduced, 1);
  const int64_t phase = (tile.first - part.begin) % lanes_;
  if (tile.stride != part.kept) {
    for (int64_t row = 0; row < std::min(lanes_, tile.reduced); ++row)
      add(row, (phase + row) % lanes_, DivideUp(tile.reduced - row, lanes_), 1);
    return;
  }
  const int64_t head = phase == 0 ? 0 : std::min(lanes_ - phase, tile.reduced);
  const int64_t rounds = (tile.reduced - head) / lanes_, done = head + rounds * lanes_;
  add(0, phase, 1, head);
  add(head, 0, rounds, lanes_);
  add(done, 0, 1, tile.reduced - done);
}

void Reducer::Settle(const Part& part, AccumulatorArrays arrays) const {
  if (LanesOf(part) > 1)
    ends_reduced_ ? FoldRows(part.kept, In(arrays)) : FoldColumns(part.kept, lanes_, arrays);
  if (kind_ == kM2) std::fill_n(Moments(In(arrays)).counts, part.kept, part.end - part.begin);
}

void Reducer::FoldRows(int64_t kept, const Accumulators& all) const {
  for (void* const lanes : {all.low, all.high}) {
    if (lanes == nullptr) continue;
    double totals[kMaxAccumulators];
    std::fill_n(totals, kept, 0);
    sums_.each_row({lanes, kept, kSumLanes}, {totals});
    std::copy_n(totals, kept, static_cast<double*>(lanes));
  }
  if (kind_ != kM2) return;
  double* const origins = Moments(all).origins;
  for (int64_t k = 1; k < kept; ++k) origins[k] = origins[k * kSumLanes];
}

void Reducer::FoldColumns(int64_t kept, int64_t lanes, AccumulatorArrays arrays) const {
  const Accumulators all = In(arrays);
  for (int64_t* const positions : {all.low_at, all.high_at}) {
    if (kind_ != kMin || positions == nullptr) continue;
    for (int64_t lane = 1; lane < lanes; ++lane) {
      for (int64_t k = 0; k < kept; ++k) positions[lane * kept + k] += lane;
    }
  }
  while (lanes > 1) {
    const auto half = static_cast<int64_t>(std::bit_floor<uint64_t>(lanes - 1));
    const Accumulators upper = In(arrays, half * kept);
    const int64_t count = (std::exchange(lanes, half) - half) * kept;
    if (kind_ == kMin) {
      MergeExtremes(upper, count, all);
      continue;
    }
    sums_.each_column({upper.low, 1, count}, {all.low});
    if (kind_ == kM2) sums_.each_column({upper.high, 1, count}, {all.high});
  }
}

void Reducer::MergeExtremes(const Accumulators& from, int64_t count, const Accumulators& to) const {
  VisitDType(dtype_, [&]<class T>() {
    if constexpr (!Half<T>) MergePositions<T>(from, count, to);
  });
  if (wants_low_)
    kernels_.each_column({.matrix = from.low, .rows = 1, .columns = count, .high = false},
                         {to.low});
  if (wants_high_)
    kernels_.each_column({.matrix = from.high, .rows = 1, .columns = count, .low = false},
                         {.high = to.high});
}

void Reducer::Copy(int64_t kept, AccumulatorArrays from, AccumulatorArrays to) const {
  for (int i = first_array_; i < first_array_ + arrays(); ++i)
    std::memcpy(to.first + i * to.spacing, from.first + i * from.spacing, kept * 8);
}

void Reducer::Merge(int64_t kept, AccumulatorArrays from, AccumulatorArrays to) const {
  const Accumulators later = In(from), totals = In(to);
  if (kind_ == kMin) return MergeExtremes(later, kept, totals);
  if (kind_ != kM2)
    return (kind_ == kSum ? sums_ : kernels_).each_column({later.low, 1, kept}, totals);
  for (int64_t i = 0; i < kept; ++i) Moments(totals).Merge(i, Moments(later));
}

void Reducer::Write(int64_t first_kept, int64_t kept, AccumulatorArrays arrays,
                    const RunState& run) const {
  const Accumulators from = In(arrays);
  if (kind_ == kM2) {
    const Moments moments(from);
    for (int64_t i = 0; i < kept; ++i) moments.squares[i] = moments.M2(i);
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
  uint64_t low = 0, high = 0;
  Clear(1, {&low, &high});
  for (const Region::Reduction* result : results_) {
    const int64_t width = ByteSize(result->target.dtype);
    const uint64_t zero = 0;
    const uint64_t& value = result->fn == kMax                               ? high
                            : result->fn == kArgMin || result->fn == kArgMax ? zero
                                                                             : low;
    for (int64_t i = 0; i < kept; ++i)
      std::memcpy(run.buffers[result->target.buffer] + i * width, &value, width);
  }
}

}  // namespace stillgraph::internal
