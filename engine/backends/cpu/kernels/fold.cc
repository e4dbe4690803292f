#include <bit>
#include <utility>

#include "stillgraph/engine/backends/cpu/kernels/fold_kernels.h"
#include "stillgraph/engine/ir/median_network.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/fold.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE T FromBits(uint32_t bits) {
  if constexpr (hwy::IsFloat<T>()) return std::bit_cast<T>(bits);
  return static_cast<T>(bits);
}

// Folds as many blocks of kVectors vectors as there are from `i` on, and returns where they end.
template <int kVectors, MapFn kFn, class Term, class T>
HWY_INLINE size_t FoldBlocks(const FoldCall& call, size_t i) {
  const hn::ScalableTag<T> d;
  constexpr size_t kLanes = hn::MaxLanes(d);
  const T start = kFn == MapFn::kAdd       ? FromBits<T>(call.start)
                  : kFn == MapFn::kMinimum ? hwy::HighestValue<T>()
                                           : hwy::LowestValue<T>();
  for (; i + kVectors * kLanes <= call.count; i += kVectors * kLanes) {
    Vectors<hn::Vec<decltype(d)>, kVectors> totals;
    for (auto& total : totals) total = hn::Set(d, start);
#pragma clang loop unroll(disable)
    for (const FoldTerm* term = call.begin; term != call.end; ++term) {
      const Term* const from = reinterpret_cast<const Term*>(call.registers[term->value]) + i;
      const auto weight = hn::Set(d, FromBits<T>(term->weight));
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        const auto x = LoadAsNumbers(d, from + v * kLanes, kLanes);
        totals[v] = kFn == MapFn::kMinimum   ? hn::Min(totals[v], x)
                    : kFn == MapFn::kMaximum ? hn::Max(totals[v], x)
                                             : hn::Add(totals[v], hn::Mul(x, weight));
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (kFn == MapFn::kAdd && !hwy::IsFloat<T>())
        totals[v] = hn::ShiftRightSame(totals[v], call.shift);
      hn::StoreU(totals[v], d, static_cast<T*>(call.result) + i + v * kLanes);
    }
  }
  return i;
}

template <MapFn kFn, class Term, class T = Term>
void Fold(const FoldCall& given) {
  const FoldCall call = given;
  size_t done = 0;
  // So many emulated vectors would not stay in registers.
  if constexpr (HWY_TARGET != HWY_EMU128) done = FoldBlocks<8, kFn, Term, T>(call, done);
  done = FoldBlocks<3, kFn, Term, T>(call, done);
  FoldBlocks<1, kFn, Term, T>(call, done);
}

template <class T>
FoldKernel SumInto(DType terms, DType result) {
  constexpr MapFn kAdd = MapFn::kAdd;
  if (terms == result) return Fold<kAdd, T>;
  if (terms == DType::kU8) return Fold<kAdd, uint8_t, T>;
  return terms == DType::kU16 ? Fold<kAdd, uint16_t, T> : nullptr;
}

FoldKernel Find(MapFn fn, DType terms, DType result) {
  using enum DType;
  using enum MapFn;
  if (fn == kAdd) {
    if (result == kF32) return SumInto<float>(terms, result);
    // Signed integers that wrap have the same bits.
    if (result == kU16 || result == kI16) return SumInto<uint16_t>(terms, result);
    return result == kU32 || result == kI32 ? SumInto<uint32_t>(terms, result) : nullptr;
  }
  if (terms != result) return nullptr;
  if (result == kU8 || result == kBool)
    return fn == kMinimum ? Fold<kMinimum, uint8_t> : Fold<kMaximum, uint8_t>;
  if (result == kU16) return fn == kMinimum ? Fold<kMinimum, uint16_t> : Fold<kMaximum, uint16_t>;
  return nullptr;
}

template <int kSide>
constexpr MedianNetwork kNetwork(kSide);

template <class V>
HWY_INLINE void Order(V& low, V& high) {
  const V smaller = SmallerLanes(low, high);
  high = LargerLanes(low, high);
  low = smaller;
}

template <int kSide, class Square, size_t... kSteps>
HWY_INLINE void OrderAll(Square& places, std::index_sequence<kSteps...>) {
  constexpr const auto& kList = kNetwork<kSide>.comparisons;
  if constexpr (HWY_TARGET == HWY_EMU128) {
    // The portable vectors are loops, and a compiler takes minutes over a whole network of those.
#pragma clang loop unroll(disable)
    for (size_t i = 0; i < sizeof...(kSteps); ++i)
      Order(places[kList[i].low], places[kList[i].high]);
  } else {
    (Order(std::get<kList[kSteps].low>(places), std::get<kList[kSteps].high>(places)), ...);
  }
}

template <int kSide, class T>
void Median(const FoldCall& given) {
  const FoldCall call = given;
  const hn::ScalableTag<T> d;
  const T* arrays[kSide * kSide];
  for (int k = 0; k < kSide * kSide; ++k)
    arrays[k] = reinterpret_cast<const T*>(call.registers[call.begin[k].value]);
#pragma clang loop unroll(disable) vectorize(disable)
  for (size_t i = 0; i < call.count; i += hn::Lanes(d)) {
    Vectors<hn::Vec<decltype(d)>, kSide * kSide> places;
#pragma GCC unroll 25
    for (int k = 0; k < kSide * kSide; ++k) places[k] = hn::LoadU(d, arrays[k] + i);
    OrderAll<kSide>(places, std::make_index_sequence<kNetwork<kSide>.count>());
    hn::StoreU(places[kNetwork<kSide>.median], d, static_cast<T*>(call.result) + i);
  }
}

template <int kSide>
FoldKernel MedianOf(DType dtype) {
  return dtype == DType::kF32   ? Median<kSide, float>
         : dtype == DType::kI16 ? Median<kSide, int16_t>
         : dtype == DType::kU16 ? Median<kSide, uint16_t>
                                : Median<kSide, uint8_t>;
}

FoldKernel FindMedian(int64_t side, DType dtype) {
  return side == 3 ? MedianOf<3>(dtype) : MedianOf<kMaxMedianSide>(dtype);
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);
HWY_EXPORT(FindMedian);

FoldKernel FindMedianKernel(int64_t side, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindMedian)(side, dtype);
}

FoldKernel FindFoldKernel(MapFn fn, DType terms, DType result) {
  return HWY_DYNAMIC_DISPATCH(Find)(fn, terms, result);
}

}  // namespace stillgraph::internal
#endif
