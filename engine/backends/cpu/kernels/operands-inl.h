// Reading the operands of a MapCall and writing its result. Included once for each target.
#if defined(STILLGRAPH_OPERANDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILLGRAPH_OPERANDS_INL_H
#undef STILLGRAPH_OPERANDS_INL_H
#else
#define STILLGRAPH_OPERANDS_INL_H
#endif

#include <cstddef>

#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {

// The ways to load the vector at an index of an operand.
template <class T>
struct AnyOperand {
  AnyOperand(const MapCall& call, int i)
      : data(static_cast<const T*>(call.data[i])), mask(call.mask[i]) {}
  HWY_INLINE auto operator()(size_t i) const {
    return hn::LoadU(hn::ScalableTag<T>(), data + (i & mask));
  }
  const T* data;
  size_t mask;
};

template <class T>
struct ArrayOperand {
  ArrayOperand(const MapCall& call, int i) : data(static_cast<const T*>(call.data[i])) {}
  HWY_INLINE auto operator()(size_t i) const { return hn::LoadU(hn::ScalableTag<T>(), data + i); }
  const T* data;
};

template <class T>
struct SplatOperand {
  SplatOperand(const MapCall& call, int i) : value(*static_cast<const T*>(call.data[i])) {}
  HWY_INLINE auto operator()(size_t) const { return hn::Set(hn::ScalableTag<T>(), value); }
  T value;
};

// Stores `vector_at(i)` for each vector of the result.
template <class T, class VectorAt>
HWY_INLINE void Fill(const MapCall& call, const VectorAt vector_at) {
  const hn::ScalableTag<T> d;
  T* const result = static_cast<T*>(call.result);
  const size_t count = call.count;
  if (call.stream) {
    for (size_t i = 0; i < count; i += hn::Lanes(d)) hn::Stream(vector_at(i), d, result + i);
  } else {
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i += hn::Lanes(d)) hn::StoreU(vector_at(i), d, result + i);
  }
}

}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
