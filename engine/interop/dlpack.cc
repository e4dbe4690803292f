#include "stillgraph/engine/interop/dlpack.h"

#include <type_traits>
#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/interop/device_name.h"

namespace stillgraph::internal {
namespace {

template <class Pointer>
absl::StatusOr<Tensor> WrapOn(DLDevice place, DType dtype, Pointer data, const Sizes& sizes,
                              const Sizes& strides, std::shared_ptr<const void> owner) {
  if (place.device_type == kDLCPU || place.device_type == kDLCUDAHost) {
    return Tensor::Wrap(dtype, data, sizes, strides, std::move(owner));
  }
  if (place.device_type != kDLCUDA) {
    return Invalid("the memory is on DLPack's device type ", static_cast<int>(place.device_type),
                   ", which is neither the host nor a CUDA GPU");
  }
  SG_ASSIGN_OR_RETURN(const Device device, Device::Cuda(place.device_id));
  return Tensor::WrapOnDevice(device, dtype, data, sizes, strides, std::move(owner));
}

}  // namespace

DLDataType DlpackTypeOf(DType dtype) {
  DLDataTypeCode code = kDLFloat;
  if (IsInteger(dtype)) code = IsSigned(dtype) ? kDLInt : kDLUInt;
  if (dtype == DType::kBool) code = kDLBool;
  if (dtype == DType::kBF16) code = kDLBfloat;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(ByteSize(dtype) * 8), 1};
}

absl::StatusOr<DType> DTypeFromDlpack(DLDataType given) {
  for (int i = 0; i <= static_cast<int>(DType::kF64); ++i) {
    const DLDataType known = DlpackTypeOf(static_cast<DType>(i));
    if (known.code == given.code && known.bits == given.bits && given.lanes == 1) {
      return static_cast<DType>(i);
    }
  }
  return Invalid("no dtype matches DLPack's type of code ", +given.code, ", ", +given.bits,
                 " bits and ", given.lanes, given.lanes == 1 ? " lane" : " lanes");
}

absl::StatusOr<DLDevice> DlpackDeviceOf(const Tensor& tensor) {
  const DLDevice device = DescriptionOf(tensor).device;
  if (device.device_type != kDLExtDev) return device;
  return Invalid("DLPack cannot describe memory on ", tensor.place(), "; copy it to the host");
}

DLTensor DescriptionOf(const Tensor& tensor) {
  DLDevice device{kDLCPU, 0};
  if (const Accelerator* const accelerator = TensorAccess::Where(tensor)) {
    device = {accelerator->vendor() == Vendor::kCuda ? kDLCUDA : kDLExtDev,
              DeviceName::Parse(tensor.place())->number};
  }
  return {.data = TensorAccess::Address(tensor),
          .device = device,
          .ndim = tensor.rank(),
          .dtype = DlpackTypeOf(tensor.dtype()),
          .shape = const_cast<int64_t*>(tensor.sizes().data()),
          .strides = const_cast<int64_t*>(tensor.strides().data())};
}

absl::StatusOr<Tensor> FromDlpack(const DLTensor& tensor, bool writable,
                                  std::shared_ptr<const void> owner) {
  SG_ASSIGN_OR_RETURN(const DType dtype, DTypeFromDlpack(tensor.dtype));
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) {
    return Invalid("the rank must be from 0 to ", kMaxRank, ", not ", tensor.ndim);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) return Invalid("the shape is a null pointer");
  const Sizes sizes(tensor.shape, tensor.shape + tensor.ndim);
  const Sizes strides(tensor.strides, tensor.strides + (tensor.strides ? tensor.ndim : 0));
  void* data = tensor.data ? static_cast<std::byte*>(tensor.data) + tensor.byte_offset : nullptr;
  if (writable) return WrapOn(tensor.device, dtype, data, sizes, strides, std::move(owner));
  return WrapOn<const void*>(tensor.device, dtype, data, sizes, strides, std::move(owner));
}

template <class Managed>
absl::StatusOr<std::unique_ptr<Managed, CallDeleter>> ToDlpack(const Tensor& tensor) {
  constexpr bool kVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  if (!kVersioned && !tensor.is_writable()) {
    return Invalid("the tensor is read-only, which DLPack before version 1.0 cannot say");
  }
  SG_RETURN_IF_ERROR(DlpackDeviceOf(tensor).status());
  struct Holder {
    Tensor tensor;
    Managed managed;
  };
  auto* holder = new Holder;
  holder->tensor = tensor;
  Managed& managed = holder->managed;
  managed.manager_ctx = holder;
  managed.deleter = [](Managed* self) { delete static_cast<Holder*>(self->manager_ctx); };
  managed.dl_tensor = DescriptionOf(holder->tensor);
  if (tensor.element_count() == 0) managed.dl_tensor.data = nullptr;
  if constexpr (kVersioned) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = tensor.is_writable() ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY;
  }
  return std::unique_ptr<Managed, CallDeleter>(&managed);
}

template absl::StatusOr<std::unique_ptr<DLManagedTensor, CallDeleter>> ToDlpack(const Tensor&);
template absl::StatusOr<std::unique_ptr<DLManagedTensorVersioned, CallDeleter>> ToDlpack(
    const Tensor&);

}  // namespace stillgraph::internal
