// Copies between tiles and memory.
#include <algorithm>
#include <cstring>

#include "hwy/cache_control.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"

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

template <int kColumns, class T>
HWY_INLINE void DeinterleaveColumns(const T* from, void* const* columns, int64_t rows) {
  const hn::ScalableTag<T> d;
  T* to[kColumns];
  for (int c = 0; c < kColumns; ++c) to[c] = static_cast<T*>(columns[c]);
  int64_t row = 0;
  for (; row + hn::Lanes(d) <= rows; row += hn::Lanes(d)) {
    hn::Vec<decltype(d)> v[kColumns];
    if constexpr (kColumns == 2) hn::LoadInterleaved2(d, from + 2 * row, v[0], v[1]);
    if constexpr (kColumns == 3) hn::LoadInterleaved3(d, from + 3 * row, v[0], v[1], v[2]);
    if constexpr (kColumns == 4) hn::LoadInterleaved4(d, from + 4 * row, v[0], v[1], v[2], v[3]);
    for (int c = 0; c < kColumns; ++c) hn::StoreU(v[c], d, to[c] + row);
  }
  for (int64_t i = row * kColumns; i < rows * kColumns; ++i)
    to[i % kColumns][i / kColumns] = from[i];
}

template <int kColumns, class T>
HWY_INLINE void InterleaveColumns(const void* const* columns, T* to, int64_t rows, bool stream) {
  const hn::ScalableTag<T> d;
  const T* from[kColumns];
  for (int c = 0; c < kColumns; ++c) from[c] = static_cast<const T*>(columns[c]);
  int64_t row = 0;
  for (; row + hn::Lanes(d) <= rows; row += hn::Lanes(d)) {
    hn::Vec<decltype(d)> v[kColumns];
    for (int c = 0; c < kColumns; ++c) v[c] = hn::LoadU(d, from[c] + row);
    // The compiler keeps this array in registers.
    HWY_ALIGN T woven[kColumns * hn::MaxLanes(d)];
    if constexpr (kColumns == 2) hn::StoreInterleaved2(v[0], v[1], d, woven);
    if constexpr (kColumns == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, woven);
    if constexpr (kColumns == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, woven);
    for (size_t i = 0; i < std::size(woven); i += hn::Lanes(d)) {
      T* const at = to + kColumns * row + i;
      stream ? hn::Stream(hn::Load(d, woven + i), d, at)
             : hn::StoreU(hn::Load(d, woven + i), d, at);
    }
  }
  for (int64_t i = row * kColumns; i < rows * kColumns; ++i)
    to[i] = from[i % kColumns][i / kColumns];
}

template <class T>
void Deinterleave(const void* from, void* const* to, int columns, int64_t rows) {
  if (columns == 2) DeinterleaveColumns<2>(static_cast<const T*>(from), to, rows);
  if (columns == 3) DeinterleaveColumns<3>(static_cast<const T*>(from), to, rows);
  if (columns == 4) DeinterleaveColumns<4>(static_cast<const T*>(from), to, rows);
}

template <class T>
void Interleave(const void* const* from, void* to, int columns, int64_t rows, bool stream) {
  stream &= reinterpret_cast<uintptr_t>(to) % kMaxVectorBytes == 0;
  if (columns == 2) InterleaveColumns<2>(from, static_cast<T*>(to), rows, stream);
  if (columns == 3) InterleaveColumns<3>(from, static_cast<T*>(to), rows, stream);
  if (columns == 4) InterleaveColumns<4>(from, static_cast<T*>(to), rows, stream);
}

void Stream(const void* source, void* target, int64_t bytes) {
  const hn::ScalableTag<uint8_t> d;
  const auto* from = static_cast<const uint8_t*>(source);
  auto* to = static_cast<uint8_t*>(target);
  // Non-temporal stores need whole cache lines, so the head is copied normally.
  const int64_t head = std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) % 64);
  const int64_t end = head + (bytes - head) / 64 * 64;
  if (head > 0) std::memcpy(to, from, head);
  for (int64_t i = head; i < end; i += hn::Lanes(d)) hn::Stream(hn::LoadU(d, from + i), d, to + i);
  if (end < bytes) std::memcpy(to + end, from + end, bytes - end);
}

int64_t Target() { return HWY_TARGET; }

MoveKernels Find(int width) {
  return VisitWidth(width, []<class T>() {
    return MoveKernels{CopyLine<T>, Deinterleave<T>, Interleave<T>, Stream};
  });
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);
HWY_EXPORT(Target);

int64_t DispatchedTarget() { return HWY_DYNAMIC_DISPATCH(Target)(); }

MoveKernels FindMoveKernels(int width) { return HWY_DYNAMIC_DISPATCH(Find)(width); }

void FlushStreams() { hwy::FlushStream(); }

}  // namespace stillgraph::internal
#endif
