// Vector forms of element.h's rules. Highway includes this file once for each target.
#if defined(STILLGRAPH_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILLGRAPH_VECTOR_MATH_INL_H
#undef STILLGRAPH_VECTOR_MATH_INL_H
#else
#define STILLGRAPH_VECTOR_MATH_INL_H
#endif

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class V, size_t kCount>
using Vectors = std::array<V, kCount>;

// Transposes a square matrix that has a row in each vector. Each round is a perfect shuffle, which
// rotates the bits of an element's position by one.
template <class V, size_t kSide>
HWY_INLINE void TransposeLanes(Vectors<V, kSide>& rows) {
  const hn::DFromV<V> d;
#pragma GCC unroll 4
  for (size_t done = 1; done < kSide; done *= 2) {
    const Vectors<V, kSide> before = rows;
#pragma GCC unroll 8
    for (size_t i = 0; i < kSide / 2; ++i) {
      rows[2 * i] = hn::InterleaveWholeLower(d, before[i], before[i + kSide / 2]);
      rows[2 * i + 1] = hn::InterleaveWholeUpper(d, before[i], before[i + kSide / 2]);
    }
  }
}

// Reduces each of as many vectors as one has lanes, and gives the results in one vector. Each round
// folds two vectors in halves and interleaves them, so lane j first meets lane j + kSide / 2.
template <class V, size_t kSide, class Combine>
HWY_INLINE V FoldEach(Vectors<V, kSide> rows, const Combine& combine) {
  const hn::DFromV<V> d;
#pragma GCC unroll 4
  for (size_t half = kSide / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < half; ++i) {
      [[clang::always_inline]] rows[i] =
          combine(hn::InterleaveWholeLower(d, rows[i], rows[i + half]),
                  hn::InterleaveWholeUpper(d, rows[i], rows[i + half]));
    }
  }
  return rows[0];
}

// Processors disagree about NaN and -0 in their own minimum and maximum. x86 then gives the second
// operand, so taking both orders finds them, sooner than comparisons would.
inline constexpr bool kGivesSecondOperand = HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128;

#if HWY_TARGET_IS_NEON
// NEON's FMIN and FMAX follow our rule, but Highway uses the other pair, which skips NaN.
template <bool kLarger, class V>
HWY_INLINE V NeonExtreme(V x, V y) {
  const hn::Full128<hn::TFromV<V>> d;
  const auto a = hn::ResizeBitCast(d, x).raw, b = hn::ResizeBitCast(d, y).raw;
  hn::Vec<decltype(d)> extreme;
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    extreme.raw = kLarger ? vmaxq_f32(a, b) : vminq_f32(a, b);
  } else {
    extreme.raw = kLarger ? vmaxq_f64(a, b) : vminq_f64(a, b);
  }
  return hn::ResizeBitCast(hn::DFromV<V>(), extreme);
}
#endif

template <class V>
HWY_INLINE V SmallerLanes(V x, V y) {
#if HWY_TARGET_IS_NEON
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) return NeonExtreme<false>(x, y);
#endif
  if constexpr (hwy::IsFloat<hn::TFromV<V>>() && kGivesSecondOperand) {
    return hn::Or(hn::Min(x, y), hn::Min(y, x));
  } else if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    const V smaller = hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::IsNaN(x)), x, y);
    return hn::IfThenElse(hn::Eq(x, y), hn::Or(x, y), smaller);
  } else {
    return hn::Min(x, y);
  }
}

template <class V>
HWY_INLINE V LargerLanes(V x, V y) {
#if HWY_TARGET_IS_NEON
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) return NeonExtreme<true>(x, y);
#endif
  if constexpr (hwy::IsFloat<hn::TFromV<V>>() && kGivesSecondOperand) {
    // The two differ only for NaN or zeros of opposite signs. The subtraction keeps a NaN, and
    // turns those zeros into +0.
    const V one = hn::Max(x, y), other = hn::Max(y, x);
    return hn::Sub(hn::Or(one, other), hn::Xor(one, other));
  } else if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    const V larger = hn::IfThenElse(hn::Or(hn::Gt(x, y), hn::IsNaN(x)), x, y);
    return hn::IfThenElse(hn::Eq(x, y), hn::And(x, y), larger);
  } else {
    return hn::Max(x, y);
  }
}

template <class V>
HWY_INLINE V DivideFloats(V x, V y) {
#if HWY_TARGET == HWY_EMU128
  // Highway's portable division gives 0 for a divisor of 0.
  for (size_t i = 0; i < hn::Lanes(hn::DFromV<V>()); ++i) {
    x = hn::InsertLane(x, i, hn::ExtractLane(x, i) / hn::ExtractLane(y, i));
  }
  return x;
#else
  return hn::Div(x, y);
#endif
}

// Converts kCount vectors of f32 to 8- or 16-bit integers, as Convert does, and stores them.
// `vector_at(k)` gives the kth. Several vectors are packed into one where there are enough.
template <int kCount, class To, class VectorAt>
HWY_INLINE void StoreNarrowed(const VectorAt& vector_at, To* to) {
  const hn::ScalableTag<float> d;
  const auto whole = [&](int k) HWY_ATTR {
    const auto x = vector_at(k);
    // The narrowing saturates too, so this need only keep them within an i32.
    const auto most = hn::Set(d, 1e6F);
    const auto within = std::is_unsigned_v<To>
                            ? hn::IfThenElseZero(hn::Gt(x, hn::Zero(d)), hn::Min(x, most))
                            : hn::Clamp(hn::IfThenZeroElse(hn::IsNaN(x), x), hn::Neg(most), most);
    return hn::ConvertInRangeTo(hn::ScalableTag<int32_t>(), within);
  };
  const auto pair = [&](auto tag, int k)
                        HWY_ATTR { return hn::OrderedDemote2To(tag, whole(k), whole(k + 1)); };
  constexpr int kPacked = kCount * sizeof(To) >= sizeof(float) ? sizeof(float) / sizeof(To) : 1;
  const hn::CappedTag<To, kPacked * hn::MaxLanes(d)> narrow;
#pragma GCC unroll 16
  for (int k = 0; k < kCount; k += kPacked) {
    To* const at = to + k * hn::MaxLanes(d);
    const hn::ScalableTag<int16_t> shorts;
    if constexpr (kPacked == 1) hn::StoreU(hn::DemoteTo(narrow, whole(k)), narrow, at);
    if constexpr (kPacked == 2) hn::StoreU(pair(narrow, k), narrow, at);
    if constexpr (kPacked == 4)
      hn::StoreU(hn::OrderedDemote2To(narrow, pair(shorts, k), pair(shorts, k + 2)), narrow, at);
  }
}

// NEON has no multiply-add from memory, so every factor needs a register. This has the compiler
// finish `sum` before it loads any more of them, which it would otherwise do early, and then spill.
template <class V>
HWY_INLINE void FinishFirst([[maybe_unused]] V& sum) {
#if HWY_TARGET_IS_NEON
  asm volatile("" : "+w"(sum.raw) : : "memory");
#endif
}

// Whether a tile's sums and weights leave room for the factors of only three rows.
template <int kRows, int kVectors>
inline constexpr bool kIsCrowded = HWY_TARGET_IS_NEON && kRows > 4 && kVectors == 4;

// One step of a crowded tile.
template <class V, int kRows, int kVectors, class Factor, class Weights>
HWY_INLINE void AddOuterProduct(V (&sums)[kRows][kVectors], const Factor& factor_of,
                                const Weights& weights_of) {
  V weights[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) weights[v] = weights_of(v);
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const V factor = factor_of(r);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, weights[v], sums[r][v]);
    if (r % 3 != 2 && r + 1 < kRows) continue;
#pragma GCC unroll 12
    for (int i = r / 3 * 3 * kVectors; i < (r + 1) * kVectors; ++i)
      FinishFirst(sums[i / kVectors][i % kVectors]);
  }
}

// A core reads about 4 KiB in the time that main memory takes to answer. A prefetch that comes
// later than that is worse than none.
inline constexpr int64_t kPrefetchDistance = 6 << 10;

// For a loop that does several operations for each load, and so has few loads in flight: asks for
// the `bytes` bytes that lie `distance` bytes after `at`.
HWY_INLINE void PrefetchAhead(const void* at, int64_t bytes,
                              uintptr_t distance = kPrefetchDistance) {
  for (int64_t i = 0; i < bytes; i += 64) {
    // As an integer, since the address may lie beyond the array.
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(at) + distance + i;
    hwy::Prefetch(reinterpret_cast<const char*>(ahead));  // NOLINT(performance-no-int-to-ptr)
  }
}

// Gives the extreme of each of as many rows as a vector has lanes. They follow each other in
// memory, and are a vector long at least.
template <class T, class Pick>
HWY_INLINE auto ExtremeOfEach(const T* rows, int64_t length, const Pick& pick) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  Vectors<hn::Vec<decltype(d)>, kLanes> extremes;
#pragma clang loop unroll(disable)
  for (int64_t i = 0; i < kLanes; ++i) {
    const T* const row = rows + i * length;
    PrefetchAhead(row, 1);
    auto extreme = hn::LoadU(d, row + length - kLanes);
#pragma clang loop unroll(disable)
    for (int64_t j = 0; j + kLanes < length; j += kLanes)
      extreme = pick(extreme, hn::LoadU(d, row + j));
    extremes[i] = extreme;
  }
  return FoldEach(extremes, pick);
}

// Loads a vector of `d`'s lanes from elements that may be narrower.
template <class D, class T>
HWY_INLINE hn::Vec<D> LoadWidened(D d, const T* from) {
  if constexpr (sizeof(T) == sizeof(hn::TFromD<D>)) {
    return hn::LoadU(d, from);
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, D>(), from));
  }
}

// Likewise for only the first `count` lanes. The others are zero.
template <class D, class T>
HWY_INLINE hn::Vec<D> LoadFirst(D d, const T* from, int64_t count) {
  if constexpr (sizeof(T) == sizeof(hn::TFromD<D>)) {
    return hn::LoadN(d, from, count);
  } else {
    return hn::PromoteTo(d, hn::LoadN(hn::Rebind<T, D>(), from, count));
  }
}

// The same, for a `count` that is usually a whole vector.
template <class D, class T>
HWY_INLINE hn::Vec<D> LoadWidened(D d, const T* from, int64_t count) {
  return count == hn::MaxLanes(d) ? LoadWidened(d, from) : LoadFirst(d, from, count);
}

// Likewise, but the lanes may be f32 where the elements are narrow integers.
template <class D, class T>
HWY_INLINE hn::Vec<D> LoadAsNumbers(D d, const T* from, int64_t count) {
  if constexpr (hwy::IsFloat<hn::TFromD<D>>() && !hwy::IsFloat<T>()) {
    return hn::ConvertTo(d, LoadWidened(hn::RebindToSigned<D>(), from, count));
  } else {
    return LoadWidened(d, from, count);
  }
}

}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
