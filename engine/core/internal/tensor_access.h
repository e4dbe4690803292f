// The parts of a Tensor that only the engine may touch.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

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

  // A null tensor that stands for a mistake. It has no memory, so its owner holds the reason.
  static Tensor Null(std::string reason) {
    Tensor tensor;
    tensor.owner_ = std::make_shared<const std::string>(std::move(reason));
    return tensor;
  }
  static bool IsMistake(const Tensor& tensor) {
    return tensor.is_null() && tensor.owner_ != nullptr;
  }
  // For the end of a message about a null tensor: ": " and its reason, or nothing.
  static std::string WhyNull(const Tensor& tensor) {
    return IsMistake(tensor) ? ": " + *static_cast<const std::string*>(tensor.owner_.get()) : "";
  }

  // How many elements a contiguous tensor's memory is known to hold.
  static int64_t Room(const Tensor& tensor) { return tensor.room_; }

  static OutputRule RuleOf(const Tensor& tensor) { return tensor.output_rule_; }
  static void SetRule(Tensor& tensor, OutputRule rule) { tensor.output_rule_ = rule; }

  // Gives a contiguous tensor other sizes, for which it must have room.
  static void Resize(Tensor& tensor, const Sizes& sizes) {
    tensor.sizes_ = sizes;
    tensor.strides_ = ContiguousStrides(sizes);
    tensor.element_count_ = CountOf(sizes);
  }
};

// For where the null tensor has a meaning, such as "no default", that a misspelt name must not get.
inline absl::Status RefuseMistake(const Tensor& tensor) {
  if (!TensorAccess::IsMistake(tensor)) return absl::OkStatus();
  return absl::InvalidArgumentError("got the null tensor" + TensorAccess::WhyNull(tensor));
}

}  // namespace stillgraph::internal
