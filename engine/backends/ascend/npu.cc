#include "stillgraph/engine/backends/ascend/npu.h"

#include <mutex>
#include <shared_mutex>

#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal::ascend {
namespace {

// Losing the caller's context would send its work to another device, which is worth a second try.
bool SucceedsInTwoTries(const Cann& cann, absl::FunctionRef<int()> call) {
  for (int tries = 0; tries < 2; ++tries) {
    const int code = call();
    if (code == 0) return true;
    cann.ForgetMessage();
    if (code == kNoContext) break;
  }
  return false;
}

// Null if the thread has none. Releases differ in the code for that, and for one that is gone.
ContextHandle CurrentContext(const Cann& cann) {
  ContextHandle context = nullptr;
  const auto get = [&] { return cann.aclrtGetCurrentContext.address(&context); };
  return SucceedsInTwoTries(cann, get) ? context : nullptr;
}

// Makes a context current again. This fails if its device has been reset since, and then there is
// nothing to restore.
void Restore(const Cann& cann, ContextHandle context) {
  if (context != nullptr)
    SucceedsInTwoTries(cann, [&] { return cann.aclrtSetCurrentContext.address(context); });
}

// Closing a device may destroy the context that another thread is about to restore, so closing
// locks this exclusively. Opening takes seconds, and so takes only a shared lock.
std::shared_mutex& ClosingMutex() {
  return MadeOnce([] { return std::shared_mutex(); });
}

}  // namespace

absl::StatusOr<NpuInfo> NpuInfo::Of(const Cann& cann, int number) {
  SG_ASSIGN_OR_RETURN(const int count, cann.DeviceCount());
  if (number < 0 || number >= count) {
    return absl::UnavailableError(
        absl::StrCat("CANN has ", Counted(count, "NPU"), ", numbered from 0"));
  }
  SG_ASSIGN_OR_RETURN(std::string soc, cann.Soc());
  SG_ASSIGN_OR_RETURN(const Chip chip, Chip::OfSoc(soc));
  return NpuInfo{number, std::move(soc), chip};
}

absl::StatusOr<std::shared_ptr<const Npu>> Npu::Open(int number) {
  SG_ASSIGN_OR_RETURN(std::unique_ptr<const Cann> cann, Cann::Load());
  SG_ASSIGN_OR_RETURN(NpuInfo info, NpuInfo::Of(*cann, number));
  const std::shared_lock lock(ClosingMutex());
  const ContextHandle before = CurrentContext(*cann);
  SG_RETURN_IF_ERROR(cann->aclrtSetDevice(number));
  ContextHandle context = nullptr;
  const absl::Status status = cann->aclrtGetCurrentContext(&context);
  if (!status.ok()) cann->aclrtResetDevice(number).IgnoreError();
  Restore(*cann, before);
  SG_RETURN_IF_ERROR(status);
  return std::make_shared<Npu>(std::move(cann), std::move(info), context);
}

// This gives up only our own reference to the device.
Npu::~Npu() {
  const std::lock_guard lock(ClosingMutex());
  const ContextHandle before = CurrentContext(*cann_);
  cann_->aclrtResetDevice(info_.number).IgnoreError();
  if (before != context_) Restore(*cann_, before);
}

absl::Status Npu::With(Work work) const {
  const ContextHandle before = CurrentContext(*cann_);
  if (before == context_) return work(*cann_);
  SG_RETURN_IF_ERROR(cann_->aclrtSetCurrentContext(context_));
  absl::Status status = work(*cann_);
  Restore(*cann_, before);
  return status;
}

void Npu::Release(Work work) const {
  bool entered = false;
  const auto noted = [&](const Cann& cann) {
    entered = true;
    return work(cann);
  };
  With(noted).IgnoreError();
  // Without the context the object would leak, which is worth a second try.
  if (!entered) With(work).IgnoreError();
}

}  // namespace stillgraph::internal::ascend
