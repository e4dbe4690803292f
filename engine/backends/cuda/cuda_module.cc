#include "stillgraph/engine/backends/cuda/cuda_module.h"

#include <utility>

#include "stillgraph/engine/backends/cuda/region_code.h"
#include "stillgraph/engine/backends/cuda/region_step.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/runtime/device_constants.h"

namespace stillgraph::internal::cuda {
namespace {

absl::StatusOr<StepMaker> CompilePass(const Pass& pass, CudaModule& module, const Blame& blame) {
  KernelSet& kernels = module.kernels;
  if (const auto* region = std::get_if<Region>(&pass))
    return CompileRegion(*region, module.checks, kernels);
  const Call& call = std::get<Call>(pass);
  const Primitive& primitive = module.program[call.id];
  if (const auto* search = primitive.As<prim::Search>())
    return CompileSearch(call, *search, kernels);
  if (const auto* sort = primitive.As<prim::Sort>()) return CompileSort(call, *sort, kernels);
  if (const auto* scan = primitive.As<prim::Scan>()) return CompileScan(call, *scan, kernels);
  if (const auto* scatter = primitive.As<prim::Scatter>())
    return CompileScatter(call, *scatter, kernels);
  if (primitive.As<prim::Positions>()) return CompilePositions(call, kernels);
  if (primitive.As<prim::Suppress>()) return CompileSuppress(call, kernels);
  if (primitive.As<prim::Softmax>() || primitive.As<prim::Standardise>())
    return CompileRows(call, primitive.As<prim::Standardise>(), kernels);
  if (!IsFloat(primitive.type.dtype)) return CompileMatMul(call, nullptr, kernels);
  Products* const products = module.services.products.get();
  if (const absl::Status status = products->Prepare(); !status.ok())
    return blame(primitive.node, status);
  return CompileMatMul(call, products, kernels);
}

// A number that kernels have in their text needs no memory.
std::vector<int> ConstantsInMemory(const Plan& plan) {
  std::vector<int> reads(plan.buffers.size());
  for (const auto& step : plan.steps) {
    const Pass& pass = std::get<Pass>(step);
    ForEachAccess(pass, [&](const Access& access, bool) { ++reads[access.buffer]; });
    const auto* region = std::get_if<Region>(&pass);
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

CudaModule::CudaModule(Program own, const Services& services)
    : services(services),
      program(std::move(own)),
      plan(MakeFlatPlan(program, LimitsFor)),
      checks(ChecksOf(program)),
      constants(plan.buffers.size()) {}

absl::StatusOr<std::unique_ptr<Module>> CudaModule::Compile(const Program& program,
                                                            const Services& services,
                                                            Weights& weights, const Blame& blame) {
  SG_ASSIGN_OR_RETURN(Program own, WithCompactConstants(program, weights));
  auto module = std::make_unique<CudaModule>(std::move(own), services);
  for (const auto& step : module->plan.steps) {
    SG_ASSIGN_OR_RETURN(module->steps.emplace_back(),
                        CompilePass(std::get<Pass>(step), *module, blame));
  }
  if (std::ranges::count(module->plan.buffers, Buffer::kSymbolic, &Buffer::kind) > 0) {
    module->fill = module->kernels.AddStock("move.cuh", "Fill", "i64", "FillArguments");
  }
  SG_RETURN_IF_ERROR(module->kernels.Load(*services.loader));
  SG_RETURN_IF_ERROR(PlaceConstants(*module, weights));
  return module;
}

}  // namespace stillgraph::internal::cuda
