// The exact element-wise kernels, casts aside.
#include <bit>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/map.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/operands-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

// Packs as many comparison masks over T as fill one vector of Lane, each lane 0 or -1.
template <class Lane, class T, class MaskAt>
HWY_INLINE auto PackMasks(const MaskAt& mask_at, size_t i) {
  const hn::ScalableTag<Lane> d;
  if constexpr (sizeof(Lane) == sizeof(T)) {
    return hn::BitCast(d, hn::VecFromMask(hn::ScalableTag<T>(), mask_at(i)));
  } else {
    const auto low = PackMasks<hwy::MakeWide<Lane>, T>(mask_at, i);
    const auto high = PackMasks<hwy::MakeWide<Lane>, T>(mask_at, i + hn::Lanes(d) / 2);
    if constexpr (sizeof(Lane) == 4) {
      return hn::ConcatEven(d, hn::BitCast(d, high), hn::BitCast(d, low));
    } else {
      return hn::OrderedDemote2To(d, low, high);
    }
  }
}

template <class T, class MaskAt>
HWY_INLINE void FillBools(const MapCall& call, const MaskAt mask_at) {
  Fill<int8_t>(call, [=](size_t i) HWY_ATTR { return hn::Abs(PackMasks<int8_t, T>(mask_at, i)); });
}

template <class V>
HWY_INLINE V SquareRoot(V x) {
#if HWY_TARGET == HWY_EMU128
  // Highway's portable square root may be an approximation.
  for (size_t i = 0; i < hn::Lanes(hn::DFromV<V>()); ++i) {
    x = hn::InsertLane(x, i, std::sqrt(hn::ExtractLane(x, i)));
  }
  return x;
#else
  return hn::Sqrt(x);
#endif
}

template <bool kLeft, class V>
HWY_INLINE V Shift(V x, V y) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto most = hn::Set(du, 8 * sizeof(hn::TFromV<V>) - 1);
  const V count = hn::BitCast(d, hn::Min(hn::BitCast(du, y), most));
  const V shifted = kLeft ? hn::Shl(x, count) : hn::Shr(x, count);
  return hwy::IsSigned<hn::TFromV<V>>() ? shifted : hn::IfThenElseZero(hn::Eq(count, y), shifted);
}

// A vector, or a mask for a comparison. Functions of one operand ignore `y`.
template <MapFn kFn, class V>
HWY_INLINE auto Compute(V x, V y) {
  using enum MapFn;
  if constexpr (kFn == kAdd) return hn::Add(x, y);
  if constexpr (kFn == kSubtract) return hn::Sub(x, y);
  if constexpr (kFn == kMultiply) return hn::Mul(x, y);
  if constexpr (kFn == kDivide) return DivideFloats(x, y);
  if constexpr (kFn == kMinimum) return SmallerLanes(x, y);
  if constexpr (kFn == kMaximum) return LargerLanes(x, y);
  if constexpr (kFn == kAbs) return hn::Abs(x);
  if constexpr (kFn == kNegate) return hn::Neg(x);
  // Not every target keeps the sign of a result of zero.
  if constexpr (kFn == kFloor) return hn::CopySign(hn::Floor(x), x);
  if constexpr (kFn == kCeil) return hn::CopySign(hn::Ceil(x), x);
  if constexpr (kFn == kTruncate) return hn::CopySign(hn::Trunc(x), x);
  if constexpr (kFn == kRoundEven) return hn::CopySign(hn::Round(x), x);
  if constexpr (kFn == kEqual) return hn::Eq(x, y);
  if constexpr (kFn == kNotEqual) return hn::Not(hn::Eq(x, y));  // Ne may be false for NaN.
  if constexpr (kFn == kLess) return hn::Lt(x, y);
  if constexpr (kFn == kLessEqual) return hn::Le(x, y);
  if constexpr (kFn == kAnd) return hn::And(x, y);
  if constexpr (kFn == kOr) return hn::Or(x, y);
  if constexpr (kFn == kXor) return hn::Xor(x, y);
  if constexpr (kFn == kShiftLeft || kFn == kShiftRight) return Shift<kFn == kShiftLeft>(x, y);
  if constexpr (kFn == kSqrt) return SquareRoot(x);
  if constexpr (kFn == kCopySign) return hn::CopySign(x, y);
}

template <MapFn kFn, class T, class X, class Y>
HWY_INLINE void FillFrom(const MapCall& call, const X x, const Y y) {
  const auto value_at = [=](size_t i) HWY_ATTR { return Compute<kFn>(x(i), y(i)); };
  if constexpr (IsPredicate(kFn)) {
    FillBools<T>(call, value_at);
  } else {
    Fill<T>(call, value_at);
  }
}

template <MapFn kFn, class T>
void Unary(const MapCall& call) {
  const ArrayOperand<T> x(call, 0);
  FillFrom<kFn, T>(call, x, x);
}

template <MapFn kFn, class T>
void Binary(const MapCall& call) {
  using Array = ArrayOperand<T>;
  using Splat = SplatOperand<T>;
  // The portable target is built for size.
  if constexpr (HWY_TARGET == HWY_EMU128) {
    FillFrom<kFn, T>(call, AnyOperand<T>(call, 0), AnyOperand<T>(call, 1));
  } else if (call.mask[0] == 0) {
    FillFrom<kFn, T>(call, Splat(call, 0), AnyOperand<T>(call, 1));
  } else if (call.mask[1] == 0) {
    FillFrom<kFn, T>(call, Array(call, 0), Splat(call, 1));
  } else {
    FillFrom<kFn, T>(call, Array(call, 0), Array(call, 1));
  }
}

// For functions too rare to repay a loop for each kind of operand.
template <MapFn kFn, class T>
void RareBinary(const MapCall& call) {
  FillFrom<kFn, T>(call, AnyOperand<T>(call, 0), AnyOperand<T>(call, 1));
}

template <class T>
void Distance(const MapCall& call) {
  const auto fill = [&](const auto x, const auto y) HWY_ATTR {
    Fill<T>(call,
            [=](size_t i) HWY_ATTR { return hn::Sub(hn::Max(x(i), y(i)), hn::Min(x(i), y(i))); });
  };
  if (call.mask[0] != 0 && call.mask[1] != 0)
    return fill(ArrayOperand<T>(call, 0), ArrayOperand<T>(call, 1));
  fill(AnyOperand<T>(call, 0), AnyOperand<T>(call, 1));
}

template <MapFn kFn, class T>
void MultiplyThen(const MapCall& call) {
  const auto fill = [&](const auto x, const auto y) HWY_ATTR {
    const auto product = [=](size_t i) HWY_ATTR { return hn::Mul(x(i), y(i)); };
    FillFrom<kFn, T>(call, AnyOperand<T>(call, 2), product);
  };
  if (HWY_TARGET != HWY_EMU128 && call.mask[0] != 0 && call.mask[1] == 0) {
    fill(ArrayOperand<T>(call, 0), SplatOperand<T>(call, 1));
  } else {
    fill(AnyOperand<T>(call, 0), AnyOperand<T>(call, 1));
  }
}

// On the bits: without its sign, a NaN is above infinity and every finite number is below.
template <MapFn kFn, class T>
void Classify(const MapCall& call) {
  using Bits = hwy::SignedFromSize<sizeof(T)>;
  const ArrayOperand<Bits> bits(call, 0);
  const auto infinity = std::bit_cast<Bits>(Highest<T>());
  FillBools<Bits>(call, [=](size_t i) HWY_ATTR {
    const hn::ScalableTag<Bits> d;
    if (i * sizeof(T) % 64 == 0) PrefetchAhead(bits.data + i, 1);
    const auto magnitude = hn::And(bits(i), hn::Set(d, hwy::LimitsMax<Bits>()));
    if constexpr (kFn == MapFn::kIsNan) return hn::Gt(magnitude, hn::Set(d, infinity));
    if constexpr (kFn == MapFn::kIsInf) return hn::Eq(magnitude, hn::Set(d, infinity));
    if constexpr (kFn == MapFn::kIsFinite) return hn::Lt(magnitude, hn::Set(d, infinity));
  });
}

template <class T>
void Select(const MapCall& call) {
  const AnyOperand<uint8_t> condition(call, 0);
  const AnyOperand<T> if_true(call, 1), if_false(call, 2);
  Fill<T>(call, [=](size_t i) HWY_ATTR {
    const hn::ScalableTag<T> d;
    const auto flags = LoadWidened(d, condition.data + (i & condition.mask));
    return hn::IfThenElse(hn::Eq(flags, hn::Zero(d)), if_false(i), if_true(i));
  });
}

// Division by an unsigned number that does not change, as a multiplication and two shifts
// (Granlund and Montgomery, "Division by invariant integers using multiplication").
template <class U>
class InvariantDivisor {
 public:
  explicit InvariantDivisor(U divisor) {
    const int log = std::bit_width<U>(divisor - 1);
    const unsigned __int128 excess = (static_cast<unsigned __int128>(1) << log) - divisor;
    multiplier_ = static_cast<U>((excess << (8 * sizeof(U))) / divisor + 1);
    first_shift_ = std::min(log, 1);
    second_shift_ = log - first_shift_;
  }

  template <class V>
  HWY_INLINE V operator()(V x, V) const {
    const V high = hn::MulHigh(x, hn::Set(hn::DFromV<V>(), multiplier_));
    const V sum = hn::Add(high, hn::ShiftRightSame(hn::Sub(x, high), first_shift_));
    return hn::ShiftRightSame(sum, second_shift_);
  }

 private:
  U multiplier_;
  int first_shift_, second_shift_;
};

struct AnyDivisor {
  template <class V>
  HWY_INLINE V operator()(V x, V y) const {
    return hn::Div(x, y);
  }
};

// Magnitudes are divided as unsigned numbers, so INT_MIN / -1 wraps and nothing traps.
template <class T, bool kRoundDown, class Y, class Divider>
HWY_INLINE void DivideWith(const MapCall& call, const Y y, const Divider divide) {
  const AnyOperand<T> x(call, 0);
  Fill<T>(call, [=](size_t i) HWY_ATTR {
    const hn::ScalableTag<T> d;
    const hn::RebindToUnsigned<decltype(d)> du;
    const auto one = hn::Set(du, 1);
    if constexpr (std::is_signed_v<T>) {
      const auto negative = hn::BitCast(du, hn::BroadcastSignBit(hn::Xor(x(i), y(i))));
      const auto divisor = hn::Max(hn::BitCast(du, hn::Abs(y(i))), one);
      auto dividend = hn::BitCast(du, hn::Abs(x(i)));
      // To round a negative quotient down is to round its magnitude up.
      if (kRoundDown) dividend = hn::Add(dividend, hn::And(negative, hn::Sub(divisor, one)));
      return hn::BitCast(d, hn::Sub(hn::Xor(divide(dividend, divisor), negative), negative));
    } else {
      return divide(x(i), hn::Max(y(i), one));
    }
  });
}

template <class T, bool kRoundDown>
void DivideIntegers(const MapCall& call) {
  if (call.mask[1] != 0)
    return DivideWith<T, kRoundDown>(call, ArrayOperand<T>(call, 1), AnyDivisor());
  using U = std::make_unsigned_t<T>;
  const SplatOperand<T> y(call, 1);
  const U magnitude = y.value < 0 ? 0 - static_cast<U>(y.value) : static_cast<U>(y.value);
  DivideWith<T, kRoundDown>(call, y, InvariantDivisor(std::max<U>(magnitude, 1)));
}

template <class T>
struct SameBits {
  using type = T;
};
template <Integer T>
struct SameBits<T> : std::make_unsigned<T> {};

template <class T>
MapKernel KernelFor(MapFn fn) {
  using enum MapFn;
  if (fn == kSelect) return Select<hwy::UnsignedFromSize<sizeof(T)>>;
  if constexpr (Float<T>) {
    if (fn == kIsNan) return Classify<kIsNan, T>;
    if (fn == kIsInf) return Classify<kIsInf, T>;
    if (fn == kIsFinite) return Classify<kIsFinite, T>;
  }
  if constexpr (std::is_same_v<T, bool>) {
    return KernelFor<uint8_t>(fn);
  } else if constexpr (!Half<T>) {
    // Where the sign does not matter, signed and unsigned integers share a kernel.
    using Signless = typename SameBits<T>::type;
    if (fn == kAdd) return Binary<kAdd, Signless>;
    if (fn == kSubtract) return Binary<kSubtract, Signless>;
    if (fn == kMultiply) return Binary<kMultiply, Signless>;
    if (fn == kEqual) return Binary<kEqual, Signless>;
    if (fn == kNotEqual) return Binary<kNotEqual, Signless>;
    if (fn == kLess) return Binary<kLess, T>;
    if (fn == kLessEqual) return Binary<kLessEqual, T>;
    if (fn == kMinimum) return Binary<kMinimum, T>;
    if (fn == kMaximum) return Binary<kMaximum, T>;
    if constexpr (std::is_signed_v<T>) {
      if (fn == kAbs) return Unary<kAbs, T>;
    }
    if constexpr (Float<T>) {
      if (fn == kDivide) return Binary<kDivide, T>;
      if (fn == kFloor) return Unary<kFloor, T>;
      if (fn == kNegate) return Unary<kNegate, T>;
      if (fn == kCeil) return Unary<kCeil, T>;
      if (fn == kSqrt) return Unary<kSqrt, T>;
      if (fn == kCopySign) return RareBinary<kCopySign, T>;
      if (fn == kTruncate) return Unary<kTruncate, T>;
      if (fn == kRoundEven) return Unary<kRoundEven, T>;
    } else {
      if (fn == kAnd) return Binary<kAnd, Signless>;
      if (fn == kOr) return Binary<kOr, Signless>;
      if (fn == kXor) return RareBinary<kXor, Signless>;
      if (fn == kShiftLeft) return RareBinary<kShiftLeft, Signless>;
      if (fn == kShiftRight) return RareBinary<kShiftRight, T>;
      if (fn == kDivide) return DivideIntegers<T, false>;
      if (fn == kFloorDivide) return DivideIntegers<T, std::is_signed_v<T>>;
    }
  }
  return nullptr;
}

MapKernel FindMultiplyAdd(bool subtract, DType dtype) {
  return VisitDType(dtype, [&]<class T>() -> MapKernel {
    if constexpr (!Half<T> && !std::is_same_v<T, bool>) {
      using Signless = typename SameBits<T>::type;
      return subtract ? MultiplyThen<MapFn::kSubtract, Signless>
                      : MultiplyThen<MapFn::kAdd, Signless>;
    }
    return nullptr;
  });
}

MapKernel FindDistance(DType dtype) {
  return VisitDType(dtype, []<class T>() -> MapKernel {
    if constexpr (Integer<T>) return Distance<T>;
    return nullptr;
  });
}

MapKernel Find(MapFn fn, DType dtype) {
  return VisitDType(dtype, [&]<class T>() { return KernelFor<T>(fn); });
}

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);
HWY_EXPORT(FindDistance);
HWY_EXPORT(FindMultiplyAdd);

MapKernel FindDistanceKernel(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindDistance)(dtype); }

MapKernel FindMultiplyAddKernel(bool subtract, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindMultiplyAdd)(subtract, dtype);
}

MapKernel FindMapKernel(MapFn fn, DType dtype) { return HWY_DYNAMIC_DISPATCH(Find)(fn, dtype); }

}  // namespace stillgraph::internal
#endif
