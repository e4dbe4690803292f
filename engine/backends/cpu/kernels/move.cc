// Copies between tiles and memory.
#include <algorithm>
#include <cstring>

#include "hwy/cache_control.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/move.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// With the stride a constant, the compiler turns this into wide loads and shuffles.
template <int kStride, class T>
void CopyEvery(const T* HWY_RESTRICT from, T* HWY_RESTRICT to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = from[i * kStride];
}

template <class T>
void CopyLine(const void* source, int64_t from_stride, void* target, int64_t to_stride,
              int64_t count) {
  const T* HWY_RESTRICT from = static_cast<const T*>(source);
  T* HWY_RESTRICT to = static_cast<T*>(target);
  if (to_stride == 1) {
    if (from_stride == 0) return CopyEvery<0>(from, to, count);
    if (from_stride == 1) return CopyEvery<1>(from, to, count);
    if (from_stride == 2) return CopyEvery<2>(from, to, count);
    if (from_stride == 3) return CopyEvery<3>(from, to, count);
    if (from_stride == 4) return CopyEvery<4>(from, to, count);
  }
  for (int64_t i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
}

void Stream(const void* source, void* target, int64_t bytes) {
  const hn::ScalableTag<uint8_t> d;
  const auto* from = static_cast<const uint8_t*>(source);
  auto* to = static_cast<uint8_t*>(target);
  // Only whole cache lines can go past the cache.
  const int64_t head = std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) % 64);
  const int64_t end = head + (bytes - head) / 64 * 64;
  if (head > 0) std::memcpy(to, from, head);
  for (int64_t i = head; i < end; i += hn::Lanes(d)) hn::Stream(hn::LoadU(d, from + i), d, to + i);
  if (end < bytes) std::memcpy(to + end, from + end, bytes - end);
}

MoveKernels Find(int width) {
  return VisitWidth(width, []<class T>() { return MoveKernels{CopyLine<T>, Stream}; });
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

MoveKernels FindMoveKernels(int width) { return HWY_DYNAMIC_DISPATCH(Find)(width); }

void FlushStreams() { hwy::FlushStream(); }

}  // namespace stillgraph::internal
#endif
