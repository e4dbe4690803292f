// Minimum and maximum together, with their positions, in one pass.
#include <algorithm>
#include <bit>
#include <utility>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/extremes.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

// The last vector may overlap the one before, which does no harm to a minimum or maximum. So a row
// of at least one vector needs no remainder loop.
template <Integer T>
HWY_INLINE std::pair<T, T> ExtremesOf(const T* row, int64_t count) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  auto low = hn::LoadU(d, row + count - lanes);
  auto high = low;
  for (int64_t i = 0; i + lanes < count; i += lanes) {
    low = hn::Min(low, hn::LoadU(d, row + i));
    high = hn::Max(high, hn::LoadU(d, row + i));
  }
  return {hn::ReduceMin(d, low), hn::ReduceMax(d, high)};
}

// Three integer operations on the bits give both extremes, with -0 below +0. The signed maximum is
// the highest float with a clear sign, and the unsigned maximum the lowest with a set one. If all
// have the same sign, the signed minimum is the one nearest zero. A NaN lies beyond an infinity.
template <Float T>
HWY_INLINE std::pair<T, T> ExtremesOf(const T* row, int64_t count) {
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> di;
  const hn::RebindToUnsigned<decltype(d)> du;
  const int64_t lanes = hn::Lanes(d);
  auto signed_max = hn::BitCast(di, hn::LoadU(d, row + count - lanes));
  auto signed_min = signed_max;
  auto unsigned_max = hn::BitCast(du, signed_max);
  for (int64_t i = 0; i + lanes < count; i += lanes) {
    const auto bits = hn::BitCast(di, hn::LoadU(d, row + i));
    signed_max = hn::Max(signed_max, bits);
    signed_min = hn::Min(signed_min, bits);
    unsigned_max = hn::Max(unsigned_max, hn::BitCast(du, bits));
  }
  const T highest = std::bit_cast<T>(hn::ReduceMax(di, signed_max));
  const T lowest = std::bit_cast<T>(hn::ReduceMax(du, unsigned_max));
  const T nearest_zero = std::bit_cast<T>(hn::ReduceMin(di, signed_min));
  const T high = std::signbit(highest) ? nearest_zero : highest;
  const T low = std::signbit(lowest) ? lowest : nearest_zero;
  return {Smaller(low, high), Larger(low, high)};  // Each is NaN if either is.
}

// Finds a value that is known to be in the row. Any NaN matches any other.
template <class T>
int64_t FindFirst(const T* row, int64_t count, T value) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  int64_t i = 0;
  const auto at = [&](int64_t j)
                      HWY_ATTR { return hn::Eq(hn::LoadU(d, row + j), hn::Set(d, value)); };
  for (; !std::isnan(value) && i + 4 * lanes <= count; i += 4 * lanes) {
    const auto found =
        hn::Or(hn::Or(at(i), at(i + lanes)), hn::Or(at(i + 2 * lanes), at(i + 3 * lanes)));
    if (!hn::AllFalse(d, found)) break;
  }
  for (; !std::isnan(value) && i + lanes <= count; i += lanes) {
    if (const intptr_t lane = hn::FindFirstTrue(d, at(i)); lane >= 0) return i + lane;
  }
  while (row[i] != value && !std::isnan(row[i])) ++i;
  return i;
}

// A chunk is long enough to spread the cost of testing it, and short enough that a new extreme is
// soon found in it.
constexpr int64_t kChunkBytes = 1024;

// Whether each element of a chunk, read as an Upper, is <= `upper`, and is also within `bound`:
// >= it if Bound is Upper, or else <= it when read as a Bound. The second serves floats of both
// signs.
template <class Upper, class Bound>
HWY_INLINE bool AllWithin(const void* chunk, Bound bound, Upper upper) {
  constexpr bool kFloor = std::is_same_v<Upper, Bound>;
  const hn::ScalableTag<Upper> du;
  const hn::ScalableTag<Bound> db;
  auto highest = hn::Set(du, upper);
  auto farthest = hn::Set(db, bound);
#pragma GCC unroll 8
  for (int64_t i = 0; i < kChunkBytes / sizeof(Upper); i += hn::Lanes(du)) {
    const Upper* const at = static_cast<const Upper*>(chunk) + i;
    if (i * sizeof(Upper) % 64 == 0) PrefetchAhead(at, 1);
    const auto v = hn::BitCast(db, hn::LoadU(du, at));
    highest = hn::Max(highest, hn::BitCast(du, v));
    farthest = kFloor ? hn::Min(farthest, v) : hn::Max(farthest, v);
  }
  return hn::AllTrue(du, hn::Eq(highest, hn::Set(du, upper))) &&
         hn::AllTrue(db, hn::Eq(farthest, hn::Set(db, bound)));
}

// Whether a chunk holds no new minimum or maximum. New ones are rare, so most chunks need only this
// test, of two operations for each vector.
template <class T>
HWY_INLINE bool SetsNoRecord(const T* chunk, T low, T high) {
  if (low > high) return false;  // Nothing has been seen yet.
  if constexpr (Float<T>) {
    if (std::isnan(low)) return true;
    using Signed = hwy::MakeSigned<T>;
    const auto low_bits = std::bit_cast<Signed>(low), high_bits = std::bit_cast<Signed>(high);
    if (std::signbit(low) != std::signbit(high)) {
      return AllWithin<Signed, hwy::MakeUnsigned<T>>(chunk, low_bits, high_bits);
    }
    return AllWithin(chunk, std::min(low_bits, high_bits), std::max(low_bits, high_bits));
  } else {
    return AllWithin(chunk, low, high);
  }
}

// Takes some elements, the first of which has position `first`, into accumulator `r`.
template <class T>
HWY_INLINE void Take(const T* elements, int64_t count, int64_t first, const Accumulators& into,
                     int64_t r) {
  T own_low = elements[0], own_high = elements[0];
  if (count >= hn::Lanes(hn::ScalableTag<T>())) {
    std::tie(own_low, own_high) = ExtremesOf(elements, count);
  } else {
    for (int64_t i = 1; i < count; ++i) {
      own_low = Smaller(own_low, elements[i]);
      own_high = Larger(own_high, elements[i]);
    }
  }
  T& low = static_cast<T*>(into.low)[r];
  T& high = static_cast<T*>(into.high)[r];
  if (into.low_at && BeatsMinimum(own_low, low)) {
    into.low_at[r] = first + FindFirst(elements, count, own_low);
  }
  if (into.high_at && BeatsMaximum(own_high, high)) {
    into.high_at[r] = first + FindFirst(elements, count, own_high);
  }
  low = Smaller(low, own_low);
  high = Larger(high, own_high);
}

// The minimum or the maximum of at least one vector of elements.
template <bool kHigh, class T>
HWY_INLINE T ExtremeOf(const T* row, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto pick = [](auto x, auto y) HWY_ATTR { return kHigh ? hn::Max(x, y) : hn::Min(x, y); };
  auto extreme = hn::LoadU(d, row + count - kLanes);
  auto is_number = hn::Eq(extreme, extreme);
  for (int64_t i = 0; i + kLanes < count; i += 2 * kLanes) {
    const auto x = hn::LoadU(d, row + i),
               y = hn::LoadU(d, row + std::min(i + kLanes, count - kLanes));
    PrefetchAhead(row + i, 2 * kLanes * sizeof(T));
    extreme = pick(extreme, pick(x, y));
    if constexpr (Float<T>) is_number = hn::AndNot(hn::IsEitherNaN(x, y), is_number);
  }
  const T found = kHigh ? hn::ReduceMax(d, extreme) : hn::ReduceMin(d, extreme);
  // The processor's own minimum and maximum are right but for NaN and the sign of a zero.
  if (!Float<T> || (hn::AllTrue(d, is_number) && found != 0)) return found;
  return std::get<kHigh>(ExtremesOf(row, count));
}

// Takes as many rows at a time as a vector has lanes, which share the work of reducing across a
// vector. Returns how many it took.
template <bool kHigh, class T>
int64_t OneSideOfShortRows(const ReduceCall& given, T* best) {
  const ReduceCall call = given;
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto pick = [](auto x, auto y)
                        HWY_ATTR { return kHigh ? LargerLanes(x, y) : SmallerLanes(x, y); };
  int64_t r = 0;
  for (; r + kLanes <= call.rows; r += kLanes) {
    const auto extremes =
        ExtremeOfEach(static_cast<const T*>(call.matrix) + r * call.columns, call.columns, pick);
    hn::StoreU(pick(hn::LoadU(d, best + r), extremes), d, best + r);
  }
  return r;
}

template <bool kHigh, class T>
void OneSideOfEachRow(const ReduceCall& given, T* best, int64_t* positions) {
  const ReduceCall call = given;
  int64_t r = 0;
  if constexpr (sizeof(T) >= 4) {
    if (positions == nullptr && call.columns * sizeof(T) <= 4 * kMaxVectorBytes)
      r = OneSideOfShortRows<kHigh>(call, best);
  }
  // The last chunk takes what is left over, so that none is shorter than a vector.
  constexpr int64_t kChunk = 4 * kChunkBytes / sizeof(T);
  for (; r < call.rows; ++r) {
    const T* const row = static_cast<const T*>(call.matrix) + r * call.columns;
    for (int64_t j = 0, count; j < call.columns; j += count) {
      count = call.columns - j < 2 * kChunk ? call.columns - j : kChunk;
      const T own = ExtremeOf<kHigh>(row + j, count);
      if (positions && (kHigh ? BeatsMaximum(own, best[r]) : BeatsMinimum(own, best[r])))
        positions[r] = call.first + j + FindFirst(row + j, count, own);
      best[r] = kHigh ? Larger(best[r], own) : Smaller(best[r], own);
    }
  }
}

template <class T>
#if HWY_TARGET == HWY_EMU128
[[gnu::cold]]  // It would be unrolled for each emulated lane.
#endif
void ExtremesOfEachRow(const ReduceCall& call, const Accumulators& into) {
  if (call.low != call.high && call.columns >= hn::Lanes(hn::ScalableTag<T>())) {
    return call.low ? OneSideOfEachRow<false>(call, static_cast<T*>(into.low), into.low_at)
                    : OneSideOfEachRow<true>(call, static_cast<T*>(into.high), into.high_at);
  }
  const int64_t rows = call.rows, columns = call.columns, first = call.first;
  constexpr int64_t kChunk = kChunkBytes / sizeof(T);
  for (int64_t r = 0; r < rows; ++r) {
    const T* row = static_cast<const T*>(call.matrix) + r * columns;
    for (int64_t j = 0; j < columns; j += kChunk) {
      if (j + kChunk <= columns &&
          SetsNoRecord(row + j, static_cast<T*>(into.low)[r], static_cast<T*>(into.high)[r])) {
        continue;
      }
      Take(row + j, std::min(kChunk, columns - j), first + j, into, r);
    }
  }
}

// BeatsMinimum or BeatsMaximum, for each lane.
template <bool kHigh, class V>
HWY_INLINE auto BeatsLanes(V x, V best) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::AndNot(kHigh ? hn::Le(x, best) : hn::Ge(x, best), hn::Eq(best, best));
  } else {
    return kHigh ? hn::Gt(x, best) : hn::Lt(x, best);
  }
}

// Takes `count` columns from `column` on, which are kVectors whole vectors or part of one. Each
// lane counts the row of its latest record in an integer as narrow as itself, so the rows must be
// few.
template <bool kHigh, bool kPositions, int kVectors, class T>
HWY_INLINE void TakeColumns(const ReduceCall& call, int64_t column, int64_t count, T* best,
                            int64_t* positions) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const int64_t lanes = count / kVectors;
  hn::Vec<decltype(d)> extremes[kVectors];
  hn::Vec<decltype(du)> records[kVectors], row_number = hn::Zero(du);
  for (int v = 0; v < kVectors; ++v) {
    extremes[v] = LoadWidened(d, best + column + v * kLanes, lanes);
    records[v] = hn::Zero(du);
  }
  for (int64_t r = 0; r < call.rows; ++r) {
    const T* const row = static_cast<const T*>(call.matrix) + r * call.stride + column;
    row_number = hn::Add(row_number, hn::Set(du, 1));
    for (int v = 0; v < kVectors; ++v) {
      const auto x = LoadWidened(d, row + v * kLanes, lanes);
      if constexpr (kPositions) {
        records[v] = hn::IfThenElse(hn::RebindMask(du, BeatsLanes<kHigh>(x, extremes[v])),
                                    row_number, records[v]);
      }
      extremes[v] = kHigh ? LargerLanes(extremes[v], x) : SmallerLanes(extremes[v], x);
    }
  }
  hwy::MakeUnsigned<T> rows[kVectors * kLanes];
  for (int v = 0; v < kVectors; ++v) {
    lanes == kLanes ? hn::StoreU(extremes[v], d, best + column + v * kLanes)
                    : hn::StoreN(extremes[v], d, best + column, lanes);
    hn::StoreU(records[v], du, rows + v * kLanes);
  }
  if constexpr (kPositions) {
    const int64_t before = call.first - call.step;
    const auto step = static_cast<uint32_t>(call.step);
    int64_t* HWY_RESTRICT const at = positions + column;
    for (int64_t j = 0; j < count; ++j)
      at[j] = rows[j] == 0 ? at[j] : before + static_cast<uint32_t>(rows[j]) * step;
  }
}

template <bool kHigh, bool kPositions, class T>
#if HWY_TARGET == HWY_EMU128
// Unrolled for each emulated lane, this would be a tenth of all the portable kernels.
[[gnu::cold]]
#endif
void OneSideOfEachColumn(ReduceCall call, T* best, int64_t* positions) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>()), kMaxRows = 255;
  for (int64_t left = call.rows;; left -= kMaxRows) {
    call.rows = std::min(left, kMaxRows);
    int64_t j = 0;
    for (; j + 4 * kLanes <= call.columns; j += 4 * kLanes)
      TakeColumns<kHigh, kPositions, 4>(call, j, 4 * kLanes, best, positions);
    for (; j < call.columns; j += kLanes) {
      TakeColumns<kHigh, kPositions, 1>(call, j, std::min(kLanes, call.columns - j), best,
                                        positions);
    }
    if (left <= kMaxRows) return;
    call.matrix = static_cast<const T*>(call.matrix) + kMaxRows * call.stride;
    call.first += kMaxRows * call.step;
  }
}

template <class T>
void ExtremesOfEachColumn(const ReduceCall& call, const Accumulators& into) {
  if (call.low) {
    (into.low_at
         ? OneSideOfEachColumn<false, true, T>
         : OneSideOfEachColumn<false, false, T>)(call, static_cast<T*>(into.low), into.low_at);
  }
  if (call.high) {
    (into.high_at
         ? OneSideOfEachColumn<true, true, T>
         : OneSideOfEachColumn<true, false, T>)(call, static_cast<T*>(into.high), into.high_at);
  }
}

ReduceKernels Find(DType dtype) {
  return VisitDType(dtype == DType::kBool ? DType::kU8 : dtype, []<class T>() -> ReduceKernels {
    if constexpr (Half<T> || std::is_same_v<T, bool>) {
      return {};
    } else {
      // Four vectors side by side hide the latency of the comparisons.
      return {ExtremesOfEachRow<T>, ExtremesOfEachColumn<T>, 4 * HWY_MAX_BYTES / sizeof(T)};
    }
  });
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

ReduceKernels FindExtremeKernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(Find)(dtype); }

}  // namespace stillgraph::internal
#endif
