// Device::Ascend(): opens an NPU, and compiles for it.
#include <utility>

#include "stillgraph/engine/backends/ascend/ascend_accelerator.h"
#include "stillgraph/engine/backends/ascend/ascend_module.h"
#include "stillgraph/engine/backends/ascend/lowering/lower.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph {
namespace internal::ascend {
namespace {

std::vector<PrimitiveId> ConstantsInMemory(const Program& program) {
  std::vector<PrimitiveId> ids;
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    const Tensor& known = program[id].known;
    if (program[id].As<prim::Constant>() && known.element_count() > 0 && !IsOneNumber(known))
      ids.push_back(id);
  }
  return ids;
}

class AscendBackend : public Backend {
 public:
  explicit AscendBackend(Services services) : services_(std::move(services)) {}

  absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& program, Weights& weights,
                                                  const Blame& blame) const override {
    auto module = std::make_unique<AscendModule>(services_, blame);
    std::vector<absl::Status> errors;
    for (const RefusedNode& refused : Refusals(program, services_.target, blame))
      errors.push_back(
          Reworded(refused.error, absl::StatusCode::kUnimplemented, refused.error.message()));
    SG_RETURN_IF_ERROR(JoinErrors(errors));
    SG_ASSIGN_OR_RETURN(module->program, WithCompactConstants(program, weights));
    SG_ASSIGN_OR_RETURN(module->constants,
                        UploadConstants(module->program, ConstantsInMemory(module->program),
                                        *services_.accelerator, NewLayout(), weights));
    return module;
  }

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) const override {
    return services_.accelerator->Allocate(bytes);
  }

  TargetDescription target() const override { return DescribeTarget(); }

  Offsets NewLayout() const override { return Offsets(kAlignment, kPadding); }

 private:
  const Services services_;
};

absl::StatusOr<Device> Open(int number, const AscendOptions& options) {
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<const Npu> npu, Npu::Open(number));
  const std::shared_ptr<Accelerator> accelerator = NewAccelerator(npu, options.pool_bytes);
  const Target target{npu->info().chip, options, npu->cann().MissingOperators()};
  return Device(accelerator->name(),
                std::make_shared<AscendBackend>(Services{npu, accelerator, target}), accelerator);
}

}  // namespace
}  // namespace internal::ascend

absl::StatusOr<Device> Device::Ascend(int number, const AscendOptions& options) {
  return internal::Within(absl::StrCat("ascend:", number, " is unavailable"),
                          internal::ascend::Open(number, options));
}

absl::StatusOr<int> Device::AscendCount() {
  SG_ASSIGN_OR_RETURN(const auto cann, internal::ascend::Cann::Load());
  return cann->DeviceCount();
}

}  // namespace stillgraph
