// The capsules of Python's DLPack protocol.
#include "stillgraph/engine/interop/dlpack.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/stream.h"
#include "stillgraph/tools/python/core/bindings.h"

namespace stillgraph::python {
namespace {

// A consumer renames a capsule to say that it now owns what is inside.
template <class Managed>
struct Names {
  static constexpr bool kVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  static constexpr const char* kFresh = kVersioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* kUsed = kVersioned ? "used_dltensor_versioned" : "used_dltensor";
};

template <class T>
T OrBufferError(absl::StatusOr<T> result) {
  if (!result.ok()) throw nb::buffer_error(std::string(result.status().message()).c_str());
  return *std::move(result);
}

template <class Managed>
Managed* Unused(PyObject* capsule) {
  const char* name = Names<Managed>::kFresh;
  if (!PyCapsule_IsValid(capsule, name)) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, name));
}

template <class Managed>
nb::object Export(const Tensor& tensor, bool is_copy) {
  auto managed = OrBufferError(internal::ToDlpack<Managed>(tensor));
  if constexpr (Names<Managed>::kVersioned) {
    if (is_copy) managed->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
  }
  PyObject* capsule = PyCapsule_New(managed.get(), Names<Managed>::kFresh, [](PyObject* self) {
    if (auto* unused = Unused<Managed>(self)) unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = managed.release();
  return nb::steal(capsule);
}

// A producer orders its work before CUDA's default stream, and ours is on others.
absl::Status AwaitProducer(int gpu) {
  SG_ASSIGN_OR_RETURN(const Device device, Device::Cuda(gpu));
  SG_ASSIGN_OR_RETURN(const Stream stream, Stream::Wrap(device, nullptr));
  return stream.Synchronize();
}

template <class Managed>
Tensor Adopt(nb::handle capsule, Managed* managed, bool writable) {
  PyCapsule_SetName(capsule.ptr(), Names<Managed>::kUsed);
  const std::shared_ptr<Managed> owner(managed, internal::CallDeleter());
  const DLTensor& tensor = managed->dl_tensor;
  if (tensor.device.device_type == kDLCUDA) {
    CheckWithoutGil(Stage::kRun, [&] { return AwaitProducer(tensor.device.device_id); });
  }
  return Check(internal::FromDlpack(tensor, writable, owner), Stage::kRun);
}

Tensor Import(nb::handle capsule) {
  if (auto* managed = Unused<DLManagedTensor>(capsule.ptr())) return Adopt(capsule, managed, true);
  auto* managed = Unused<DLManagedTensorVersioned>(capsule.ptr());
  if (managed == nullptr) throw nb::buffer_error("__dlpack__ gave no unused DLPack capsule");
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    throw nb::buffer_error("the tensor is in a later major version of DLPack than 1");
  }
  return Adopt(capsule, managed, (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0);
}

}  // namespace

void BindDlpack(nb::module_& module) {
  module.def("from_dlpack", Import);
  module.def("to_dlpack", [](const Tensor& tensor, bool versioned, bool is_copy) {
    return versioned ? Export<DLManagedTensorVersioned>(tensor, is_copy)
                     : Export<DLManagedTensor>(tensor, is_copy);
  });
  module.def("dlpack_device", [](const Tensor& tensor) {
    const DLDevice device = OrBufferError(internal::DlpackDeviceOf(tensor));
    return std::pair<int, int>(device.device_type, device.device_id);
  });
}

}  // namespace stillgraph::python
