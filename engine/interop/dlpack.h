// Tensors to and from DLPack's descriptions. No element is copied.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "dlpack/dlpack.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

DLDataType DlpackTypeOf(DType dtype);
absl::StatusOr<DType> DTypeFromDlpack(DLDataType given);

// It points into the tensor. An Ascend NPU is kDLExtDev, which only our own C API takes.
DLTensor DescriptionOf(const Tensor& tensor);

// DLPack has no code for an Ascend NPU.
absl::StatusOr<DLDevice> DlpackDeviceOf(const Tensor& tensor);

// Of memory on the host or on a CUDA GPU. Without an `owner`, the memory must outlive the result.
absl::StatusOr<Tensor> FromDlpack(const DLTensor& tensor, bool writable,
                                  std::shared_ptr<const void> owner = nullptr);

struct CallDeleter {
  void operator()(auto* managed) const {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

// It keeps the tensor alive. `Managed` is DLManagedTensorVersioned or the older DLManagedTensor,
// which cannot say that it is read-only and so refuses a tensor that is.
template <class Managed>
absl::StatusOr<std::unique_ptr<Managed, CallDeleter>> ToDlpack(const Tensor& tensor);

}  // namespace stillgraph::internal
