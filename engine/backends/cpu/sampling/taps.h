// The indices and weights of a weighted gather, as the kernels take them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "stillgraph/engine/backends/cpu/kernels/sampling_kernels.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

// The taps of each result, on an axis of `size`.
class Taps {
 public:
  // The operands are matrices, in which `tap_axis` runs through the taps.
  Taps(const RunState& state, const BoundOperand& indices, const BoundOperand& weights,
       int tap_axis, int64_t size)
      : count(size > 0 ? indices.sizes[tap_axis] : 0),
        indices_(indices.At<int64_t>(state)),
        weights_(weights.At<float>(state)),
        index_strides_{indices.strides[1 - tap_axis], indices.strides[tap_axis]},
        weight_strides_{weights.strides[1 - tap_axis], weights.strides[tap_axis]},
        size_(size) {}

  int64_t Index(int64_t result, int64_t tap) const {
    const int64_t index = indices_[result * index_strides_[0] + tap * index_strides_[1]];
    if (static_cast<uint64_t>(index) < size_) [[likely]]
      return index;
    return std::clamp<int64_t>(FromStart(index, size_), 0, size_ - 1);
  }
  float Weight(int64_t result, int64_t tap) const {
    return weights_[result * weight_strides_[0] + tap * weight_strides_[1]];
  }

  // For a table whose rows are `stride` apart. It leaves out the terms with no weight, so that an
  // infinity among them does not spread.
  void List(Range results, int64_t stride, WeightedRows::Term* terms, int64_t* ends) const {
    const Taps own = *this;  // The stores below cannot change this copy.
    for (int64_t i = 0, listed = 0; i < results.count; ++i) {
      for (int64_t tap = 0; tap < own.count; ++tap) {
        const float weight = own.Weight(results.first + i, tap);
        terms[listed] = {own.Index(results.first + i, tap) * stride, weight};
        listed += weight != 0 ? 1 : 0;
      }
      ends[i] = listed;
    }
  }

  const int64_t count;

 private:
  const int64_t* indices_;
  const float* weights_;
  int64_t index_strides_[2], weight_strides_[2];
  int64_t size_;
};

}  // namespace stillgraph::internal
