// The composites "attention" and "exported_attention", as the kernels of kernels/attention.cuh.
#include <cmath>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/cuda/steps/step.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

// The kernel is compiled for a multiple of kDepthUnit, up to the slice that fits its registers.
constexpr int64_t kDepthUnit = 32, kSlice = 128;
// Each slice of the result computes the scores again, so deeper heads are better left to cuBLAS.
constexpr int64_t kMaxDepth = 4 * kSlice;
// The keys are cut into parts until there are this many blocks, or this many states to merge.
constexpr int64_t kBlocksWanted = 512, kMaxStates = 1 << 14;

bool IsChoice(const KernelCall::Operand& operand) { return operand.access.dtype == DType::kBool; }

class AttentionStep : public Step {
 public:
  AttentionStep(const KernelCall& call, const prim::Composite& composite, const Kernel* attend,
                const Kernel* merge)
      : call_(call), causal_(composite.Get<bool>("causal")), attend_(attend), merge_(merge) {
    AttentionArguments& a = arguments_;
    a.scale = static_cast<float>(composite.Get<double>("scale"));
    a.depth = static_cast<int>(composite.Get<int64_t>("depth"));
    a.filler = -INFINITY;
    for (size_t i = 3; i < call.inputs.size(); ++i)
      matrices_[1 + i] = IsChoice(call.inputs[i]) ? &a.choice : &a.mask;
    a.is_exported = composite.name == "exported_attention";
    if (!a.is_exported) return;
    a.filler = static_cast<float>(composite.Get<double>("filler"));
    a.replaces_if = composite.Get<bool>("replaces_if");
    a.replaces_last = composite.Get<bool>("replaces_last");
    a.rounds_filler = composite.Get<bool>("rounds_filler");
    a.zeroes_nans = composite.Get<bool>("zeroes_nans");
    a.rounds_product = composite.Get<bool>("rounds_product");
    a.rounds_scaled = composite.Get<bool>("rounds_scaled");
    a.rounds_masked = composite.Get<bool>("rounds_masked");
  }

  int64_t Bind(DimSizer& size_of) override {
    AttentionArguments& a = arguments_;
    Sizes batch = size_of(call_.result.shape);
    const int64_t columns = batch.back();
    a.queries = batch[batch.size() - 2];
    batch.resize(batch.size() - 2);
    for (size_t i = 0; i <= call_.inputs.size(); ++i) {
      const KernelCall::Operand& operand = i == 0 ? call_.result : call_.inputs[i - 1];
      origins_[i] = {operand.access, size_of};
      SetMatrices(*matrices_[i], batch, size_of(operand.shape), size_of(operand.access.strides));
    }
    a.keys = size_of(call_.inputs[1].shape.end()[-2]);
    a.reach = causal_ ? a.keys - a.queries + 1 : a.keys;
    a.columns = DivideBy(columns);
    a.slices = DivideBy(DivideUp(columns, kSlice));

    const int64_t heads = CountOf(batch), rows = CappedProduct(heads, a.queries);
    a.bands = DivideBy(DivideUp(a.queries, kQueriesInBlock));
    // 16-bit scores are so quick that one tile would not repay the second kernel.
    const DType dtype = call_.inputs[0].access.dtype;
    const int64_t shortest = kTileColumnBytes / ByteSize(dtype) * (IsHalf(dtype) ? 2 : 1);
    const int64_t most_parts = std::max<int64_t>(DivideUp(a.keys, shortest), 1);
    const int64_t uncut = rows == 0 ? 0 : heads * a.bands.by * a.slices.by;
    const int64_t max_states = kMaxStates / a.slices.by;
    const int64_t parts = rows == 0 ? 1 : std::min(kBlocksWanted / uncut, max_states / rows);
    a.part_length = DivideUp(most_parts, std::max<int64_t>(parts, 1)) * shortest;
    a.parts = DivideBy(DivideUp(a.keys, a.part_length));
    blocks_ = uncut * a.parts.by;
    elements_ = CappedProduct(rows, columns);

    const int64_t states = std::min(max_states, CappedProduct(rows, most_parts));
    Offsets scratch(kAlignment);
    scratch.Take(states * int64_t{sizeof(AttentionState)});
    sums_ = scratch.Take(states * columns * int64_t{sizeof(float)});
    return scratch.bytes();
  }

  absl::Status Run(Launcher& launcher) override {
    AttentionArguments& a = arguments_;
    for (size_t i = 0; i <= call_.inputs.size(); ++i)
      matrices_[i]->batch.first = origins_[i].In(launcher);
    a.states = reinterpret_cast<AttentionState*>(launcher.scratch);
    a.sums = reinterpret_cast<float*>(launcher.scratch + sums_);
    a.pieces = blocks_;
    SG_RETURN_IF_ERROR(launcher.Launch(attend_, BlocksFor(CappedProduct(blocks_, kBlock)), &a));
    a.pieces = a.parts.by > 1 ? elements_ : 0;
    return launcher.Launch(merge_, BlocksFor(a.pieces), &a);
  }

 private:
  const KernelCall& call_;
  const bool causal_;
  const Kernel *const attend_, *const merge_;
  AttentionArguments arguments_{};
  // The result, and then the operands.
  Matrices* matrices_[6] = {&arguments_.result, &arguments_.query, &arguments_.key,
                            &arguments_.value};
  Origin origins_[6];
  int64_t blocks_ = 0, elements_ = 0;
  int64_t sums_ = 0;  // The offset of the parts' sums in the scratch.
};

}  // namespace

bool HasAttentionKernel(const prim::Composite& composite, const Shape& shape) {
  const int64_t columns = shape.back().size().value_or(0);
  return columns > 0 && std::max(columns, composite.Get<int64_t>("depth")) <= kMaxDepth;
}

StepMaker CompileAttention(const KernelCall& call, const prim::Composite& composite,
                           KernelSet& kernels) {
  const int64_t depth = std::max(*call.result.shape.back().size(), composite.Get<int64_t>("depth"));
  const std::string dtypes =
      absl::StrCat(call.inputs[0].access.dtype, ", ", call.result.access.dtype);
  const auto others = absl::MakeConstSpan(call.inputs).subspan(3);
  const auto* const added = std::ranges::find_if_not(others, IsChoice);
  const std::string_view mask = added != others.end() ? DTypeName(added->access.dtype) : "NoMask";
  const bool chooses = std::ranges::any_of(others, IsChoice);
  static constexpr std::string_view kFiles[] = {"transcendental.cuh", "matmul.cuh",
                                                "warp_products.cuh", "attention.cuh"};
  const Kernel* attend =
      kernels.AddStock(kFiles, depth > kSlice ? "DeepAttention" : "Attention",
                       absl::StrCat(dtypes, ", ", mask, chooses ? ", true, " : ", false, ",
                                    std::min(RoundUp(depth, kDepthUnit), kSlice)),
                       "AttentionArguments");
  const Kernel* merge = kernels.AddStock(kFiles, "MergeAttention", dtypes, "AttentionArguments");
  return [&call, &composite, attend, merge] {
    return std::make_unique<AttentionStep>(call, composite, attend, merge);
  };
}

}  // namespace stillgraph::internal::cuda
