// Where a graph runs.
#pragma once

#include <memory>
#include <utility>

namespace stillgraph {

namespace internal {
class Backend;
}  // namespace internal

struct CpuOptions {
  // The most threads that a run uses, the caller's included; at most 1,024. Zero or less means one
  // for each processor that the affinity mask and the cgroup quota allow.
  int threads = 0;
};

// A handle to a back end. Copies share it, and whatever was compiled for it keeps it alive.
// Each factory is defined by its back end's library, so a program links only those that it names.
class Device {
 public:
  // Vectorised and threaded. With default options, every call gives the same device and threads.
  static Device Cpu(const CpuOptions& options = {});

  // Scalar, unfused and slow: the judge of the other devices.
  static Device Reference();

  // For back ends and the runtime; not part of the stable interface.
  explicit Device(std::shared_ptr<const internal::Backend> backend)
      : backend_(std::move(backend)) {}
  const internal::Backend& backend() const { return *backend_; }

  // Declared so that a move copies, and never leaves a Device without a back end.
  Device(const Device&) = default;
  Device& operator=(const Device&) = default;

 private:
  std::shared_ptr<const internal::Backend> backend_;
};

}  // namespace stillgraph
