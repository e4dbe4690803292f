// The parts of a Tensor that only the engine may touch.
#pragma once

#include <cstdint>
#include <memory>

#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

struct TensorAccess {
  static const std::shared_ptr<const void>& Owner(const Tensor& tensor) { return tensor.owner_; }

  // How many elements a dense tensor's memory is known to hold.
  static int64_t Room(const Tensor& tensor) { return tensor.room_; }

  // Gives a dense tensor other sizes, for which it must have room.
  static void Resize(Tensor& tensor, const Sizes& sizes) {
    tensor.sizes_ = sizes;
    tensor.strides_ = DenseStrides(sizes);
    tensor.element_count_ = CountOf(sizes);
  }
};

}  // namespace stillgraph::internal
