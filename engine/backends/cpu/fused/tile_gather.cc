#include "stillgraph/engine/backends/cpu/fused/tile_gather.h"

#include <algorithm>
#include <cstring>

#include "hwy/cache_control.h"
#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::internal {
namespace {

// An embedding is a few vectors long, for which a call of memcpy costs more than the copy.
inline void CopyRow(const void* from, void* to, int64_t bytes) {
  constexpr int64_t kPiece = 32, kLong = 256;
  if (bytes % kPiece != 0 || bytes > kLong) return void(std::memcpy(to, from, bytes));
#pragma clang loop unroll(disable)
  for (int64_t at = 0; at < bytes; at += kPiece) {
    std::memcpy(static_cast<std::byte*>(to) + at, static_cast<const std::byte*>(from) + at, kPiece);
    asm("");  // This keeps the compiler from turning the loop back into a call of memcpy.
  }
}

template <class T, class Index>
void GatherPlane(const TileGather::Plane& shared, const void* table, const void* indices,
                 void* result) {
  const TileGather::Plane plane = shared;
  const auto position_of = [&](int64_t index) {
    if (static_cast<uint64_t>(index) >= plane.size) [[unlikely]] {
      index = std::clamp<int64_t>(FromStart(index, plane.size), 0, plane.size - 1);
    }
    return index;
  };
  const auto offset_of = [&](int64_t index) { return position_of(index) * plane.stride; };
  if (plane.index_column == 0 && plane.table_column == 1) {
    const auto row_at = [&](int64_t r) {
      return static_cast<const T*>(table) + r * plane.table_row +
             offset_of(static_cast<const Index*>(indices)[r * plane.index_row]);
    };
    // Row `later` is prefetched, a few rows before it is copied as row `r`. The processor's own
    // prefetcher takes over within a long row.
    constexpr int64_t kRowsAhead = 8;
    const int64_t prefetched = std::min<int64_t>(plane.columns, 4 * kCacheLine / sizeof(T));
    for (int64_t r = -std::min(kRowsAhead, plane.rows), later = 0; r < plane.rows; ++r, ++later) {
      if (later < plane.rows) {
        const T* const row = row_at(later);
        for (int64_t j = 0; j < prefetched; j += kCacheLine / sizeof(T)) hwy::Prefetch(row + j);
      }
      if (r >= 0)
        CopyRow(row_at(r), static_cast<T*>(result) + r * plane.columns, plane.columns * sizeof(T));
    }
    return;
  }
  for (int64_t r = 0; r < plane.rows; ++r) {
    const T* from = static_cast<const T*>(table) + r * plane.table_row;
    const Index* index = static_cast<const Index*>(indices) + r * plane.index_row;
    T* __restrict to = static_cast<T*>(result) + r * plane.columns;
    // With fewer instructions for each element, more cache misses overlap.
    if (plane.index_column == 1 && plane.table_column == 0 && plane.stride == 1) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < plane.columns; ++j)
        std::memcpy(to + j, from + position_of(index[j]), sizeof(T));
      continue;
    }
    for (int64_t j = 0; j < plane.columns; ++j) {
      std::memcpy(to + j, from + offset_of(index[j * plane.index_column]) + j * plane.table_column,
                  sizeof(T));
    }
  }
}

}  // namespace

TileGather::TileGather(const Region::Gather& gather, DType index_dtype)
    : gather_(gather), table_(gather.table), kernel_(VisitWidth(table_.width(), [&]<class T>() {
        return index_dtype == DType::kU8    ? GatherPlane<T, uint8_t>
               : index_dtype == DType::kI32 ? GatherPlane<T, int32_t>
                                            : GatherPlane<T, int64_t>;
      })) {
  if (index_dtype == DType::kU8 && table_.width() == 1) look_up_ = FindLookUpKernel();
  if (gather.indices) indices_.emplace(*gather.indices);
}

void TileGather::Bind(Sizer& size_of) {
  size_ = size_of(gather_.size);
  stride_ = size_of(gather_.stride);
}

void TileGather::Fill(const Tile& tile, const Frame& frame, const std::byte* index_register,
                      std::byte* result) const {
  if (size_ == 0) {
    std::memset(result, 0, tile.elements * table_.width());
  } else if (indices_) {
    FillFrom(0, tile, table_.Locate(tile, frame), indices_->Locate(tile, frame), result);
  } else if (look_up_ != nullptr && size_ > UINT8_MAX && stride_ == 1) {
    look_up_(reinterpret_cast<const uint8_t*>(table_.Locate(tile, frame)),
             reinterpret_cast<const uint8_t*>(index_register), tile.elements,
             reinterpret_cast<uint8_t*>(result));
  } else {
    kernel_(
        {.rows = 1, .columns = tile.elements, .index_column = 1, .size = size_, .stride = stride_},
        table_.Locate(tile, frame), index_register, result);
  }
}

std::byte* TileGather::FillFrom(int axis, const Tile& tile, const std::byte* table,
                                const std::byte* indices, std::byte* result) const {
  const int last = table_.tile_rank() - 1;
  const auto size_of = [&](int a) { return table_.ExtentOf(tile, a); };
  const int64_t *table_strides = table_.tile_strides(), *index_strides = indices_->tile_strides();
  if (axis + 1 >= last) {
    const Plane plane{axis < last ? size_of(axis) : 1,
                      size_of(last),
                      table_strides[axis],
                      table_strides[last],
                      index_strides[axis],
                      index_strides[last],
                      size_,
                      stride_};
    kernel_(plane, table, indices, result);
    return result + plane.rows * plane.columns * table_.width();
  }
  for (int64_t i = 0; i < size_of(axis); ++i) {
    result = FillFrom(axis + 1, tile, table + i * table_strides[axis] * table_.width(),
                      indices + i * index_strides[axis] * indices_->width(), result);
  }
  return result;
}

}  // namespace stillgraph::internal
