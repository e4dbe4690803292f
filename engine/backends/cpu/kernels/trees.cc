// The ranks of features, and small trees, of which every split is tested for a vector of rows or of
// trees at a time.
#include <cmath>

#include "stillgraph/engine/backends/cpu/kernels/tree_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/trees.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<int8_t>;
constexpr int64_t kLanes = hn::MaxLanes(D());
// Each split waits for the one before, which this many vectors hide.
constexpr int kVectors = HWY_TARGET == HWY_EMU128 ? 1 : 4;

// Descends each feature's search tree. The number of a node's cuts that are below the value picks
// the next node, and on the last level it completes the rank.
template <class T>
void FindKeys(absl::Span<const CutFeature> features, const void* all_cuts, const KeyBlock& given) {
  constexpr int kFanOut = CutFeature::kFanOut;
  const hn::CappedTag<T, kFanOut> d;
  const KeyBlock block = given;
  const T* const cuts = static_cast<const T*>(all_cuts);
  uint32_t* keys = block.keys;
  for (const CutFeature& feature : features) {
    const T* x = static_cast<const T*>(block.x) + feature.column * block.x_column_stride;
    const uint32_t levels = feature.levels;
    for (int64_t row = 0; row < block.rows; ++row, x += block.x_row_stride) {
      const auto value = hn::Set(d, *x);
      size_t below = 0;
#pragma clang loop unroll(disable)
      for (uint32_t level = 0; level < levels; ++level) {
        below *= kFanOut;
        const T* const node = cuts + feature.starts[level] + below;
        for (size_t i = 0; i < kFanOut; i += hn::Lanes(d))
          below += hn::CountTrue(d, hn::Lt(hn::LoadU(d, node + i), value));
      }
      // No cut is below a NaN, so its first key is 0, and its second wraps around to the highest.
      const uint32_t is_nan = std::isnan(*x), rank = below + 1 - is_nan;
      keys[row * block.row_stride] = rank;
      keys[row * block.row_stride + block.key_stride] = rank - is_nan;
    }
    keys += 2 * block.key_stride;
  }
}

void FillPlane(const uint32_t* keys, const KeyPlane& plane, uint8_t* bytes) {
  const hn::ScalableTag<uint32_t> d;
  const hn::Rebind<uint8_t, decltype(d)> narrow;
  const auto mask = hn::Set(d, plane.mask), base = hn::Set(d, plane.base);
  const int shift = static_cast<int>(plane.shift);
  for (int64_t i = 0; i < kPlaneRows; i += hn::Lanes(d)) {
    const auto part = hn::And(hn::ShiftRightSame(hn::LoadU(d, keys + i), shift), mask);
    const auto clamped = hn::Min(hn::Sub(hn::Max(part, base), base), hn::Set(d, 255));
    hn::StoreU(hn::Xor(hn::TruncateTo(narrow, clamped), hn::Set(narrow, 128)), narrow, bytes + i);
  }
}

// Each lane is a row, and `at` is the leftmost leaf that it may still reach.
template <bool kMasks>
void Select(absl::Span<const ByteSplit> splits, const uint8_t* planes, uint8_t* leaves) {
  const D d;
  const auto splat = [&](uint8_t byte) HWY_ATTR { return hn::Set(d, static_cast<int8_t>(byte)); };
  hn::Vec<D> at[kVectors];
  for (hn::Vec<D>& each : at) each = hn::Zero(d);
  for (const ByteSplit& split : splits) {
    const auto* const plane = reinterpret_cast<const int8_t*>(planes + split.plane * kPlaneRows);
    const auto limit = splat(split.limit), first = splat(split.first);
    const auto middle = splat(split.middle), mask = splat(split.mask);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      auto bytes = hn::LoadU(d, plane + v * kLanes);
      if constexpr (kMasks) bytes = hn::And(bytes, mask);
      at[v] = hn::IfThenElse(hn::And(hn::Gt(bytes, limit), hn::Eq(at[v], first)), middle, at[v]);
    }
  }
  for (int v = 0; v < kVectors; ++v)
    hn::StoreU(at[v], d, reinterpret_cast<int8_t*>(leaves) + v * kLanes);
}

void SelectForRows(absl::Span<const ByteSplit> splits, bool masks, const uint8_t* planes,
                   int64_t rows, uint8_t* leaves) {
  for (int64_t row = 0; row < rows; row += kVectors * kLanes)
    (masks ? Select<true> : Select<false>)(splits, planes + row, leaves + row);
}

// Each lane is a tree, so each needs the row's byte of another plane.
void SelectForTrees(absl::Span<const ByteSplits> splits, const uint8_t* bytes, int64_t planes,
                    uint8_t* leaves) {
  const D d;
  const auto load = [&](const uint8_t* from)
                        HWY_ATTR { return hn::LoadU(d, reinterpret_cast<const int8_t*>(from)); };
  for (int64_t tree = 0; tree < ByteSplits::kTrees; tree += kLanes) {
    auto at = hn::Zero(d);
    for (const ByteSplits& split : splits) {
      // A shuffle picks among 16 bytes.
      const auto plane = load(split.plane + tree), within = hn::And(plane, hn::Set(d, 15));
      auto found = hn::Zero(d), wanted = within;
#pragma clang loop unroll(disable)
      for (int64_t first = 0; first < planes; first += 16) {
        const auto part = hn::LoadDup128(d, reinterpret_cast<const int8_t*>(bytes) + first);
        found = hn::IfThenElse(hn::Eq(plane, wanted), hn::TableLookupBytes(part, within), found);
        wanted = hn::Add(wanted, hn::Set(d, 16));
      }
      const auto is_above =
          hn::Gt(hn::And(found, load(split.mask + tree)), load(split.limit + tree));
      at = hn::IfThenElse(hn::And(is_above, hn::Eq(at, load(split.first + tree))),
                          load(split.middle + tree), at);
    }
    hn::StoreU(at, d, reinterpret_cast<int8_t*>(leaves) + tree);
  }
}

TreeKernels Find(DType dtype) {
  return {dtype == DType::kF32 ? FindKeys<float> : FindKeys<double>,
          FillPlane,
          SelectForRows,
          SelectForTrees,
          kLanes,
          kVectors * kLanes};
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

TreeKernels FindTreeKernels(DType dtype) { return HWY_DYNAMIC_DISPATCH(Find)(dtype); }

}  // namespace stillgraph::internal
#endif
