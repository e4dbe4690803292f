// Element-wise kernels, casts aside.
#include <bit>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/map.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE hn::Vec<D> LoadOperand(D d, const MapOperands& in, int operand, size_t i) {
  return hn::LoadU(d, static_cast<const hn::TFromD<D>*>(in.data[operand]) + (i & in.mask[operand]));
}

template <class D>
HWY_INLINE void StoreBools(D d, hn::Mask<D> mask, void* result, size_t i) {
  const hn::RebindToUnsigned<D> du;
  const hn::Rebind<uint8_t, D> d8;
  auto* const to = static_cast<uint8_t*>(result) + i;
  const auto ones = hn::And(hn::BitCast(du, hn::VecFromMask(d, mask)), hn::Set(du, 1));
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    hn::StoreU(ones, d8, to);
  } else {
    hn::StoreU(hn::TruncateTo(d8, ones), d8, to);
  }
}

// A vector, or a mask for a comparison. Functions of one operand ignore `y`.
template <MapFn kFn, class V>
HWY_INLINE auto Compute(V x, V y) {
  using enum MapFn;
  if constexpr (kFn == kAdd) return hn::Add(x, y);
  if constexpr (kFn == kSubtract) return hn::Sub(x, y);
  if constexpr (kFn == kMultiply) return hn::Mul(x, y);
  if constexpr (kFn == kDivide) return hn::Div(x, y);
  if constexpr (kFn == kMinimum) return SmallerLanes(x, y);
  if constexpr (kFn == kMaximum) return LargerLanes(x, y);
  if constexpr (kFn == kAbs) return hn::Abs(x);
  // Not every target keeps the sign of a result of zero.
  if constexpr (kFn == kFloor) return hn::CopySign(hn::Floor(x), x);
  if constexpr (kFn == kTruncate) return hn::CopySign(hn::Trunc(x), x);
  if constexpr (kFn == kRoundEven) return hn::CopySign(hn::Round(x), x);
  if constexpr (kFn == kEqual) return hn::Eq(x, y);
  if constexpr (kFn == kNotEqual) return hn::Not(hn::Eq(x, y));  // Ne may be false for NaN.
  if constexpr (kFn == kLess) return hn::Lt(x, y);
  if constexpr (kFn == kLessEqual) return hn::Le(x, y);
  if constexpr (kFn == kAnd) return hn::And(x, y);
  if constexpr (kFn == kOr) return hn::Or(x, y);
}

template <MapFn kFn, class T>
void Elementwise(const MapOperands& operands, void* result, size_t count) {
  constexpr bool kUnary = kFn >= MapFn::kAbs && kFn <= MapFn::kRoundEven;
  const MapOperands in = operands;  // A local copy, which no store can alias.
  const hn::ScalableTag<T> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto x = LoadOperand(d, in, 0, i);
    const auto value = Compute<kFn>(x, kUnary ? x : LoadOperand(d, in, 1, i));
    if constexpr (kFn >= MapFn::kEqual && kFn <= MapFn::kLessEqual) {
      StoreBools(d, value, result, i);
    } else {
      hn::StoreU(value, d, static_cast<T*>(result) + i);
    }
  }
}

// On the bits: without its sign, a NaN is above infinity and every finite number is below.
template <MapFn kFn, class T>
void Classify(const MapOperands& operands, void* result, size_t count) {
  using Bits = hwy::SignedFromSize<sizeof(T)>;
  const hn::ScalableTag<Bits> d;
  const auto* const bits = static_cast<const Bits*>(operands.data[0]);
  const auto infinity = hn::Set(d, std::bit_cast<Bits>(Highest<T>()));
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto magnitude = hn::And(hn::LoadU(d, bits + i), hn::Set(d, hwy::LimitsMax<Bits>()));
    StoreBools(d,
               kFn == MapFn::kIsNan   ? hn::Gt(magnitude, infinity)
               : kFn == MapFn::kIsInf ? hn::Eq(magnitude, infinity)
                                      : hn::Lt(magnitude, infinity),
               result, i);
  }
}

template <class T>
void Select(const MapOperands& operands, void* result, size_t count) {
  const MapOperands in = operands;
  const hn::ScalableTag<T> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto flags = LoadWidened(d, static_cast<const uint8_t*>(in.data[0]) + (i & in.mask[0]));
    const auto chosen = hn::IfThenElse(hn::Eq(flags, hn::Zero(d)), LoadOperand(d, in, 2, i),
                                       LoadOperand(d, in, 1, i));
    hn::StoreU(chosen, d, static_cast<T*>(result) + i);
  }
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
template <class T, bool kRoundDown, class Divider>
HWY_INLINE void DivideWith(const MapOperands in, const Divider divide, void* result, size_t count) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto one = hn::Set(du, 1);
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto x = LoadOperand(d, in, 0, i);
    const auto y = LoadOperand(d, in, 1, i);
    if constexpr (std::is_signed_v<T>) {
      const auto negative = hn::BitCast(du, hn::BroadcastSignBit(hn::Xor(x, y)));
      const auto divisor = hn::Max(hn::BitCast(du, hn::Abs(y)), one);
      auto dividend = hn::BitCast(du, hn::Abs(x));
      // To round a negative quotient down is to round its magnitude up.
      if (kRoundDown) dividend = hn::Add(dividend, hn::And(negative, hn::Sub(divisor, one)));
      const auto quotient = hn::Sub(hn::Xor(divide(dividend, divisor), negative), negative);
      hn::StoreU(hn::BitCast(d, quotient), d, static_cast<T*>(result) + i);
    } else {
      hn::StoreU(divide(x, hn::Max(y, one)), d, static_cast<T*>(result) + i);
    }
  }
}

template <class T, bool kRoundDown>
void DivideIntegers(const MapOperands& operands, void* result, size_t count) {
  if (operands.mask[1] != 0)
    return DivideWith<T, kRoundDown>(operands, AnyDivisor(), result, count);
  using U = std::make_unsigned_t<T>;
  const T y = *static_cast<const T*>(operands.data[1]);
  const U magnitude = y < 0 ? 0 - static_cast<U>(y) : static_cast<U>(y);
  DivideWith<T, kRoundDown>(operands, InvariantDivisor(std::max<U>(magnitude, 1)), result, count);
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
    if (fn == kAnd) return Elementwise<kAnd, uint8_t>;
    if (fn == kOr) return Elementwise<kOr, uint8_t>;
    return KernelFor<uint8_t>(fn);
  } else if constexpr (!Half<T>) {
    // Where the sign does not matter, signed and unsigned integers share a kernel.
    using Signless = typename SameBits<T>::type;
    if (fn == kAdd) return Elementwise<kAdd, Signless>;
    if (fn == kSubtract) return Elementwise<kSubtract, Signless>;
    if (fn == kMultiply) return Elementwise<kMultiply, Signless>;
    if (fn == kEqual) return Elementwise<kEqual, Signless>;
    if (fn == kNotEqual) return Elementwise<kNotEqual, Signless>;
    if (fn == kLess) return Elementwise<kLess, T>;
    if (fn == kLessEqual) return Elementwise<kLessEqual, T>;
    if (fn == kMinimum) return Elementwise<kMinimum, T>;
    if (fn == kMaximum) return Elementwise<kMaximum, T>;
    if constexpr (std::is_signed_v<T>) {
      if (fn == kAbs) return Elementwise<kAbs, T>;
    }
    if constexpr (Float<T>) {
      if (fn == kDivide) return Elementwise<kDivide, T>;
      if (fn == kFloor) return Elementwise<kFloor, T>;
      if (fn == kTruncate) return Elementwise<kTruncate, T>;
      if (fn == kRoundEven) return Elementwise<kRoundEven, T>;
    } else {
      if (fn == kDivide) return DivideIntegers<T, false>;
      if (fn == kFloorDivide) return DivideIntegers<T, std::is_signed_v<T>>;
    }
  }
  return nullptr;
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

MapKernel FindMapKernel(MapFn fn, DType dtype) { return HWY_DYNAMIC_DISPATCH(Find)(fn, dtype); }

std::vector<int64_t> AvailableTargets() { return hwy::SupportedAndGeneratedTargets(); }

}  // namespace stillgraph::internal
#endif
