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
  while (row[i] != value && !std::isnan(row[i])) ++i;
  return i;
}

// A chunk is long enough to spread the cost of testing it, and short enough that a new extreme is
// soon found in it.
constexpr int64_t kChunkBytes = 1024;

// Whether no element of a chunk, as an Upper, is above `upper`; and whether none, as a Bound, is
// beyond `bound`, which is a floor if the two types are the same and a second ceiling otherwise.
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

template <class T>
void ExtremesOfEachRow(const void* matrix, int64_t rows, int64_t columns, int64_t first,
                       const Accumulators& into) {
  constexpr int64_t kChunk = kChunkBytes / sizeof(T);
  for (int64_t r = 0; r < rows; ++r) {
    const T* row = static_cast<const T*>(matrix) + r * columns;
    for (int64_t j = 0; j < columns; j += kChunk) {
      if (j + kChunk <= columns &&
          SetsNoRecord(row + j, static_cast<T*>(into.low)[r], static_cast<T*>(into.high)[r])) {
        continue;
      }
      Take(row + j, std::min(kChunk, columns - j), first + j, into, r);
    }
  }
}

template <class T>
void ExtremesOfEachColumn(const void* matrix, int64_t rows, int64_t columns, int64_t first,
                          const Accumulators& into) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  const Accumulators to = into;
  auto* const low = static_cast<T*>(to.low);
  auto* const high = static_cast<T*>(to.high);
  const bool with_positions = to.low_at || to.high_at;
  for (int64_t r = 0; r < rows; ++r) {
    const T* row = static_cast<const T*>(matrix) + r * columns;
    int64_t j = 0;
    for (; !with_positions && j + lanes <= columns; j += lanes) {
      const auto v = hn::LoadU(d, row + j);
      hn::StoreU(SmallerLanes(hn::LoadU(d, low + j), v), d, low + j);
      hn::StoreU(LargerLanes(hn::LoadU(d, high + j), v), d, high + j);
    }
    for (; j < columns; ++j) {
      if (to.low_at && BeatsMinimum(row[j], low[j])) to.low_at[j] = first + r;
      if (to.high_at && BeatsMaximum(row[j], high[j])) to.high_at[j] = first + r;
      low[j] = Smaller(low[j], row[j]);
      high[j] = Larger(high[j], row[j]);
    }
  }
}

ReduceKernels Find(DType dtype) {
  return VisitDType(dtype == DType::kBool ? DType::kU8 : dtype, []<class T>() -> ReduceKernels {
    if constexpr (Half<T> || std::is_same_v<T, bool>) {
      return {};
    } else {
      // With accumulators four vectors apart, a load no longer waits for the store before it.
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
