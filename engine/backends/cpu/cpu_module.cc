#include "stillgraph/engine/backends/cpu/cpu_module.h"

#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/backends/cpu/matmul_step.h"
#include "stillgraph/engine/backends/cpu/region_step.h"
#include "stillgraph/engine/backends/cpu/row_loop_step.h"
#include "stillgraph/engine/backends/cpu/rows_step.h"
#include "stillgraph/engine/backends/cpu/serial_steps.h"
#include "stillgraph/engine/backends/cpu/table_search.h"
#include "stillgraph/engine/backends/cpu/winograd_step.h"
#include "stillgraph/engine/core/mapped_pages.h"
#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_access.h"

namespace stillgraph::internal {
namespace {

struct ConvWeights {
  std::shared_ptr<std::byte> memory;  // Null if they are packed in the run.
  bool transformed = false;           // For Winograd's method.
};

class StepCompiler {
 public:
  StepCompiler(const CpuModule& module, const Backend& backend, const Blame& blame)
      : module_(module), buffers_(module.plan.buffers), backend_(backend), blame_(blame) {}

  absl::StatusOr<StepMaker> Compile(const Pass& pass) {
    return Compile(pass, nullptr, module_.is_output);
  }

  absl::StatusOr<StepMaker> Compile(const RowLoop& loop) {
    auto is_output = std::make_shared<std::vector<bool>>();
    for (const RowLoop::Window& window : loop.windows)
      is_output->push_back(module_.is_output[window.buffer]);
    std::vector<StepMaker> passes;
    for (const Pass& pass : loop.passes) {
      SG_ASSIGN_OR_RETURN(passes.emplace_back(), Compile(pass, &loop, *is_output));
    }
    return [&loop, buffers = buffers_, passes = std::move(passes), kept_for_passes = is_output] {
      return std::make_unique<RowLoopStep>(loop, buffers, passes);
    };
  }

 private:
  absl::StatusOr<StepMaker> Compile(const Pass& pass, const RowLoop* loop,
                                    const std::vector<bool>& is_output) {
    if (const auto* region = std::get_if<Region>(&pass)) {
      SG_ASSIGN_OR_RETURN(RegionCode code, RegionCode::Compile(*region));
      return [code = std::move(code), &is_output, threads = module_.pool.threads()] {
        return std::make_unique<RegionStep>(code, is_output, threads);
      };
    }
    const Call& call = std::get<Call>(pass);
    const Primitive& primitive = module_.program[call.id];
    std::shared_ptr<const RegionCode> epilogue;
    if (!call.epilogue.body.empty()) {
      SG_ASSIGN_OR_RETURN(RegionCode code, RegionCode::Compile(call.epilogue));
      epilogue = std::make_shared<RegionCode>(std::move(code));
    }
    if (primitive.As<prim::MatMul>()) {
      const auto weights = WeightsOf(call.inputs[1], loop);
      if (!weights.ok()) return blame_(primitive.node, weights.status());
      return [&call, packed = *weights, epilogue] {
        return std::make_unique<MatMulStep>(call, packed.get(), epilogue.get());
      };
    }
    if (const auto* conv = primitive.As<prim::Conv>()) {
      const ConvForm form(call, *conv);
      const auto weights = WeightsOf(call.inputs[1], form);
      if (!weights.ok()) return blame_(primitive.node, Within("packed weights", weights.status()));
      return [&call, form, weights = *weights, epilogue]() -> std::unique_ptr<Step> {
        if (weights.transformed)
          return std::make_unique<WinogradStep>(call, form, weights.memory.get(), epilogue.get());
        return std::make_unique<ConvStep>(call, form, weights.memory.get(), epilogue.get());
      };
    }
    if (primitive.As<prim::Softmax>() || primitive.As<prim::Standardise>()) {
      return [&call, &primitive, epilogue] { return NewRowsStep(call, primitive, epilogue.get()); };
    }
    return [&call, &primitive]() -> std::unique_ptr<Step> {
      if (const auto* search = primitive.As<prim::Search>())
        return std::make_unique<TableSearch>(call, *search);
      if (const auto* sort = primitive.As<prim::Sort>()) return NewSortStep(call, *sort);
      if (const auto* scan = primitive.As<prim::Scan>()) return NewScanStep(call, *scan);
      if (const auto* scatter = primitive.As<prim::Scatter>())
        return NewScatterStep(call, *scatter);
      return primitive.As<prim::Suppress>() ? NewSuppressStep(call) : NewPositionsStep(call);
    };
  }

  absl::StatusOr<std::shared_ptr<const PackedWeights>> WeightsOf(const Call::Operand& right,
                                                                 const RowLoop* loop) {
    const Access& access = right.access;
    const Buffer& buffer = buffers_[loop ? loop->windows[access.buffer].buffer : access.buffer];
    if (buffer.kind != Buffer::kConstant) return nullptr;
    // A block of a loop would have to find its own matrices among the packed ones.
    for (size_t axis = 0; loop && axis < loop->rows.size(); ++axis) {
      if (access.strides[axis] != 0) return nullptr;
    }
    Shape distinct = right.shape;
    for (size_t axis = 0; axis + 2 < distinct.size(); ++axis) {
      if (access.strides[axis] == 0) distinct[axis] = 1;
    }
    const auto [entry, added] =
        weights_.try_emplace({buffer.value, access.offset, access.strides, distinct});
    if (added) {
      SG_ASSIGN_OR_RETURN(
          entry->second, PackedWeights::Make(right, module_.program[buffer.value].known, backend_));
    }
    return entry->second;
  }

  absl::StatusOr<ConvWeights> WeightsOf(const Call::Operand& operand, const ConvForm& form) {
    const Access& access = operand.access;
    const Buffer& buffer = buffers_[access.buffer];
    const std::optional<Sizes> strides = Evaluate(access.strides, {});
    const Tensor& constant = module_.program[buffer.value].known;
    const int64_t count = *ElementCount(operand.shape).size();
    if (buffer.kind != Buffer::kConstant || !strides || !access.offset.size() ||
        count > constant.element_count())
      return ConvWeights();
    ConvWeights& weights = conv_weights_[{buffer.value, access.offset, access.strides,
                                          operand.shape, form.groups, form.stride, form.dilation}];
    if (weights.memory) return weights;
    const float* const first = constant.data<float>() + *access.offset.size();
    SG_ASSIGN_OR_RETURN(weights.memory,
                        WinogradStep::TransformWeights(form, first, *strides, backend_));
    weights.transformed = weights.memory != nullptr;
    if (!weights.transformed) {
      SG_ASSIGN_OR_RETURN(weights.memory, ConvStep::PackWeights(form, first, *strides, backend_));
    }
    ReleaseIfMapped(TensorAccess::Owner(constant), first, count * sizeof(float));
    return weights;
  }

  const CpuModule& module_;
  absl::Span<const Buffer> buffers_;
  const Backend& backend_;
  Blame blame_;
  absl::flat_hash_map<std::tuple<PrimitiveId, Dim, Shape, Shape>,
                      std::shared_ptr<const PackedWeights>>
      weights_;
  absl::flat_hash_map<std::tuple<PrimitiveId, Dim, Shape, Shape, int64_t, Pair, Pair>, ConvWeights>
      conv_weights_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Module>> CpuModule::Compile(const Program& program,
                                                           const Backend& backend, ThreadPool& pool,
                                                           const Blame& blame) {
  auto module = std::make_unique<CpuModule>(program, pool);
  for (const Buffer& buffer : module->plan.buffers)
    module->is_output.push_back(buffer.kind == Buffer::kOutput);
  StepCompiler compiler(*module, backend, blame);
  module->steps.reserve(module->plan.steps.size());
  for (const auto& step : module->plan.steps) {
    SG_ASSIGN_OR_RETURN(module->steps.emplace_back(),
                        std::visit([&](const auto& kind) { return compiler.Compile(kind); }, step));
  }
  return module;
}

}  // namespace stillgraph::internal
