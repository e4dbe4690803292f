// The parts of a Tensor that only the engine may touch.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/core/internal/accelerator.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

struct TensorAccess {
  // In these, a null accelerator stands for the host.
  static absl::StatusOr<Tensor> Empty(DType dtype, const Sizes& sizes,
                                      const std::shared_ptr<Accelerator>& where);
  static absl::StatusOr<Tensor> Empty(
      DType dtype, const Sizes& sizes, std::shared_ptr<Accelerator> where,
      absl::FunctionRef<Accelerator::Memory(int64_t bytes)> allocate);
  static const Accelerator* Where(const Tensor& tensor) { return tensor.accelerator_.get(); }
  static void SetWhere(Tensor& tensor, std::shared_ptr<Accelerator> where) {
    tensor.accelerator_ = std::move(where);
  }

  // The first element's address, even if it is on a device or read-only.
  static std::byte* Address(const Tensor& tensor) { return static_cast<std::byte*>(tensor.data_); }
  static void SetAddress(Tensor& tensor, std::byte* address) { tensor.data_ = address; }
  static Vendor PinnedBy(const Tensor& tensor) { return tensor.pinned_by_; }
  static const std::shared_ptr<const void>& Owner(const Tensor& tensor) { return tensor.owner_; }

  // How many elements a contiguous tensor's memory is known to hold.
  static int64_t Room(const Tensor& tensor) { return tensor.room_; }

  static bool IsReplaceable(const Tensor& tensor) { return tensor.replaceable_; }
  static void SetReplaceable(Tensor& tensor) { tensor.replaceable_ = true; }

  // Gives a contiguous tensor other sizes, for which it must have room.
  static void Resize(Tensor& tensor, const Sizes& sizes) {
    tensor.sizes_ = sizes;
    tensor.strides_ = ContiguousStrides(sizes);
    tensor.element_count_ = CountOf(sizes);
  }
};

}  // namespace stillgraph::internal
