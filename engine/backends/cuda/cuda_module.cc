#include "stillgraph/engine/backends/cuda/cuda_module.h"

#include <utility>

#include "absl/functional/overload.h"
#include "stillgraph/engine/backends/cuda/steps/region_code.h"
#include "stillgraph/engine/backends/cuda/steps/region_step.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/runtime/backend/device_constants.h"

namespace stillgraph::internal::cuda {
namespace {

bool HasKernel(const prim::Composite& composite, const Shape& shape) {
  if (composite.form == prim::Composite::kAttention) return HasAttentionKernel(composite, shape);
  // The decomposition of one that quantizes x does that, and then has one that does not.
  if (composite.name == "matmul_quantized") return !composite.Get<bool>("quantize_x");
  if (composite.name == "conv" || composite.name == "conv_bytes")
    return shape.size() <= 2 + kMaxConvAxes;
  // Each of these is a function in kernels/rows.cuh.
  constexpr std::string_view kOthers[] = {"layer_norm", "layer_norm_f32", "log_softmax", "rms_norm",
                                          "softmax"};
  return std::ranges::count(kOthers, composite.name) > 0;
}

absl::StatusOr<StepMaker> CompileGroup(const FusionGroup& group, CudaModule& module,
                                       const Blame& blame) {
  KernelSet& kernels = module.kernels;
  if (const auto* region = std::get_if<Region>(&group))
    return CompileRegion(*region, module.checks, kernels);
  const KernelCall& call = std::get<KernelCall>(group);
  const Primitive& primitive = module.program[call.id];
  Products& products = *module.services.products;
  using Result = absl::StatusOr<StepMaker>;
  const absl::Overload compile{
      [&](const prim::MatMul&) { return CompileMatMul(call, products, kernels); },
      [&](const prim::Composite& kind) -> Result {
        if (kind.form == prim::Composite::kAttention) return CompileAttention(call, kind, kernels);
        if (kind.form == prim::Composite::kChannelsLast)
          return CompileConv(call, kind, products, *module.services.convolutions, kernels);
        return CompilePackedMatMul(call, kind, products, kernels);
      },
      [&](const prim::Search& kind) -> Result { return CompileSearch(call, kind, kernels); },
      [&](const prim::Sort& kind) -> Result { return CompileSort(call, kind, kernels); },
      [&](const prim::Cumulative& kind) -> Result {
        return CompileCumulative(call, kind, kernels);
      },
      [&](const prim::Scatter& kind) -> Result { return CompileScatter(call, kind, kernels); },
      [&](const prim::NonZero&) -> Result { return CompileNonZero(call, kernels); },
      [&](const prim::Nms&) -> Result { return CompileNms(call, kernels); },
      [&](const prim::Components&) -> Result { return CompileComponents(call, kernels); },
      [](const NeverCalled auto&) -> Result { return absl::InternalError("it has no kernel"); },
  };
  Result step = std::visit(compile, primitive.kind);
  if (!step.ok()) return blame(primitive.node, step.status());
  return step;
}

// Lists the constants that need device memory. A number that is written into a kernel's source does
// not.
std::vector<int> ConstantsInMemory(const Plan& plan) {
  std::vector<int> reads(plan.buffers.size());
  for (const auto& step : plan.steps) {
    const FusionGroup& group = std::get<FusionGroup>(step);
    ForEachAccess(group, [&](const Access& access, bool) { ++reads[access.buffer]; });
    const auto* region = std::get_if<Region>(&group);
    for (size_t i = 0; region != nullptr && i < region->loads.size(); ++i) {
      reads[region->loads[i].source.buffer] -= region->loads[i].literal != nullptr;
    }
  }
  std::vector<int> buffers;
  for (int id = 0; id < reads.size(); ++id) {
    if (reads[id] > 0 && plan.buffers[id].kind == Buffer::kConstant) buffers.push_back(id);
  }
  return buffers;
}

absl::Status PlaceConstants(CudaModule& module, Weights& weights) {
  const std::vector<int> buffers = ConstantsInMemory(module.plan);
  std::vector<PrimitiveId> ids(buffers.size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = module.plan.buffers[buffers[i]].value;
  SG_ASSIGN_OR_RETURN(const std::vector<std::byte*> addresses,
                      UploadConstants(module.program, ids, *module.services.accelerator,
                                      Offsets(kAlignment), weights));
  for (size_t i = 0; i < ids.size(); ++i) module.constants[buffers[i]] = addresses[ids[i]];
  return absl::OkStatus();
}

}  // namespace

TargetDescription CudaModule::DescribeTarget(const Services& services) {
  return {.has_kernel = HasKernel,
          .raises_patterns = true,
          .half_matmul = TargetDescription::HalfMatMul::kOperands,
          .byte_matmul = true,
          .conv_weights_channels_last = true,
          // cuDNN gives no f32 result from 16-bit operands, to which a later pass could add a bias.
          // After an error, compiling the convolution tries again and reports it.
          .half_conv_adds_bias = [&] { return services.convolutions->Prepare().value_or(true); },
          .strided_matmul_results = true,
          .strided_matmul_operands = true,
          .rows_in_regions = true,
          .grows_outputs = true,
          .regions_in_place = true,
          .region_limits = LimitsFor};
}

CudaModule::CudaModule(Program own, const Services& services)
    : services(services),
      program(std::move(own)),
      plan(MakePlan(program, DescribeTarget(services))),
      checks(ChecksOf(program)),
      constants(plan.buffers.size()) {}

absl::StatusOr<std::unique_ptr<Module>> CudaModule::Compile(const Program& program,
                                                            const Services& services,
                                                            Weights& weights, const Blame& blame) {
  SG_ASSIGN_OR_RETURN(Program own, WithCompactConstants(program, weights));
  auto module = std::make_unique<CudaModule>(std::move(own), services);
  for (const auto& step : module->plan.steps) {
    SG_ASSIGN_OR_RETURN(module->steps.emplace_back(),
                        CompileGroup(std::get<FusionGroup>(step), *module, blame));
  }
  if (std::ranges::count(module->plan.buffers, Buffer::kSymbolic, &Buffer::kind) > 0) {
    module->fill = module->kernels.AddStock({"move.cuh"}, "Fill", "i64", "FillArguments");
  }
  SG_RETURN_IF_ERROR(module->kernels.Load(*services.loader));
  SG_RETURN_IF_ERROR(PlaceConstants(*module, weights));
  return module;
}

}  // namespace stillgraph::internal::cuda
