// Winograd's transforms. Along one axis, a convolution is a product of polynomials: evaluate both
// at a few points, multiply, and interpolate. A square takes each transform along both its axes.
#include <array>
#include <cstddef>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/kernels/winograd.cc"
// clang-format off
#include "hwy/foreach_target.h"  // Must come first.
#include "hwy/highway.h"
#include "stillgraph/engine/backends/cpu/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace stillgraph::internal::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());

template <size_t kCount>
using Line = std::array<V, kCount>;

// x times a number, plus y.
HWY_INLINE V Times(V x, float factor, V y) { return hn::MulAdd(x, hn::Set(D(), factor), y); }
HWY_INLINE V Times(V x, float factor) { return hn::Mul(x, hn::Set(D(), factor)); }

// At 0, 1, -1 and infinity.
struct TwoResults {
  static constexpr int kSide = 2;

  static HWY_INLINE Line<4> Weights(const Line<3>& g) {
    const V even = Times(hn::Add(g[0], g[2]), 0.5F);
    return {hn::Neg(g[0]), Times(g[1], 0.5F, even), Times(g[1], -0.5F, even), g[2]};
  }
  static HWY_INLINE Line<4> Input(const Line<4>& x) {
    return {hn::Sub(x[2], x[0]), hn::Add(x[2], x[1]), hn::Sub(x[2], x[1]), hn::Sub(x[3], x[1])};
  }
  static HWY_INLINE Line<2> Output(const Line<4>& m) {
    return {hn::Add(hn::Add(m[1], m[2]), m[0]), hn::Add(hn::Sub(m[1], m[2]), m[3])};
  }
};

// At 0, a, -a, b, -b and infinity. With a and b near each other's reciprocals, errors are a third
// of what they are at the textbook's 1 and 2.
struct FourResults {
  static constexpr int kSide = 4;
  static constexpr float kA = 0.625F, kB = 1.5F, kAA = kA * kA, kBB = kB * kB;

  static HWY_INLINE Line<6> Weights(const Line<3>& g) {
    constexpr float kAtA = 1 / (2 * kAA * (kAA - kBB)), kAtB = 1 / (2 * kBB * (kBB - kAA));
    const V a = Times(g[2], kAA, g[0]), b = Times(g[2], kBB, g[0]);
    return {Times(g[0], 1 / (kAA * kBB)),     Times(Times(g[1], kA, a), kAtA),
            Times(Times(g[1], -kA, a), kAtA), Times(Times(g[1], kB, b), kAtB),
            Times(Times(g[1], -kB, b), kAtB), g[2]};
  }
  static HWY_INLINE Line<6> Input(const Line<6>& x) {
    const V even_a = Times(x[2], -kBB, x[4]), odd_a = Times(x[1], -kBB, x[3]);
    const V even_b = Times(x[2], -kAA, x[4]), odd_b = Times(x[1], -kAA, x[3]);
    return {Times(x[0], kAA * kBB, Times(x[2], -kAA - kBB, x[4])),
            Times(odd_a, kA, even_a),
            Times(odd_a, -kA, even_a),
            Times(odd_b, kB, even_b),
            Times(odd_b, -kB, even_b),
            Times(x[1], kAA * kBB, Times(x[3], -kAA - kBB, x[5]))};
  }
  static HWY_INLINE Line<4> Output(const Line<6>& m) {
    const V even_a = hn::Add(m[1], m[2]), odd_a = hn::Sub(m[1], m[2]);
    const V even_b = hn::Add(m[3], m[4]), odd_b = hn::Sub(m[3], m[4]);
    return {hn::Add(hn::Add(even_a, even_b), m[0]), Times(odd_a, kA, Times(odd_b, kB)),
            Times(even_a, kAA, Times(even_b, kBB)),
            Times(odd_a, kAA * kA, Times(odd_b, kBB * kB, m[5]))};
  }
};

// Transforms a square of kFrom by kFrom vectors. Gives zeros, or NaN where a result is not finite.
template <int kFrom, int kTo, Line<kTo> (*kTransform)(const Line<kFrom>&)>
HWY_INLINE V BothWays(const auto& load, const auto& store) {
  Line<kFrom> halfway[kTo];
#pragma GCC unroll 6
  for (int column = 0; column < kFrom; ++column) {
    Line<kFrom> line;
    for (int row = 0; row < kFrom; ++row) line[row] = hn::LoadU(D(), load(row * kFrom + column));
    const Line<kTo> done = kTransform(line);
    for (int row = 0; row < kTo; ++row) halfway[row][column] = done[row];
  }
  V total = hn::Zero(D());
#pragma GCC unroll 6
  for (int row = 0; row < kTo; ++row) {
    const Line<kTo> done = kTransform(halfway[row]);
    V sum = done[0];
    for (int column = 0; column < kTo; ++column) {
      hn::StoreU(done[column], D(), store(row * kTo + column));
      if (column > 0) sum = hn::Add(sum, done[column]);
    }
    total = hn::Add(total, sum);
  }
  return hn::Sub(total, total);
}

template <class Method>
bool Weights(const float* taps, int64_t count, float* planes, int64_t plane_stride) {
  V flaws = hn::Zero(D());
  for (int64_t i = 0; i < count; i += kLanes) {
    flaws = hn::Add(flaws, BothWays<3, Method::kSide + 2, Method::Weights>(
                               [&](int tap) { return taps + tap * count + i; },
                               [&](int plane) { return planes + plane * plane_stride + i; }));
  }
  return hn::AllFalse(D(), hn::IsNaN(flaws));
}

template <class Method>
void Input(const float* const* pixels, int64_t channels, float* planes, int64_t plane_stride) {
  for (int64_t i = 0; i < channels; i += kLanes) {
    BothWays<Method::kSide + 2, Method::kSide + 2, Method::Input>(
        [&](int pixel) { return pixels[pixel] + i; },
        [&](int plane) { return planes + plane * plane_stride + i; });
  }
}

template <class Method>
bool Output(const float* planes, int64_t plane_stride, int64_t filters, float* const* pixels) {
  V flaws = hn::Zero(D());
  for (int64_t i = 0; i < filters; i += kLanes) {
    flaws = hn::Add(flaws, BothWays<Method::kSide + 2, Method::kSide, Method::Output>(
                               [&](int plane) { return planes + plane * plane_stride + i; },
                               [&](int pixel) { return pixels[pixel] + i; }));
  }
  return hn::AllFalse(D(), hn::IsNaN(flaws));
}

template <class Method>
constexpr WinogradKernels kKernels = {Weights<Method>, Input<Method>, Output<Method>};

WinogradKernels Find(int side) { return side == 2 ? kKernels<TwoResults> : kKernels<FourResults>; }

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

WinogradKernels FindWinogradKernels(int side) { return HWY_DYNAMIC_DISPATCH(Find)(side); }

}  // namespace stillgraph::internal
#endif
