// The cross-correlation of an image with filters, plus a bias, as cuDNN's manual defines it.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "stillgraph/tests/fakes/cuda/device/gemm.h"

namespace stillgraph::test::cuda {

// The axes are the batch, the channels, the height and the width, wherever they lie in memory.
struct ImageLayout {
  std::array<int64_t, 4> sizes, strides;

  int64_t Index(int64_t n, int64_t c, int64_t h, int64_t w) const {
    return n * strides[0] + c * strides[1] + h * strides[2] + w * strides[3];
  }
  int64_t Extent() const {
    return Index(sizes[0] - 1, sizes[1] - 1, sizes[2] - 1, sizes[3] - 1) + 1;
  }
};

struct Convolution {
  ImageLayout x, w, y, bias;
  std::array<int64_t, 2> stride, dilation, before;
};

// `bias` may be null. Tensor cores round f32 operands to TF32.
template <class T>
void Convolve(const Convolution& c, const T* x, const T* w, const T* bias, T* y) {
  const auto input = [](float value) {
    return std::is_same_v<T, float> ? RoundToTf32(value) : value;
  };
  const auto [batch, filters, height, width] = c.y.sizes;
  const int64_t channels = c.w.sizes[1], filters_in_group = filters / (c.x.sizes[1] / channels);
  for (int64_t i = 0; i < batch * filters * height * width; ++i) {
    const int64_t q = i % width, p = i / width % height, k = i / width / height % filters,
                  n = i / width / height / filters;
    float sum = 0;
    for (int64_t tap = 0; tap < c.w.sizes[2] * c.w.sizes[3]; ++tap) {
      const int64_t r = tap / c.w.sizes[3], s = tap % c.w.sizes[3];
      const int64_t row = p * c.stride[0] + r * c.dilation[0] - c.before[0],
                    column = q * c.stride[1] + s * c.dilation[1] - c.before[1];
      const bool inside = row >= 0 && row < c.x.sizes[2] && column >= 0 && column < c.x.sizes[3];
      for (int64_t j = 0; j < channels; ++j) {
        const int64_t channel = k / filters_in_group * channels + j;
        const float pixel = inside ? input(x[c.x.Index(n, channel, row, column)]) : 0;
        sum += pixel * input(w[c.w.Index(k, j, r, s)]);
      }
    }
    y[c.y.Index(n, k, p, q)] = bias != nullptr ? sum + bias[c.bias.Index(0, k, 0, 0)] : sum;
  }
}

}  // namespace stillgraph::test::cuda
