// Vector forms of element.h's rules. Highway includes this file once for each target.
#if defined(STILLGRAPH_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILLGRAPH_VECTOR_MATH_INL_H
#undef STILLGRAPH_VECTOR_MATH_INL_H
#else
#define STILLGRAPH_VECTOR_MATH_INL_H
#endif

#include <cstdint>

#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Processors disagree about NaN and -0 in their own minimum and maximum.
template <class V>
HWY_INLINE V SmallerLanes(V x, V y) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    const V smaller = hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::IsNaN(x)), x, y);
    return hn::IfThenElse(hn::Eq(x, y), hn::Or(x, y), smaller);
  } else {
    return hn::Min(x, y);
  }
}

template <class V>
HWY_INLINE V LargerLanes(V x, V y) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    const V larger = hn::IfThenElse(hn::Or(hn::Gt(x, y), hn::IsNaN(x)), x, y);
    return hn::IfThenElse(hn::Eq(x, y), hn::And(x, y), larger);
  } else {
    return hn::Max(x, y);
  }
}

// For a loop that does several operations for each load, and so has few loads in flight: asks for
// the `bytes` bytes that it will reach soon after `at`.
HWY_INLINE void PrefetchAhead(const void* at, int64_t bytes) {
  constexpr uintptr_t kDistance = 1536;
  for (int64_t i = 0; i < bytes; i += 64) {
    // As an integer, since the address may lie beyond the array.
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(at) + kDistance + i;
    hwy::Prefetch(reinterpret_cast<const char*>(ahead));  // NOLINT(performance-no-int-to-ptr)
  }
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

}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
