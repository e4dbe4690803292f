#include "stillgraph/engine/backends/cpu/cpu_module.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/overload.h"
#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/fused/region_step.h"
#include "stillgraph/engine/backends/cpu/fused/row_loop_step.h"
#include "stillgraph/engine/backends/cpu/fused/strip_loop_step.h"
#include "stillgraph/engine/backends/cpu/gemm/matmul_step.h"
#include "stillgraph/engine/backends/cpu/serial/serial_steps.h"
#include "stillgraph/engine/backends/cpu/serial/table_search.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/runtime/backend/weights.h"

namespace stillgraph::internal {
namespace {

class StepCompiler {
 public:
  StepCompiler(const CpuModule& module, const Backend& backend, Weights& weights,
               const Blame& blame)
      : module_(module),
        buffers_(module.plan.buffers),
        backend_(backend),
        weights_(weights),
        blame_(blame),
        reads_(buffers_.size()) {}

  // For each buffer, how many of the steps so far read it where it is, and not in a packed form.
  absl::Span<const int> reads() const { return reads_; }

  absl::StatusOr<StepMaker> Compile(const FusionGroup& group) {
    return Compile(group, nullptr, module_.is_output);
  }

  absl::StatusOr<StepMaker> Compile(const RowLoop& loop) {
    auto is_output = std::make_shared<std::vector<bool>>();
    for (const RowLoop::Window& window : loop.windows)
      is_output->push_back(module_.is_output[window.buffer]);
    std::vector<StepMaker> groups;
    for (const FusionGroup& group : loop.groups) {
      SG_ASSIGN_OR_RETURN(groups.emplace_back(), Compile(group, &loop, *is_output));
    }
    return [&loop, buffers = buffers_, groups = std::move(groups),
            kept_for_groups = is_output]() -> std::unique_ptr<Step> {
      if (loop.strips) return std::make_unique<StripLoopStep>(loop, groups);
      return std::make_unique<RowLoopStep>(loop, buffers, groups);
    };
  }

 private:
  static int BufferOf(const Access& access, const RowLoop* loop) {
    return loop ? loop->windows[access.buffer].buffer : access.buffer;
  }

  absl::StatusOr<StepMaker> Compile(const FusionGroup& group, const RowLoop* loop,
                                    const std::vector<bool>& is_output) {
    const auto* region = std::get_if<Region>(&group);
    ForEachAccess(group, [&](const Access& access, bool) {
      const int id = BufferOf(access, loop);
      ++reads_[id];
      if (region != nullptr && buffers_[id].kind == Buffer::kConstant)
        read_by_regions_.insert(TensorAccess::Address(module_.program[buffers_[id].value].known));
    });
    if (region != nullptr) {
      SG_ASSIGN_OR_RETURN(RegionCode code, RegionCode::Compile(*region));
      return [code = std::move(code), &is_output, threads = module_.pool.threads()] {
        return std::make_unique<RegionStep>(code, is_output, threads);
      };
    }
    const KernelCall& call = std::get<KernelCall>(group);
    const Primitive& primitive = module_.program[call.id];
    std::shared_ptr<const RegionCode> epilogue;
    if (!call.epilogue.body.empty()) {
      SG_ASSIGN_OR_RETURN(RegionCode code, RegionCode::Compile(call.epilogue));
      epilogue = std::make_shared<RegionCode>(std::move(code));
    }
    using Result = absl::StatusOr<StepMaker>;
    const absl::Overload compile{
        [&](const prim::MatMul&) { return CompileMatMul(call, loop, epilogue); },
        [&](const prim::Composite& kind) { return CompileComposite(call, kind, loop, epilogue); },
        [&](const prim::Search& kind) -> Result {
          return [&call, &kind] { return std::make_unique<TableSearch>(call, kind); };
        },
        [&](const prim::Sort& kind) -> Result {
          return [&call, &kind] { return NewSortStep(call, kind); };
        },
        [&](const prim::Cumulative& kind) -> Result {
          return [&call, &kind] { return NewCumulativeStep(call, kind); };
        },
        [&](const prim::Scatter& kind) -> Result {
          return [&call, &kind] { return NewScatterStep(call, kind); };
        },
        [&](const prim::NonZero&) -> Result { return [&call] { return NewNonZeroStep(call); }; },
        [&](const prim::Nms&) -> Result { return [&call] { return NewNmsStep(call); }; },
        [&](const prim::Components&) -> Result {
          return [&call] { return NewComponentsStep(call); };
        },
        [](const NeverCalled auto&) -> Result { return absl::InternalError("it has no kernel"); },
    };
    Result step = std::visit(compile, primitive.kind);
    if (!step.ok()) return blame_(primitive.node, step.status());
    return step;
  }

  absl::StatusOr<StepMaker> CompileMatMul(const KernelCall& call, const RowLoop* loop,
                                          const std::shared_ptr<const RegionCode>& epilogue) {
    SG_ASSIGN_OR_RETURN(const auto packed, WeightsOf(call, loop));
    if (packed != nullptr) --reads_[BufferOf(call.inputs[1].access, loop)];
    return [&call, packed, epilogue] {
      return std::make_unique<MatMulStep>(call, packed.get(), epilogue.get());
    };
  }

  absl::StatusOr<StepMaker> CompileComposite(const KernelCall& call,
                                             const prim::Composite& composite, const RowLoop* loop,
                                             const std::shared_ptr<const RegionCode>& epilogue) {
    CompositeCall use{call, composite, epilogue, backend_, weights_};
    for (const KernelCall::Operand& input : call.inputs) {
      const Buffer& buffer = buffers_[BufferOf(input.access, loop)];
      use.inputs.push_back(
          {buffer.kind == Buffer::kConstant ? &module_.program[buffer.value].known : nullptr});
    }
    absl::StatusOr<StepMaker> step = FindComposite(composite.name)->compile(use);
    for (size_t i = 0; i < use.inputs.size(); ++i)
      reads_[BufferOf(call.inputs[i].access, loop)] -= use.inputs[i].packed;
    return step;
  }

  absl::StatusOr<std::shared_ptr<const PackedWeights>> WeightsOf(const KernelCall& call,
                                                                 const RowLoop* loop) {
    const KernelCall::Operand& right = call.inputs[1];
    const Access& access = right.access;
    const Buffer& buffer = buffers_[BufferOf(access, loop)];
    if (buffer.kind != Buffer::kConstant) return nullptr;
    // In a row loop, weights that differ between rows are not packed ahead, since each block would
    // have to find its own matrices among them.
    for (size_t axis = 0; loop && axis < loop->rows.size(); ++axis) {
      if (access.strides[axis] != 0) return nullptr;
    }
    const Tensor& constant = module_.program[buffer.value].known;
    // A decoder's last product often shares its table of embeddings. One row reads that almost as
    // fast where it lies, and a packed copy would double it.
    const absl::Span<const Dim> shape = call.result.shape;
    if (IsNonNegative(1 - ElementCount(shape.first(shape.size() - 1))) &&
        read_by_regions_.contains(TensorAccess::Address(constant)))
      return nullptr;
    return PackedWeights::Make(right, constant, backend_, weights_, module_.pool);
  }

  const CpuModule& module_;
  absl::Span<const Buffer> buffers_;
  const Backend& backend_;
  Weights& weights_;
  Blame blame_;
  std::vector<int> reads_;
  absl::flat_hash_set<const std::byte*> read_by_regions_;  // The addresses of constants, so far.
};

// Gives each constant that the steps read an address that is safe to read.
absl::Status PlaceConstants(absl::Span<const int> reads, Weights& weights, CpuModule& module) {
  module.constants.resize(reads.size());
  for (int id = 0; id < reads.size(); ++id) {
    const Buffer& buffer = module.plan.buffers[id];
    if (buffer.kind != Buffer::kConstant || reads[id] == 0) continue;
    SG_ASSIGN_OR_RETURN(const Tensor constant, weights.ForRuns(module.program[buffer.value].known));
    module.constants[id] = TensorAccess::Address(constant);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Module>> CpuModule::Compile(const Program& program,
                                                           const Backend& backend, ThreadPool& pool,
                                                           Weights& weights, const Blame& blame) {
  auto module = std::make_unique<CpuModule>(program, backend.target(), pool);
  for (const Buffer& buffer : module->plan.buffers)
    module->is_output.push_back(buffer.kind == Buffer::kOutput);
  StepCompiler compiler(*module, backend, weights, blame);
  module->steps.reserve(module->plan.steps.size());
  for (const auto& step : module->plan.steps) {
    SG_ASSIGN_OR_RETURN(module->steps.emplace_back(),
                        std::visit([&](const auto& kind) { return compiler.Compile(kind); }, step));
  }
  SG_RETURN_IF_ERROR(PlaceConstants(compiler.reads(), weights, *module));
  return module;
}

}  // namespace stillgraph::internal
