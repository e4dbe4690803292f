// Device::Ascend(): opens an NPU, and compiles for it.
#include <utility>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/backends/ascend/ascend_accelerator.h"
#include "stillgraph/engine/backends/ascend/ascend_module.h"
#include "stillgraph/engine/backends/ascend/lowering/half_products.h"
#include "stillgraph/engine/backends/ascend/lowering/lower.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/status.h"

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

  absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& given, Weights& weights,
                                                  const Blame& blame) const override {
    auto module = std::make_unique<AscendModule>(services_, blame);
    absl::Status status;
    Program program = WithHalfProducts(given, [&](const Tensor& constant, DType half) {
      const auto narrow =
          weights.Share(WeightKey("narrowed", constant).With({static_cast<int64_t>(half)}),
                        [&] { return NarrowExactly(constant, half); });
      status.Update(narrow.status());
      return narrow.value_or(Tensor());
    });
    SG_RETURN_IF_ERROR(status);
    if (const auto refusals = Refusals(program, services_.target, blame); !refusals.empty()) {
      return absl::UnimplementedError(absl::StrJoin(
          refusals, "\n",
          [](std::string* out, const absl::Status& each) { *out += each.message(); }));
    }
    SG_ASSIGN_OR_RETURN(module->program, WithCompactConstants(std::move(program), weights));
    SG_ASSIGN_OR_RETURN(module->constants,
                        UploadConstants(module->program, ConstantsInMemory(module->program),
                                        *services_.accelerator, NewLayout(), weights));
    return module;
  }

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) const override {
    return services_.accelerator->Allocate(bytes);
  }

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
