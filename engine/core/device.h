// Where a graph runs.
#pragma once

#include <functional>
#include <memory>
#include <memory_resource>
#include <utility>

#include "absl/functional/any_invocable.h"

namespace stillgraph {

namespace internal {
class Backend;
}  // namespace internal

struct CpuOptions {
  // The most threads that a run uses, the caller's included; at most 1,024. Zero or less means one
  // for each processor that the affinity mask and the cgroup quota allow.
  int threads = 0;

  // A service's own pool. If set, stillgraph starts no thread, and instead hands this function up
  // to `threads - 1` jobs that help with the runs of the moment. A job may be run at any time, on
  // any thread, or dropped: a run never waits for one that has not begun. Calls may be concurrent.
  std::function<void(absl::AnyInvocable<void() &&> job)> schedule;

  // Where working memory, packed and folded constants, and the outputs that runs allocate come
  // from. It is called from the threads that compile and run, and refuses by throwing.
  std::shared_ptr<std::pmr::memory_resource> memory;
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
