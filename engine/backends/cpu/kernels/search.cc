// Searches. Values go through the table in batches, a level at a time, so that the cache misses
// of a whole batch overlap and no branch depends on the data.
#include <algorithm>

#include "hwy/cache_control.h"
#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/search.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kBatch = 64;

template <class T>
constexpr int64_t kNodeKeys = SearchTree::kNodeBytes / sizeof(T);

// Whether a key is counted. A NaN in the table never is, which is right unless the value is NaN.
template <bool kRight, class T>
HWY_INLINE bool Counts(T key, T value) {
  return kRight ? key <= value : key < value;
}

template <bool kRight, class T>
HWY_INLINE int64_t CountInNode(const T* node, T value) {
  const hn::CappedTag<T, kNodeKeys<T>> d;
  const auto v = hn::Set(d, value);
  int64_t count = 0;
  for (int64_t i = 0; i < kNodeKeys<T>; i += hn::Lanes(d)) {
    const auto keys = hn::LoadU(d, node + i);
    count += hn::CountTrue(d, kRight ? hn::Le(keys, v) : hn::Lt(keys, v));
  }
  return count;
}

// `top` is the top level, padded to a whole node.
template <bool kRight, class T>
HWY_INLINE void Descend(const SearchTree& tree, const T* top, const T* values, int64_t count,
                        int64_t* HWY_RESTRICT found) {
  const int64_t top_size = tree.sizes[tree.levels - 1];
  for (int64_t i = 0; i < count; ++i)
    found[i] = std::min(CountInNode<kRight>(top, values[i]), top_size);
  for (int level = tree.levels - 2; level >= 0; --level) {
    const T* keys = static_cast<const T*>(tree.keys[level]);
    // The last node may be short. It then borrows keys from the one before, which all count.
    const int64_t last_start = tree.sizes[level] - kNodeKeys<T>;
    for (int64_t i = 0; i < count; ++i) found[i] = std::min(found[i] * kNodeKeys<T>, last_start);
    if (constexpr int64_t kCachedBytes = 32 << 10; last_start * sizeof(T) > kCachedBytes) {
      for (int64_t i = 0; i < count; ++i) {
        hwy::Prefetch(keys + found[i]);
        // The table need not be aligned, so a node may straddle two cache lines.
        hwy::Prefetch(keys + found[i] + kNodeKeys<T> - 1);
      }
    }
    for (int64_t i = 0; i < count; ++i) found[i] += CountInNode<kRight>(keys + found[i], values[i]);
  }
}

// Each of `found` begins as the start of its value's table.
template <bool kRight, class T>
HWY_INLINE void Bisect(const T* table, int64_t size, const T* values, int64_t count,
                       int64_t* HWY_RESTRICT found) {
  for (int64_t left = size; left > 1; left -= left / 2) {
    const int64_t half = left / 2;
    for (int64_t i = 0; i < count; ++i) {
      found[i] +=
          half & -static_cast<int64_t>(Counts<kRight>(table[found[i] + half - 1], values[i]));
    }
  }
  for (int64_t i = 0; i < count; ++i) found[i] += Counts<kRight>(table[found[i]], values[i]);
}

template <class T>
int64_t CountNumbers(const T* table, int64_t size) {
  int64_t low = 0;
  for (int64_t high = size; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    std::isnan(table[middle]) ? high = middle : low = middle + 1;
  }
  return low;
}

HWY_INLINE void StoreIndices(const int64_t* found, int64_t count, void* indices, int64_t first,
                             DType dtype) {
  if (dtype == DType::kI32) {
    std::copy_n(found, count, static_cast<int32_t*>(indices) + first);
  } else {
    std::copy_n(found, count, static_cast<int64_t*>(indices) + first);
  }
}

template <bool kRight, class T>
void Search(const SearchTree& tree, const void* all_values, int64_t total, void* indices,
            DType index_dtype) {
  const T* table = static_cast<const T*>(tree.keys[0]);
  const int64_t top_size = tree.sizes[tree.levels - 1];
  const bool descend = top_size <= kNodeKeys<T>;
  T top[kNodeKeys<T>];
  if (descend) {
    // The top node is padded with the largest key. Padding is counted only if every true key is,
    // and is then subtracted again.
    std::fill_n(top, kNodeKeys<T>, Float<T> ? std::numeric_limits<T>::quiet_NaN() : Highest<T>());
    std::copy_n(static_cast<const T*>(tree.keys[tree.levels - 1]), top_size, top);
  }
  int64_t place_of_nan = kRight ? tree.sizes[0] : -1;

  for (int64_t begin = 0; begin < total; begin += kBatch) {
    const int64_t count = std::min(kBatch, total - begin);
    const T* values = static_cast<const T*>(all_values) + begin;
    int64_t found[kBatch];
    if (descend) {
      Descend<kRight>(tree, top, values, count, found);
    } else {
      std::fill_n(found, count, 0);
      Bisect<kRight>(table, tree.sizes[0], values, count, found);
    }
    int nans = 0;
    for (int64_t i = 0; i < count; ++i) nans += std::isnan(values[i]);
    if (nans > 0) {
      if (place_of_nan < 0) place_of_nan = CountNumbers(table, tree.sizes[0]);
      for (int64_t i = 0; i < count; ++i)
        found[i] = std::isnan(values[i]) ? place_of_nan : found[i];
    }
    StoreIndices(found, count, indices, begin, index_dtype);
  }
}

template <bool kRight, class T>
void SearchMany(const void* all_tables, int64_t length, int64_t rows, const void* all_values,
                int64_t values_per_row, void* indices, DType index_dtype) {
  const T* tables = static_cast<const T*>(all_tables);
  int64_t start = 0, column = 0;
  for (int64_t begin = 0, total = rows * values_per_row; begin < total; begin += kBatch) {
    const int64_t count = std::min(kBatch, total - begin);
    const T* values = static_cast<const T*>(all_values) + begin;
    int64_t starts[kBatch], found[kBatch];
    for (int64_t i = 0; i < count; ++i) {
      found[i] = starts[i] = start;
      if (++column < values_per_row) continue;
      column = 0;
      start += length;
    }
    Bisect<kRight>(tables, length, values, count, found);
    for (int64_t i = 0; i < count; ++i) {
      found[i] -= starts[i];
      if (std::isnan(values[i]))
        found[i] = kRight ? length : CountNumbers(tables + starts[i], length);
    }
    StoreIndices(found, count, indices, begin, index_dtype);
  }
}

template <bool kRight, class T>
constexpr SearchKernels kKernels = {Search<kRight, T>, SearchMany<kRight, T>};

SearchKernels Find(DType dtype, bool right) {
  return VisitDType(dtype, [&]<class T>() -> SearchKernels {
    if constexpr (sizeof(T) >= 4) return right ? kKernels<true, T> : kKernels<false, T>;
    return {};
  });
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

SearchKernels FindSearchKernels(DType dtype, bool right) {
  return HWY_DYNAMIC_DISPATCH(Find)(dtype, right);
}

}  // namespace stillgraph::internal
#endif
