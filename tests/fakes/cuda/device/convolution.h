// The cross-correlation of an image with filters, plus a bias, as cuDNN's manual defines it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <type_traits>
#include <vector>

#include "stillgraph/tests/fakes/cuda/device/gemm.h"

namespace stillgraph::test::cuda {

using Numbers = std::vector<int64_t>;

// The axes are the batch, the channels and then those of space, wherever they lie in memory.
struct ImageLayout {
  Numbers sizes, strides;

  int64_t Extent() const {
    int64_t last = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
    return last + 1;
  }
  int64_t Positions() const {
    return std::reduce(sizes.begin() + 2, sizes.end(), int64_t{1}, std::multiplies());
  }
  // The coordinates of a position in space, in row-major order.
  std::array<int64_t, 3> At(int64_t position) const {
    std::array<int64_t, 3> at{};
    for (size_t axis = sizes.size() - 1; axis >= 2; position /= sizes[axis--])
      at[axis - 2] = position % sizes[axis];
    return at;
  }
  int64_t Index(int64_t n, int64_t c, const std::array<int64_t, 3>& at) const {
    return std::inner_product(strides.begin() + 2, strides.end(), at.begin(),
                              n * strides[0] + c * strides[1]);
  }
};

struct Convolution {
  ImageLayout x, w, y, bias;
  Numbers stride, dilation, before;
};

// `bias` may be null. Tensor cores round f32 operands to TF32.
template <class T>
void Convolve(const Convolution& c, const T* x, const T* w, const T* bias, T* y) {
  const auto input = [](float value) {
    return std::is_same_v<T, float> ? RoundToTf32(value) : value;
  };
  const int64_t filters = c.y.sizes[1], pixels = c.y.Positions(), taps = c.w.Positions();
  const int64_t channels = c.w.sizes[1], filters_in_group = filters / (c.x.sizes[1] / channels);
  for (int64_t i = 0; i < c.y.sizes[0] * filters * pixels; ++i) {
    const int64_t k = i / pixels % filters, n = i / pixels / filters;
    const auto pixel = c.y.At(i % pixels);
    float sum = 0;
    for (int64_t t = 0; t < taps; ++t) {
      const auto tap = c.w.At(t);
      std::array<int64_t, 3> under{};
      bool inside = true;
      for (size_t axis = 0; axis < c.stride.size(); ++axis) {
        under[axis] = pixel[axis] * c.stride[axis] + tap[axis] * c.dilation[axis] - c.before[axis];
        inside &= under[axis] >= 0 && under[axis] < c.x.sizes[axis + 2];
      }
      for (int64_t j = 0; j < channels; ++j) {
        const int64_t channel = k / filters_in_group * channels + j;
        const float value = inside ? input(x[c.x.Index(n, channel, under)]) : 0;
        sum += value * input(w[c.w.Index(k, j, tap)]);
      }
    }
    y[c.y.Index(n, k, pixel)] = bias != nullptr ? sum + bias[c.bias.Index(0, k, {})] : sum;
  }
}

}  // namespace stillgraph::test::cuda
