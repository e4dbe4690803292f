// Element types, casts and the exact functions, as engine/core/internal/element.h and
// engine/ir/evaluate_map.cc define them.

using namespace stillgraph::internal::cuda;

using i8 = signed char;
using i16 = short;
using i32 = int;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using f32 = float;
using f64 = double;
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;
template <class T>
constexpr bool kIsHalf = kSame<T, f16> || kSame<T, bf16>;
template <class T>
constexpr bool kIsFloat = kSame<T, f32> || kSame<T, f64>;
template <class T>
constexpr bool kIsSigned = kSame<T, i8> || kSame<T, i16> || kSame<T, i32> || kSame<T, i64>;

template <bool kFirst, class A, class B>
struct Choose {
  using Type = A;
};
template <class A, class B>
struct Choose<false, A, B> {
  using Type = B;
};
template <bool kFirst, class A, class B>
using If = typename Choose<kFirst, A, B>::Type;

template <class T>
using Bits = If<sizeof(T) == 1, u8, If<sizeof(T) == 2, u16, If<sizeof(T) == 4, u32, u64>>>;
// The type in which arithmetic on T is done. Integers wrap around in it.
template <class T>
using Wrapping = If<kIsFloat<T>, T, If<sizeof(T) == 8, u64, u32>>;

template <class T>
__forceinline__ Bits<T> ToBits(T x) {
  if constexpr (kIsHalf<T>)
    return x.bits;
  else if constexpr (kSame<T, f32>)
    return __float_as_uint(x);
  else if constexpr (kSame<T, f64>)
    return __double_as_longlong(x);
  else
    return x;
}

template <class T>
__forceinline__ T FromBits(Bits<T> bits) {
  if constexpr (kIsHalf<T>)
    return {bits};
  else if constexpr (kSame<T, f32>)
    return __uint_as_float(bits);
  else if constexpr (kSame<T, f64>)
    return __longlong_as_double(bits);
  else
    return static_cast<T>(bits);
}

template <class T>
constexpr Bits<T> kSignBit = Bits<T>{1} << (8 * sizeof(T) - 1);

template <class T>
__forceinline__ T Highest() {
  if constexpr (kSame<T, f32>)
    return FromBits<T>(0x7F800000);
  else if constexpr (kSame<T, f64>)
    return FromBits<T>(0x7FF0000000000000);
  else
    return static_cast<T>(kIsSigned<T> ? kSignBit<T> - 1 : ~u64{0});
}

template <class T>
__forceinline__ T Lowest() {
  if constexpr (kIsFloat<T>)
    return -Highest<T>();
  else
    return static_cast<T>(kIsSigned<T> ? kSignBit<T> : 0);
}

// Both conversion instructions lose the sign of a NaN, which SignBit can show, so Cast puts it
// back.
#ifdef __CUDA_ARCH__
__forceinline__ u16 FloatToHalfBits(f32 x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
__forceinline__ f32 HalfBitsToFloat(u16 bits) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
#endif

// Round-to-odd: an f32 that rounds to a 16-bit float as `x` itself would, because any lost bits set
// its lowest bit.
template <class T>
f32 RoundToOdd(T x) {
  if constexpr (kSame<T, f32> || sizeof(T) <= 2) {
    return x;
  } else if constexpr (kSame<T, f64>) {
    const f32 near = static_cast<f32>(x);
    if (near == x || x != x) return near;
    return FromBits<f32>((ToBits(near) - (fabs(static_cast<f64>(near)) > fabs(x))) | 1);
  } else {
    u64 size = x < T{} ? 0 - static_cast<u64>(x) : x;
    if (size >> 53 != 0 && (size & 0x7FF) != 0) size = (size & ~u64{0x7FF}) | 0x800;
    return RoundToOdd(x < T{} ? -static_cast<f64>(size) : static_cast<f64>(size));
  }
}

template <class To, class From>
__forceinline__ To Cast(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kSame<From, f16>) {
    return Cast<To>(FromBits<f32>(ToBits(HalfBitsToFloat(x.bits)) | (x.bits & 0x8000U) << 16));
  } else if constexpr (kSame<From, bf16>) {
    return Cast<To>(FromBits<f32>(u32{x.bits} << 16));
  } else if constexpr (kIsHalf<To>) {
    const f32 odd = RoundToOdd(x);
    const u32 bits = ToBits(odd), sign = bits >> 16 & 0x8000;
    if constexpr (kSame<To, f16>) return {static_cast<u16>(FloatToHalfBits(odd) | sign)};
    return {static_cast<u16>(x != x ? 0x7FC0 | sign : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
  } else if constexpr (kIsFloat<From> && !kIsFloat<To> && !kSame<To, bool>) {
    constexpr From kAboveMost = static_cast<From>(kSignBit<To>) * (kIsSigned<To> ? 1 : 2);
    if (x >= kAboveMost) return Highest<To>();
    if (x <= static_cast<From>(Lowest<To>())) return Lowest<To>();
    return x != x ? To{} : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

// clang-format off
template <class T> __forceinline__ T Add(T x, T y) { return Wrapping<T>(x) + Wrapping<T>(y); }
template <class T> __forceinline__ T Subtract(T x, T y) { return Wrapping<T>(x) - Wrapping<T>(y); }
template <class T> __forceinline__ T Multiply(T x, T y) { return Wrapping<T>(x) * Wrapping<T>(y); }
template <class T> __forceinline__ T And(T x, T y) { return x & y; }
template <class T> __forceinline__ T Or(T x, T y) { return x | y; }
template <class T> __forceinline__ T Xor(T x, T y) { return x ^ y; }
template <class T> __forceinline__ T Negate(T x) { return FromBits<T>(ToBits(x) ^ kSignBit<T>); }
template <class T> __forceinline__ T Select(bool first, T x, T y) { return first ? x : y; }
template <class T> __forceinline__ bool Equal(T x, T y) { return x == y; }
template <class T> __forceinline__ bool NotEqual(T x, T y) { return x != y; }
template <class T> __forceinline__ bool Less(T x, T y) { return x < y; }
template <class T> __forceinline__ bool LessEqual(T x, T y) { return x <= y; }

template <class T> __forceinline__ T Floor(T x) { if constexpr (sizeof(T) == 4) return floorf(x); else return floor(x); }
template <class T> __forceinline__ T Ceil(T x) { if constexpr (sizeof(T) == 4) return ceilf(x); else return ceil(x); }
template <class T> __forceinline__ T Trunc(T x) { if constexpr (sizeof(T) == 4) return truncf(x); else return trunc(x); }
template <class T> __forceinline__ T Round(T x) { if constexpr (sizeof(T) == 4) return rintf(x); else return rint(x); }
template <class T> __forceinline__ T Sqrt(T x) { if constexpr (sizeof(T) == 4) return sqrtf(x); else return sqrt(x); }
// clang-format on

template <class T>
__forceinline__ T Abs(T x) {
  if constexpr (kIsFloat<T>)
    return FromBits<T>(ToBits(x) & ~kSignBit<T>);
  else
    return x < T{} ? Subtract(T{}, x) : x;
}

template <class T>
__forceinline__ T Copysign(T x, T y) {
  return FromBits<T>(ToBits(Abs(x)) | (ToBits(y) & kSignBit<T>));
}

template <class T>
__forceinline__ bool IsNan(T x) {
  if constexpr (kIsHalf<T>)
    return IsNan(Cast<f32>(x));
  else
    return x != x;
}

template <class T>
__forceinline__ bool IsInf(T x) {
  if constexpr (kIsHalf<T>)
    return IsInf(Cast<f32>(x));
  else
    return Abs(x) == Highest<T>();
}

template <class T>
__forceinline__ bool IsFinite(T x) {
  if constexpr (kIsHalf<T>)
    return IsFinite(Cast<f32>(x));
  else
    return Abs(x) < Highest<T>();
}

// Equal floats differ at most in the sign of zero.
template <class T>
__forceinline__ T Minimum(T x, T y) {
  if (kIsFloat<T> && x == y) return FromBits<T>(ToBits(x) | ToBits(y));
  return x < y || x != x ? x : y;
}

template <class T>
__forceinline__ T Maximum(T x, T y) {
  if (kIsFloat<T> && x == y) return FromBits<T>(ToBits(x) & ToBits(y));
  return x > y || x != x ? x : y;
}

template <class T>
__forceinline__ T Divide(T x, T y) {
  if constexpr (!kIsFloat<T>) {
    if (y == 0) return x;
    if (kIsSigned<T> && y == static_cast<T>(-1)) return Subtract(T{}, x);
  }
  return x / y;
}

template <class T>
__forceinline__ T FloorDivide(T x, T y) {
  const T quotient = Divide(x, y);
  return quotient - (y != 0 && (x < T{}) != (y < T{}) && Multiply(quotient, y) != x);
}

template <class T>
__noinline__ T Remainder(T x, T y) {
  T rest;
  if constexpr (sizeof(T) == 4)
    rest = fmodf(x, y);
  else
    rest = fmod(x, y);
  if (rest == 0) return Copysign(T{}, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

template <class T>
__forceinline__ T ShiftLeft(T x, T count) {
  return ToBits(count) < 8 * sizeof(T) ? Wrapping<T>(x) << count : 0;
}

template <class T>
__forceinline__ T ShiftRight(T x, T count) {
  return ToBits(count) < 8 * sizeof(T) ? x >> count : x < T{} ? -1 : 0;
}

template <class T>
__noinline__ T Pow(T base, T exponent) {
  if constexpr (kIsFloat<T>) {
    return static_cast<T>(pow(static_cast<f64>(base), static_cast<f64>(exponent)));
  } else {
    T power = 1;
    for (Bits<T> left = ToBits(exponent); left != 0; left >>= 1, base = Multiply(base, base)) {
      if ((left & 1) != 0) power = Multiply(power, base);
    }
    return power;
  }
}

template <class T>
__forceinline__ bool SortsBefore(T x, T y) {
  return x < y || (y != y && x == x);
}
