#include "stillgraph/engine/backends/ascend/npu.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"

namespace stillgraph::internal::ascend {
namespace {

// Null if the thread has none. Releases differ in the code for that, and for one that is gone.
ContextHandle CurrentContext(const Cann& cann) {
  ContextHandle context = nullptr;
  if (cann.aclrtGetCurrentContext.address(&context) == 0) return context;
  cann.ForgetMessage();
  return nullptr;
}

// This fails if the context's device has been reset since, and then there is nothing to keep.
void Restore(const Cann& cann, ContextHandle context) {
  if (context != nullptr && cann.aclrtSetCurrentContext.address(context) != 0) cann.ForgetMessage();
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
  const ContextHandle before = CurrentContext(*cann);
  SG_RETURN_IF_ERROR(cann->aclrtSetDevice(number));
  auto npu = std::make_shared<Npu>(std::move(cann), std::move(info));
  const absl::Status status = npu->cann().aclrtGetCurrentContext(&npu->context_);
  Restore(npu->cann(), before);
  SG_RETURN_IF_ERROR(status);
  return npu;
}

// This gives up only our own reference to the device.
Npu::~Npu() {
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
