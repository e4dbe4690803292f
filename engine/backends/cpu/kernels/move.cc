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
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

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
    if (from_stride == -1) return CopyEvery<-1>(from, to, count);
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
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (int64_t next = 0; next < rows && rows >= kLanes; next += kLanes) {
    const int64_t row = std::min(next, rows - kLanes);  // The last may overlap the one before it.
    hn::Vec<decltype(d)> v[kColumns];
    if constexpr (kColumns == 2) hn::LoadInterleaved2(d, from + 2 * row, v[0], v[1]);
    if constexpr (kColumns == 3) hn::LoadInterleaved3(d, from + 3 * row, v[0], v[1], v[2]);
    if constexpr (kColumns == 4) hn::LoadInterleaved4(d, from + 4 * row, v[0], v[1], v[2], v[3]);
    for (int c = 0; c < kColumns; ++c) hn::StoreU(v[c], d, to[c] + row);
  }
  for (int c = 0; c < kColumns && rows < kLanes; ++c)
    CopyLine<T>(from + c, kColumns, to[c], 1, rows);
}

template <int kColumns, class T>
HWY_INLINE void InterleaveColumns(const void* const* columns, T* to, int64_t rows, bool stream) {
  const hn::ScalableTag<T> d;
  const T* from[kColumns];
  for (int c = 0; c < kColumns; ++c) from[c] = static_cast<const T*>(columns[c]);
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (int64_t next = 0; next < rows && rows >= kLanes; next += kLanes) {
    const int64_t row = std::min(next, rows - kLanes);  // The last may overlap the one before it.
    hn::Vec<decltype(d)> v[kColumns];
    for (int c = 0; c < kColumns; ++c) v[c] = hn::LoadU(d, from[c] + row);
    // The compiler keeps this array in registers.
    HWY_ALIGN T woven[kColumns * hn::MaxLanes(d)];
    if constexpr (kColumns == 2) hn::StoreInterleaved2(v[0], v[1], d, woven);
    if constexpr (kColumns == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, woven);
    if constexpr (kColumns == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, woven);
    for (size_t i = 0; i < std::size(woven); i += hn::Lanes(d)) {
      T* const at = to + kColumns * row + i;
      (row == next && stream) ? hn::Stream(hn::Load(d, woven + i), d, at)
                              : hn::StoreU(hn::Load(d, woven + i), d, at);
    }
  }
  for (int c = 0; c < kColumns && rows < kLanes; ++c)
    CopyLine<T>(from[c], 1, to + c, kColumns, rows);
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

// Writes contiguous rows, which are copies of contiguous rows or, with kFills, of one element each.
// It uses the longest vector that fits in a row, and the last may overlap the one before it.
template <bool kFills, class T, size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>())>
void WriteRows(const T* from, T* to, const Plane& plane) {
  if constexpr (kLanes > 1) {
    if (plane.columns < kLanes) return WriteRows<kFills, T, kLanes / 2>(from, to, plane);
  }
  const hn::CappedTag<T, kLanes> d;
  const int64_t last = plane.columns - kLanes, from_row = plane.from.row, to_row = plane.to.row;
  for (int64_t row = 0, rows = plane.rows; row < rows; ++row) {
    const T* HWY_RESTRICT source = from + row * from_row;
    T* HWY_RESTRICT target = to + row * to_row;
    const auto move = [&](int64_t j) HWY_ATTR {
      hn::StoreU(kFills ? hn::Set(d, *source) : hn::LoadU(d, source + j), d, target + j);
    };
    if constexpr (kLanes == hn::MaxLanes(hn::ScalableTag<T>())) {
#pragma clang loop unroll(disable)
      for (int64_t j = 0; j < last; j += kLanes) {
        move(j);
        asm("");  // This keeps the compiler from turning the loop into a call of memcpy.
      }
    } else {
      move(0);
    }
    move(last);
  }
}

// Shorter rows do not repay a call, and have few whole cache lines to stream.
constexpr int64_t kMinToStream = 512, kMinToCall = 2048;

// On Zen 3, memcpy is eight times slower if the target lies just after the source within a page.
// That is where malloc puts the second of two tensors whose size is a multiple of a page.
void CopyBytes(const void* from, void* to, int64_t bytes) {
  constexpr uintptr_t kPage = 4096, kSlowGap = 32;
  const uintptr_t gap =
      (reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from)) % kPage;
  if (bytes < kMinToCall || gap == 0 || gap >= kSlowGap) return void(std::memcpy(to, from, bytes));
  WriteRows</*kFills=*/false>(static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to),
                              {1, bytes});
}

void CopyRowsOfBytes(const void* source, void* target, const Plane& plane) {
  const auto* from = static_cast<const uint8_t*>(source);
  auto* to = static_cast<uint8_t*>(target);
  if (plane.columns < (plane.stream ? kMinToStream : kMinToCall))
    return WriteRows</*kFills=*/false>(from, to, plane);
  for (int64_t row = 0; row < plane.rows; ++row) {
    if (plane.stream) {
      Stream(from + row * plane.from.row, to + row * plane.to.row, plane.columns);
    } else {
      CopyBytes(from + row * plane.from.row, to + row * plane.to.row, plane.columns);
    }
  }
}

// Transposes the largest squares that fit the matrix and the registers. The last on each axis may
// overlap the one before it.
template <class T, size_t kSide = std::min<size_t>(16, hn::MaxLanes(hn::ScalableTag<T>()))>
void TransposeSquares(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
                      int64_t columns) {
  if constexpr (kSide > 2) {
    if (std::min(rows, columns) < kSide)
      return TransposeSquares<T, kSide / 2>(from, from_stride, to, to_stride, rows, columns);
  }
  const hn::CappedTag<T, kSide> d;
  for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
    const int64_t row = std::min<int64_t>(next_row, rows - kSide);
    for (int64_t next_column = 0; next_column < columns; next_column += kSide) {
      const int64_t column = std::min<int64_t>(next_column, columns - kSide);
      Vectors<hn::Vec<decltype(d)>, kSide> square;
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSide; ++i)
        square[i] = hn::LoadU(d, from + (row + i) * from_stride + column);
      TransposeLanes(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSide; ++i)
        hn::StoreU(square[i], d, to + (column + i) * to_stride + row);
    }
  }
}

// The bytes of a block, which is as far as a cheap shuffle of bytes can reach.
constexpr int64_t kBlock = 16;

// Fills a vector with blocks that are `stride` bytes apart.
template <class D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const uint8_t* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == kBlock) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, LoadBlocks(half, from + hn::MaxLanes(half) / kBlock * stride, stride),
                       LoadBlocks(half, from, stride));
  }
}

// A square of bytes would fill only one block of each vector, so this transposes 16 rows in each
// block. It takes kColumns columns at a time, and if those are fewer than 16 the matrix must be
// contiguous.
template <int kColumns>
void TransposeBytes(const uint8_t* from, int64_t from_stride, uint8_t* to, int64_t to_stride,
                    int64_t rows, int64_t columns) {
  const hn::ScalableTag<uint8_t> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const int64_t step = kColumns < kBlock ? kBlock : from_stride;
  for (int64_t next_row = 0; next_row < rows; next_row += kLanes) {
    const int64_t row = std::min(next_row, rows - kLanes);
    for (int64_t next_column = 0; next_column < columns; next_column += kColumns) {
      const int64_t column = std::min(next_column, columns - kColumns);
      Vectors<hn::Vec<decltype(d)>, kColumns> lines;
#pragma GCC unroll 16
      for (int i = 0; i < kColumns; ++i)
        lines[i] =
            LoadBlocks(d, from + row * from_stride + column + i * step, kBlock * from_stride);
      // As in TransposeLanes, with a round for each bit of a row's number.
#pragma GCC unroll 4
      for (int round = 0; round < 4; ++round) {
        const auto before = lines;
#pragma GCC unroll 8
        for (int i = 0; i < kColumns / 2; ++i) {
          lines[2 * i] = hn::InterleaveLower(d, before[i], before[i + kColumns / 2]);
          lines[2 * i + 1] = hn::InterleaveUpper(d, before[i], before[i + kColumns / 2]);
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < kColumns; ++i)
        hn::StoreU(lines[i], d, to + (column + i) * to_stride + row);
    }
  }
}

// The rows of both matrices are contiguous. `from` has at least two rows and two columns.
template <class T>
void Transpose(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  if (columns <= kMaxBundle && from_stride == columns) {
    void* lines[kMaxBundle];
    for (int64_t i = 0; i < columns; ++i) lines[i] = to + i * to_stride;
    return Deinterleave<T>(from, lines, static_cast<int>(columns), rows);
  }
  if (rows <= kMaxBundle && to_stride == rows) {
    const void* lines[kMaxBundle];
    for (int64_t i = 0; i < rows; ++i) lines[i] = from + i * from_stride;
    return Interleave<T>(lines, to, static_cast<int>(rows), columns, /*stream=*/false);
  }
  if constexpr (sizeof(T) == 1) {
    if (rows >= hn::MaxLanes(hn::ScalableTag<T>())) {
      if (columns >= kBlock)
        return TransposeBytes<kBlock>(from, from_stride, to, to_stride, rows, columns);
      if (columns == 8 && from_stride == 8)
        return TransposeBytes<8>(from, from_stride, to, to_stride, rows, columns);
    }
  }
  TransposeSquares(from, from_stride, to, to_stride, rows, columns);
}

template <class T>
void CopyPlane(const void* source, void* target, const Plane& plane) {
  constexpr int64_t kWidth = sizeof(T);
  const auto* from = static_cast<const T*>(source);
  auto* to = static_cast<T*>(target);
  const auto [rows, columns, in, out, stream] = plane;
  if (in.column == 1 && out.column == 1) {
    return CopyRowsOfBytes(
        from, to, {rows, columns * kWidth, {in.row * kWidth, 1}, {out.row * kWidth, 1}, stream});
  }
  if (in.column == 0 && out.column == 1 && (columns > kMaxBundle || in.row != 1))
    return WriteRows</*kFills=*/true>(from, to, plane);
  if (std::min(rows, columns) > 1) {
    if (in.row == 1 && out.column == 1)
      return Transpose(from, in.column, to, out.row, columns, rows);
    if (in.column == 1 && out.row == 1)
      return Transpose(from, in.row, to, out.column, rows, columns);
  }
  for (int64_t row = 0; row < rows; ++row)
    CopyLine<T>(from + row * in.row, in.column, to + row * out.row, out.column, columns);
}

int64_t Target() { return HWY_TARGET; }

MoveKernels Find(int width) {
  return VisitWidth(width, []<class T>() {
    return MoveKernels{CopyPlane<T>,  CopyLine<T>, Deinterleave<T>,
                       Interleave<T>, CopyBytes,   Stream};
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
