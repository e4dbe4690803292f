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

// The polynomials are evaluated at 0, 1, -1 and infinity. The first result is then made from x[0]
// to x[2] alone, and the second from x[1] to x[3].
HWY_INLINE Line<4> WeightsLine(const Line<3>& g) {
  const V half = hn::Set(D(), 0.5F), even = hn::Mul(hn::Add(g[0], g[2]), half);
  return {hn::Neg(g[0]), hn::MulAdd(g[1], half, even), hn::NegMulAdd(g[1], half, even), g[2]};
}
HWY_INLINE Line<4> InputLine(const Line<4>& x) {
  return {hn::Sub(x[2], x[0]), hn::Add(x[2], x[1]), hn::Sub(x[2], x[1]), hn::Sub(x[3], x[1])};
}
HWY_INLINE Line<2> OutputLine(const Line<4>& m) {
  return {hn::Add(hn::Add(m[1], m[2]), m[0]), hn::Add(hn::Sub(m[1], m[2]), m[3])};
}

// Transforms a square of kFrom by kFrom vectors. Gives zeros, or NaN where a result is not finite.
template <int kFrom, int kTo, Line<kTo> (*kTransform)(const Line<kFrom>&)>
HWY_INLINE V BothWays(const auto& load, const auto& store) {
  Line<kFrom> halfway[kTo];
#pragma GCC unroll 4
  for (int column = 0; column < kFrom; ++column) {
    Line<kFrom> line;
    for (int row = 0; row < kFrom; ++row) line[row] = hn::LoadU(D(), load(row * kFrom + column));
    const Line<kTo> done = kTransform(line);
    for (int row = 0; row < kTo; ++row) halfway[row][column] = done[row];
  }
  V total = hn::Zero(D());
#pragma GCC unroll 4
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

bool Weights(const float* taps, int64_t count, float* planes, int64_t plane_stride) {
  V flaws = hn::Zero(D());
  for (int64_t i = 0; i < count; i += kLanes) {
    flaws = hn::Add(flaws, BothWays<3, 4, WeightsLine>(
                               [&](int tap) { return taps + tap * count + i; },
                               [&](int plane) { return planes + plane * plane_stride + i; }));
  }
  return hn::AllFalse(D(), hn::IsNaN(flaws));
}

void Input(const float* const* pixels, int64_t channels, float* planes, int64_t plane_stride) {
  for (int64_t i = 0; i < channels; i += kLanes) {
    BothWays<4, 4, InputLine>([&](int pixel) { return pixels[pixel] + i; },
                              [&](int plane) { return planes + plane * plane_stride + i; });
  }
}

bool Output(const float* planes, int64_t plane_stride, int64_t filters, float* const* pixels) {
  V flaws = hn::Zero(D());
  for (int64_t i = 0; i < filters; i += kLanes) {
    flaws = hn::Add(flaws, BothWays<4, 2, OutputLine>(
                               [&](int plane) { return planes + plane * plane_stride + i; },
                               [&](int pixel) { return pixels[pixel] + i; }));
  }
  return hn::AllFalse(D(), hn::IsNaN(flaws));
}

WinogradKernels Find() { return {Weights, Input, Output}; }

}  // namespace
}  // namespace stillgraph::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillgraph::internal {

HWY_EXPORT(Find);

WinogradKernels FindWinogradKernels() { return HWY_DYNAMIC_DISPATCH(Find)(); }

}  // namespace stillgraph::internal
#endif
