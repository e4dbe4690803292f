// One NPU's default context, and the objects that live in it.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/ascend/cann.h"
#include "stillgraph/engine/backends/ascend/lowering/chip.h"

namespace stillgraph::internal::ascend {

struct NpuInfo {
  // Does not start the device, which takes seconds. Unavailable if we cannot use it.
  static absl::StatusOr<NpuInfo> Of(const Cann& cann, int number);

  int number = 0;
  std::string soc;
  Chip chip;
};

// Any number of threads may use one. A thread that had a context keeps it. One that had none is
// left with ours, since CANN cannot take a context away.
class Npu {
 public:
  using Work = absl::FunctionRef<absl::Status(const Cann&)>;

  static absl::StatusOr<std::shared_ptr<const Npu>> Open(int number);
  Npu(std::unique_ptr<const Cann> cann, NpuInfo info, ContextHandle context)
      : cann_(std::move(cann)), info_(std::move(info)), context_(context) {}
  ~Npu();

  const Cann& cann() const { return *cann_; }
  const NpuInfo& info() const { return info_; }

  // Runs `work` with the context current.
  absl::Status With(Work work) const;
  // The same for a destructor, which has no one to tell of a failure.
  void Release(Work work) const;

 private:
  const std::unique_ptr<const Cann> cann_;
  const NpuInfo info_;
  const ContextHandle context_;
};

// A handle that is destroyed with this, and keeps its context alive until then.
template <auto kDestroy>
class Owned {
 public:
  explicit Owned(std::shared_ptr<const Npu> npu) : npu_(std::move(npu)) {}
  Owned(const Owned&) = delete;
  ~Owned() {
    if (handle_ != nullptr)
      npu_->Release([&](const Cann& cann) { return (cann.*kDestroy)(handle_); });
  }

  const Npu& npu() const { return *npu_; }
  void* get() const { return handle_; }
  // Where the call that creates the handle should write it.
  void** place() { return &handle_; }

 private:
  const std::shared_ptr<const Npu> npu_;
  void* handle_ = nullptr;
};

}  // namespace stillgraph::internal::ascend
