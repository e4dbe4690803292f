#include "stillgraph/engine/backends/cuda/driver/gpu.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal::cuda {

absl::StatusOr<GpuInfo> GpuInfo::Of(const Driver& driver, int number) {
  int count = 0;
  SG_RETURN_IF_ERROR(driver.cuDeviceGetCount(&count));
  if (number < 0 || number >= count) {
    return absl::UnavailableError(
        absl::StrCat("the driver has ", Counted(count, "GPU"), ", numbered from 0"));
  }
  GpuInfo info{number};
  char model[256] = {};
  int major = 0, minor = 0;
  size_t bytes = 0;
  SG_RETURN_IF_ERROR(driver.cuDeviceGet(&info.handle, number));
  SG_RETURN_IF_ERROR(driver.cuDeviceGetName(model, sizeof(model) - 1, info.handle));
  SG_RETURN_IF_ERROR(driver.cuDeviceGetAttribute(&major, kCapabilityMajor, info.handle));
  SG_RETURN_IF_ERROR(driver.cuDeviceGetAttribute(&minor, kCapabilityMinor, info.handle));
  SG_RETURN_IF_ERROR(driver.cuDeviceTotalMem_v2(&bytes, info.handle));
  info.model = model;
  info.capability = 10 * major + minor;
  info.bytes = static_cast<int64_t>(bytes);
  return info;
}

absl::Status GpuInfo::CheckSupported() const {
  if (capability >= 70) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(model, " has compute capability ", capability / 10,
                                             ".", capability % 10, ", but 7.0 or later is needed"));
}

absl::StatusOr<std::shared_ptr<const Gpu>> Gpu::Open(int number) {
  SG_ASSIGN_OR_RETURN(std::unique_ptr<const Driver> driver, Driver::Load());
  SG_ASSIGN_OR_RETURN(GpuInfo info, GpuInfo::Of(*driver, number));
  SG_RETURN_IF_ERROR(info.CheckSupported());
  ContextHandle context = nullptr;
  SG_RETURN_IF_ERROR(driver->cuDevicePrimaryCtxRetain(&context, info.handle));
  return std::make_shared<const Gpu>(std::move(driver), std::move(info), context);
}

Gpu::~Gpu() { driver_->cuDevicePrimaryCtxRelease_v2(info_.handle).IgnoreError(); }

absl::Status Gpu::With(absl::FunctionRef<absl::Status(const Driver&)> work) const {
  SG_RETURN_IF_ERROR(driver_->cuCtxPushCurrent_v2(context_));
  absl::Status status = work(*driver_);
  ContextHandle popped = nullptr;
  status.Update(driver_->cuCtxPopCurrent_v2(&popped));
  return status;
}

void Gpu::Release(absl::FunctionRef<absl::Status(const Driver&)> work) const {
  bool entered = false;
  const auto noted = [&](const Driver& driver) {
    entered = true;
    return work(driver);
  };
  With(noted).IgnoreError();
  // Without the context the object would leak, which is worth a second try.
  if (!entered) With(work).IgnoreError();
}

}  // namespace stillgraph::internal::cuda
