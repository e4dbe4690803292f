// Each processor's instructions for adding products of bytes. Included once for each target.
//
// Highway has dot products only in targets that need much else, and each target is a copy of every
// kernel. So they are written in assembly, and the processor is asked about them alone.
#if defined(STILLGRAPH_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILLGRAPH_DOTS_INL_H
#undef STILLGRAPH_DOTS_INL_H
#else
#define STILLGRAPH_DOTS_INL_H
#endif

#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"

#if HWY_ARCH_X86
#include <cpuid.h>
#elif HWY_ARCH_ARM_A64
#include <sys/auxv.h>
#endif

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE::dots {

using D = hn::ScalableTag<int32_t>;
using V = hn::Vec<D>;

// Adds the products of each lane's two i16.
HWY_INLINE V AddPairs(V sums, V x, V y) {
  const hn::Repartition<int16_t, D> halves;
  return hn::Add(sums,
                 hn::WidenMulPairwiseAdd(D(), hn::BitCast(halves, x), hn::BitCast(halves, y)));
}

// The even or the odd bytes, as 16-bit numbers.
template <bool kSigned>
HWY_INLINE V Widened(V bytes, bool odd) {
  const auto halves =
      hn::BitCast(hn::Repartition<std::conditional_t<kSigned, int16_t, uint16_t>, D>(), bytes);
  return hn::BitCast(D(), hn::ShiftRight<8>(odd ? halves : hn::ShiftLeft<8>(halves)));
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
inline constexpr bool kMayHaveDots = true;

inline bool HasDots() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (__get_cpuid_count(7, HWY_TARGET == HWY_AVX3 ? 0 : 1, &a, &b, &c, &d) == 0) return false;
  return (HWY_TARGET == HWY_AVX3 ? c >> 11 & 1 : a >> 4 & 1) != 0;
}

// Adds the products of each lane's four bytes.
HWY_INLINE V AddDots(V sums, V unsigned_bytes, V signed_bytes) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(unsigned_bytes.raw), "v"(signed_bytes.raw));
#else
  asm("%{vex%} vpdpbusd %2, %1, %0"
      : "+x"(sums.raw)
      : "x"(unsigned_bytes.raw), "x"(signed_bytes.raw));
#endif
  return sums;
}

// Adds the products of each lane's two i16.
HWY_INLINE V AddPairsAtOnce(V sums, V x, V y) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(x.raw), "v"(y.raw));
#else
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(x.raw), "x"(y.raw));
#endif
  return sums;
}
#elif HWY_TARGET_IS_NEON
inline constexpr bool kMayHaveDots = true;

inline bool HasDots() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

// Adds the products of each lane's four weights and the four bytes in lane kWord of x. All are
// signed.
template <bool kDots, int kWord>
HWY_INLINE V AddSignedDots(V sums, V weights, V x) {
  if constexpr (kDots) {
#ifndef __ARM_FEATURE_DOTPROD
    // GNU's assembler takes sdot only under a later architecture, and keeps that to the end of the
    // file. So this one has all that a target without sdot can have.
#define STILLGRAPH_ALLOW_SDOT ".arch armv8.4-a+crypto+sve\n"
#else
#define STILLGRAPH_ALLOW_SDOT
#endif
    asm(STILLGRAPH_ALLOW_SDOT "sdot %0.4s, %1.16b, %2.4b[%3]"
        : "+w"(sums.raw)
        : "w"(weights.raw), "w"(x.raw), "n"(kWord));
    return sums;
  } else {
    // Both are widened to 16 bits, and a whole tile shares that work.
    constexpr uint8x16_t kByDepth = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    const int8x16_t bytes = vqtbl1q_s8(vreinterpretq_s8_s32(weights.raw), kByDepth);
    const int16x8_t first = vmovl_s8(vget_low_s8(bytes)), last = vmovl_high_s8(bytes);
    const int8x16_t row = vreinterpretq_s8_s32(x.raw);
    const int16x8_t left = kWord < 2 ? vmovl_s8(vget_low_s8(row)) : vmovl_high_s8(row);
    constexpr int kAt = kWord % 2 * 4;
    int32x4_t all = vmlal_laneq_s16(sums.raw, vget_low_s16(first), left, kAt);
    all = vmlal_high_laneq_s16(all, first, left, kAt + 1);
    all = vmlal_laneq_s16(all, vget_low_s16(last), left, kAt + 2);
    return V(vmlal_high_laneq_s16(all, last, left, kAt + 3));
  }
}
#else
inline constexpr bool kMayHaveDots = false;
inline bool HasDots() { return false; }
inline V AddDots(V sums, V, V) { return sums; }
inline V AddPairsAtOnce(V sums, V, V) { return sums; }
#endif

}  // namespace stillgraph::internal::HWY_NAMESPACE::dots
HWY_AFTER_NAMESPACE();

#endif
