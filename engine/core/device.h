// Where a graph runs.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"

namespace stillgraph {

namespace internal {
class Accelerator;
class Backend;
}  // namespace internal

struct CpuOptions {
  // The most threads that a run uses, the caller's included; at most 1,024. Zero or less means one
  // for each processor that the affinity mask and the cgroup quota allow.
  int threads = 0;

  // A service's own pool. If set, stillgraph starts no thread, and instead hands this function up
  // to `threads - 1` jobs that help with the runs of the moment. A job may be run at any time, on
  // any thread, or dropped: a run never waits for one that has not begun. Calls may be concurrent.
  std::function<void(absl::AnyInvocable<void() &&> job)> schedule{};

  // Where working memory, packed and folded constants, and the outputs that runs allocate come
  // from. It is called from the threads that compile and run, and refuses by throwing.
  std::shared_ptr<std::pmr::memory_resource> memory{};
};

struct CudaOptions {
  // Lets an f32 MatMul or Conv round its operands to 10 bits of mantissa, for the sake of tensor
  // cores.
  bool tf32 = false;

  // Runs whose sizes and addresses repeat are replayed as CUDA graphs. Turn this off if another
  // thread may synchronise the whole device, which CUDA forbids while a graph is being captured.
  bool replay = true;

  // Freed memory is kept for the next tensor of about its size, up to this many bytes in all.
  int64_t pool_bytes = int64_t{1} << 30;

  // The folder for compiled kernels; "" for none. By default $STILLGRAPH_KERNEL_CACHE, or else
  // stillgraph/kernels in the user's cache folder.
  std::optional<std::string> kernel_cache{};

  // Convolutions on tensor cores go to cuDNN if it is installed. Turn this off for last bits that
  // do not depend on whether it is.
  bool cudnn = true;
};

struct AscendOptions {
  // Lets a chip that has no true f32 MatMul, the 310P, compute one in f16. Without this it refuses.
  // It implies `saturate_floats`.
  bool f32_matmul_in_f16 = false;

  // Freed memory is kept for the next tensor of about its size, up to this many bytes in all.
  int64_t pool_bytes = int64_t{1} << 30;

  // Lets a chip whose arithmetic has no infinities and no NaN, the 310P, give finite numbers in
  // their place. Without this it refuses all float arithmetic that could meet or make one.
  bool saturate_floats = false;
};

// A handle to a back end. Copies share it, and whatever was compiled for it keeps it alive.
// Each factory is defined by its back end's library, so a program links only those that it names.
class Device {
 public:
  // Vectorised and threaded. With default options, every call gives the same device and threads.
  static Device Cpu(const CpuOptions& options = {});

  // Scalar, unfused and slow: the judge of the other devices.
  static Device Reference();

  // An NVIDIA GPU, through its primary context. Unavailable says what is missing.
  // Tensors and streams belong to the GPU, and so serve any Device of its number.
  static absl::StatusOr<Device> Cuda(int number, const CudaOptions& options = {});
  static absl::StatusOr<int> CudaCount();

  // A Huawei NPU, through its default context; otherwise as Cuda. It cannot run every op in every
  // dtype, and compiling then fails with Unimplemented.
  static absl::StatusOr<Device> Ascend(int number, const AscendOptions& options = {});
  static absl::StatusOr<int> AscendCount();

  // "cpu", "reference", "cuda:0" or "ascend:0".
  const std::string& name() const { return name_; }

  // For back ends and the runtime; not part of the stable interface. A device that works in the
  // host's memory has no accelerator.
  Device(std::string name, std::shared_ptr<const internal::Backend> backend,
         std::shared_ptr<internal::Accelerator> accelerator = nullptr)
      : name_(std::move(name)),
        backend_(std::move(backend)),
        accelerator_(std::move(accelerator)) {}
  const internal::Backend& backend() const { return *backend_; }
  const std::shared_ptr<internal::Accelerator>& accelerator() const { return accelerator_; }

  // Declared so that a move copies, and never leaves a Device without a back end.
  Device(const Device&) = default;
  Device& operator=(const Device&) = default;

 private:
  std::string name_;
  std::shared_ptr<const internal::Backend> backend_;
  std::shared_ptr<internal::Accelerator> accelerator_;
};

}  // namespace stillgraph
