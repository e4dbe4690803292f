// The composite "conv": chooses between Winograd's method and im2col, and packs constant weights.
#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/conv/conv_step.h"
#include "stillgraph/engine/backends/cpu/conv/winograd_step.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/runtime/backend/weights.h"

namespace stillgraph::internal {
namespace {

struct ConvWeights {
  const float* packed = nullptr;  // Null if each run has to pack them.
  bool for_winograd = false;
};

absl::StatusOr<ConvWeights> PackWeights(const CompositeCall& use, const ConvForm& form) {
  const auto& [shape, access] = use.call.inputs[1];
  const Tensor* const constant = use.inputs[1].constant;
  const std::optional<Sizes> strides = Evaluate(access.strides, {});
  // Packing broadcast weights could take far more memory than the constant does.
  if (constant == nullptr || !strides || !access.offset.size() ||
      *ElementCount(shape).size() > constant->element_count())
    return ConvWeights();
  SG_ASSIGN_OR_RETURN(const Tensor view,
                      ViewOf(*constant, *access.offset.size(), *Evaluate(shape, {}), *strides));
  const auto key = [&](std::string_view layout) {
    return WeightKey(layout, view).With({form.groups, form.depthwise, form.kernels.panel_columns});
  };
  // This gives the null tensor where Winograd's method does not apply.
  SG_ASSIGN_OR_RETURN(const Tensor transformed,
                      use.weights.Share(key("winograd").With(form.stride).With(form.dilation), [&] {
                        return WinogradStep::TransformWeights(form, view, use.backend);
                      }));
  if (!transformed.is_null()) return ConvWeights{transformed.data<float>(), true};
  SG_ASSIGN_OR_RETURN(const Tensor packed, use.weights.Share(key("conv"), [&] {
    return ConvStep::PackWeights(form, view, use.backend);
  }));
  return ConvWeights{packed.data<float>()};
}

}  // namespace

absl::StatusOr<StepMaker> CompileConv(CompositeCall& use) {
  const ConvForm form(use.call, use.composite);
  SG_ASSIGN_OR_RETURN(const ConvWeights weights, Within("packed weights", PackWeights(use, form)));
  use.inputs[1].packed = weights.packed != nullptr;
  return [&call = use.call, form, weights, epilogue = use.epilogue]() -> std::unique_ptr<Step> {
    if (weights.for_winograd)
      return std::make_unique<WinogradStep>(call, form, weights.packed, epilogue.get());
    return std::make_unique<ConvStep>(call, form, weights.packed, epilogue.get());
  };
}

}  // namespace stillgraph::internal
