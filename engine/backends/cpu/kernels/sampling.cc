#include <cmath>

#include "stillgraph/engine/backends/cpu/kernels/sampling_kernels.h"
#include "stillgraph/engine/core/internal/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/sampling.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

// Sums kVectors vectors of one row from `column` on, of which each has `lanes` lanes.
template <int kVectors, class T, class D>
HWY_INLINE void SumColumns(D d, const T* table, const WeightedRows::Term* begin,
                           const WeightedRows::Term* end, int64_t lanes, float* result) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  Vectors<hn::Vec<D>, kVectors> sums;
  for (auto& sum : sums) sum = hn::Zero(d);
#pragma clang loop unroll(disable)
  for (const WeightedRows::Term* term = begin; term != end; ++term) {
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(LoadAsNumbers(d, table + term->offset + v * kLanes, lanes),
                           hn::Set(d, term->weight), sums[v]);
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    lanes == kLanes ? hn::StoreU(sums[v], d, result + v * kLanes)
                    : hn::StoreN(sums[v], d, result + v * kLanes, lanes);
  }
}

template <class T, class D>
void SumRowsWith(D d, const WeightedRows& given) {
  const WeightedRows call = given;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  const T* const table = static_cast<const T*>(call.table);
  const WeightedRows::Term* begin = call.terms;
  for (int64_t row = 0; row < call.rows; ++row) {
    const WeightedRows::Term* const end = call.terms + call.ends[row];
    float* const result = call.result + row * call.result_stride;
    int64_t j = 0;
    if constexpr (kLanes == hn::MaxLanes(hn::ScalableTag<float>())) {
      for (; j + 4 * kLanes <= call.length; j += 4 * kLanes)
        SumColumns<4>(d, table + j, begin, end, kLanes, result + j);
      for (; j + kLanes <= call.length; j += kLanes)
        SumColumns<1>(d, table + j, begin, end, kLanes, result + j);
    }
    if (j < call.length) SumColumns<1>(d, table + j, begin, end, call.length - j, result + j);
    begin = end;
  }
}

// The channels of a pixel take a narrow vector, which seldom crosses into the next cache line.
template <class T>
void SumRows(const WeightedRows& call) {
  if (call.length == 1) return SumRowsWith<T>(hn::CappedTag<float, 1>(), call);
  if (call.length <= 4) return SumRowsWith<T>(hn::CappedTag<float, 4>(), call);
  SumRowsWith<T>(hn::ScalableTag<float>(), call);
}

WeightedRowsKernel FindSumRows(DType dtype) {
  return dtype == DType::kU8    ? SumRows<uint8_t>
         : dtype == DType::kU16 ? SumRows<uint16_t>
                                : SumRows<float>;
}

void BlendShuffled(const ShuffledRows& given) {
  const ShuffledRows call = given;
  const hn::ScalableTag<float> d;
  constexpr int64_t kLanes = hn::MaxLanes(d), kRows = ShuffledRows::kRows;
  const ShuffledRows::Shuffle* next = call.shuffles;
  for (int64_t j = 0; j < call.length; j += kLanes) {
    Vectors<hn::Vec<decltype(d)>, kRows> sums;
    for (auto& sum : sums) sum = hn::Zero(d);
#pragma clang loop unroll(disable)
    for (; next != call.shuffles + call.ends[j / kLanes]; ++next) {
      const auto lanes = hn::SetTableIndices(d, next->lanes);
      const auto weights = hn::LoadU(d, next->weights);
      const auto takes = hn::Ne(weights, hn::Zero(d));
      for (int64_t row = 0; row < kRows; ++row) {
        const auto x = hn::LoadU(d, call.table + row * call.table_stride + next->offset);
        sums[row] = hn::IfThenElse(
            takes, hn::MulAdd(hn::TableLookupLanes(x, lanes), weights, sums[row]), sums[row]);
      }
    }
#pragma GCC unroll 4
    for (int64_t row = 0; row < kRows; ++row) {
      if (row >= call.rows) break;
      float* const to = call.result + row * call.length + j;
      j + kLanes <= call.length ? hn::StoreU(sums[row], d, to)
                                : hn::StoreN(sums[row], d, to, call.length - j);
    }
  }
}

ShuffleKernels FindShuffles() { return {hn::MaxLanes(hn::ScalableTag<float>()), BlendShuffled}; }

template <class T>
void RoundTo(const float* from, int64_t count, void* result) {
  const hn::ScalableTag<float> d;
  constexpr int64_t kLanes = hn::MaxLanes(d), kVectors = 4;
  T* const to = static_cast<T*>(result);
  int64_t i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes)
    StoreNarrowed<kVectors>(
        [&](int k) HWY_ATTR { return hn::Round(hn::LoadU(d, from + i + k * kLanes)); }, to + i);
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < count; ++i) to[i] = Convert<T>(std::nearbyint(from[i]));
}

RoundKernel FindRound(DType dtype) {
  return dtype == DType::kU8    ? RoundTo<uint8_t>
         : dtype == DType::kU16 ? RoundTo<uint16_t>
                                : nullptr;
}

bool OverlapsAny(const BoxGroup* groups, int64_t count, const Box& box, float threshold) {
  const hn::ScalableTag<float> d;
  const auto area = hn::Set(d, box.area());
  for (const BoxGroup* group = groups; group != groups + count; ++group) {
    for (size_t i = 0; i < BoxGroup::kSize; i += hn::Lanes(d)) {
      // A NaN may be lost here, but it stays in its box's area.
      const auto low = [&](int axis) HWY_ATTR {
        return hn::Max(hn::LoadU(d, group->low[axis] + i), hn::Set(d, box.low[axis]));
      };
      const auto high = [&](int axis) HWY_ATTR {
        return hn::Min(hn::LoadU(d, group->high[axis] + i), hn::Set(d, box.high[axis]));
      };
      const auto meet = hn::And(hn::Lt(low(0), high(0)), hn::Lt(low(1), high(1)));
      if (hn::AllFalse(d, meet)) continue;
      const auto side = [&](int axis) HWY_ATTR {
        return hn::Sub(hn::LoadU(d, group->high[axis] + i), hn::LoadU(d, group->low[axis] + i));
      };
      const auto shared = hn::Mul(hn::Sub(high(0), low(0)), hn::Sub(high(1), low(1)));
      const auto other_area = hn::Mul(side(0), side(1));
      const auto ratio = hn::Div(shared, hn::Sub(hn::Add(other_area, area), shared));
      if (!hn::AllFalse(d, hn::And(meet, hn::Gt(ratio, hn::Set(d, threshold))))) return true;
    }
  }
  return false;
}

OverlapKernel FindOverlap() { return OverlapsAny; }

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(FindSumRows);
HWY_EXPORT(FindOverlap);
HWY_EXPORT(FindRound);
HWY_EXPORT(FindShuffles);

ShuffleKernels FindShuffleKernels() { return HWY_DYNAMIC_DISPATCH(FindShuffles)(); }

RoundKernel FindRoundKernel(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindRound)(dtype); }

WeightedRowsKernel FindWeightedRowsKernel(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindSumRows)(dtype);
}

OverlapKernel FindOverlapKernel() { return HWY_DYNAMIC_DISPATCH(FindOverlap)(); }

}  // namespace stillgraph::internal
#endif
