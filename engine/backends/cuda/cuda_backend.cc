// Device::Cuda(): opens a GPU and NVRTC.
#include <utility>

#include "stillgraph/engine/backends/cuda/cuda_module.h"
#include "stillgraph/engine/backends/cuda/driver/cuda_accelerator.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph {
namespace internal::cuda {
namespace {

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(Services services) : services_(std::move(services)) {}

  absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& program, Weights& weights,
                                                  const Blame& blame) const override {
    return CudaModule::Compile(program, services_, weights, blame);
  }

  TargetDescription target() const override { return CudaModule::DescribeTarget(services_); }

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) const override {
    return services_.accelerator->Allocate(bytes);
  }

 private:
  const Services services_;
};

absl::StatusOr<Device> Open(int number, const CudaOptions& options) {
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<const Gpu> gpu, Gpu::Open(number));
  SG_ASSIGN_OR_RETURN(std::unique_ptr<const Nvrtc> nvrtc,
                      Nvrtc::Load(gpu->driver().version, gpu->info().capability));
  SG_ASSIGN_OR_RETURN(const Target target, Target::For(*nvrtc, gpu->info()));
  const std::shared_ptr<Accelerator> accelerator = NewAccelerator(gpu, options.pool_bytes);
  Services services{
      gpu,
      accelerator,
      std::make_unique<SourceLoader>(gpu, std::move(nvrtc), target, options.kernel_cache),
      std::make_unique<Products>(gpu, options.tf32),
      std::make_unique<Convolutions>(gpu, options),
      options.replay};
  return Device(accelerator->name(), std::make_shared<CudaBackend>(std::move(services)),
                accelerator);
}

}  // namespace
}  // namespace internal::cuda

absl::StatusOr<Device> Device::Cuda(int number, const CudaOptions& options) {
  return internal::Within(absl::StrCat("cuda:", number, " is unavailable"),
                          internal::cuda::Open(number, options));
}

absl::StatusOr<int> Device::CudaCount() {
  SG_ASSIGN_OR_RETURN(const auto driver, internal::cuda::Driver::Load());
  int count = 0;
  SG_RETURN_IF_ERROR(driver->cuDeviceGetCount(&count));
  return count;
}

}  // namespace stillgraph
