// One GPU's primary context, and the objects that live in it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cuda/driver/libraries.h"

namespace stillgraph::internal::cuda {

struct GpuInfo {
  // Needs no context, and so takes none of the GPU's memory.
  static absl::StatusOr<GpuInfo> Of(const Driver& driver, int number);
  // Unavailable if our kernels cannot run on it.
  absl::Status CheckSupported() const;

  int number = 0, handle = 0;
  std::string model;
  int capability = 0;  // The compute capability, where 90 means 9.0.
  int64_t bytes = 0;
};

// Any number of threads may use one. The caller's current context is left as it was.
class Gpu {
 public:
  static absl::StatusOr<std::shared_ptr<const Gpu>> Open(int number);
  Gpu(std::unique_ptr<const Driver> driver, GpuInfo info, ContextHandle context)
      : driver_(std::move(driver)), info_(std::move(info)), context_(context) {}
  ~Gpu();

  const Driver& driver() const { return *driver_; }
  const GpuInfo& info() const { return info_; }
  ContextHandle context() const { return context_; }

  // Runs `work` with the context current.
  absl::Status With(absl::FunctionRef<absl::Status(const Driver&)> work) const;
  // The same for a destructor, which has no one to tell of a failure.
  void Release(absl::FunctionRef<absl::Status(const Driver&)> work) const;

 private:
  const std::unique_ptr<const Driver> driver_;
  const GpuInfo info_;
  const ContextHandle context_;
};

// A handle that is destroyed with this, and keeps its context alive until then.
template <class Handle, auto kDestroy>
class Owned {
 public:
  explicit Owned(std::shared_ptr<const Gpu> gpu) : gpu_(std::move(gpu)) {}
  Owned(const Owned&) = delete;
  ~Owned() {
    if (handle_ != Handle())
      gpu_->Release([&](const Driver& driver) { return (driver.*kDestroy)(handle_); });
  }

  const Gpu& gpu() const { return *gpu_; }
  Handle get() const { return handle_; }
  // Where the call that creates the handle should write it.
  Handle* place() { return &handle_; }

 private:
  const std::shared_ptr<const Gpu> gpu_;
  Handle handle_ = Handle();
};

using OwnedStream = Owned<StreamHandle, &Driver::cuStreamDestroy_v2>;

inline DevicePointer OnDevice(const void* address) { return reinterpret_cast<uintptr_t>(address); }

}  // namespace stillgraph::internal::cuda
