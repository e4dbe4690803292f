// The composites that are convolutions: chooses the method, and packs constant weights.
#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/conv/conv_step.h"
#include "stillgraph/engine/backends/cpu/conv/depthwise_step.h"
#include "stillgraph/engine/backends/cpu/conv/planar_step.h"
#include "stillgraph/engine/backends/cpu/conv/transposed_step.h"
#include "stillgraph/engine/backends/cpu/conv/winograd_step.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/runtime/backend/weights.h"

namespace stillgraph::internal {
namespace {

// Gives null if the weights are not constant, or if the step's method does not apply to them.
template <class ConvKind>
absl::StatusOr<const float*> Packed(CompositeCall& use, const ConvForm& form,
                                    std::string_view layout) {
  const auto& [shape, access] = use.call.inputs[1];
  const Tensor* const constant = use.inputs[1].constant;
  const std::optional<Sizes> strides = Evaluate(access.strides, {});
  // Broadcast weights could take far more memory than the constant does, so they are not kept.
  if (constant == nullptr || !strides || !access.offset.size() ||
      *ElementCount(shape).size() > constant->element_count())
    return nullptr;
  SG_ASSIGN_OR_RETURN(const Tensor view,
                      ViewOf(*constant, *access.offset.size(), *Evaluate(shape, {}), *strides));
  WeightKey key(layout, view);
  key.With({form.groups, form.gemm.panel_columns}).With(form.stride).With(form.dilation);
  SG_ASSIGN_OR_RETURN(const Tensor packed, Within("packed weights", use.weights.Share(key, [&] {
                        return ConvKind::PackWeights(form, view, use.backend);
                      })));
  use.inputs[1].packed = !packed.is_null();
  return packed.is_null() ? nullptr : packed.data<float>();
}

template <class ConvKind>
StepMaker MakerOf(const CompositeCall& use, const ConvForm& form, const float* packed) {
  return [&call = use.call, form, packed, epilogue = use.epilogue] {
    return std::make_unique<ConvKind>(call, form, packed, epilogue.get());
  };
}

}  // namespace

absl::StatusOr<StepMaker> CompileConv(CompositeCall& use) {
  const ConvForm form(use.composite);
  SG_ASSIGN_OR_RETURN(const float* const transformed, Packed<WinogradStep>(use, form, "winograd"));
  if (transformed != nullptr) return MakerOf<WinogradStep>(use, form, transformed);
  SG_ASSIGN_OR_RETURN(const float* const packed, Packed<ConvStep>(use, form, "conv"));
  if (packed != nullptr && DepthwiseStep::Suits(form))
    return MakerOf<DepthwiseStep>(use, form, packed);
  return MakerOf<ConvStep>(use, form, packed);
}

absl::StatusOr<StepMaker> CompileConvTranspose(CompositeCall& use) {
  const ConvForm form(use.composite);
  SG_ASSIGN_OR_RETURN(const float* const packed, Packed<TransposedStep>(use, form, "transposed"));
  return MakerOf<TransposedStep>(use, form, packed);
}

absl::StatusOr<StepMaker> CompilePlanarConv(CompositeCall& use) {
  const auto make = use.composite.name == "conv_planar" ? NewPlanarStep : NewPlanarTransposedStep;
  return [make, &call = use.call, form = ConvForm(use.composite), epilogue = use.epilogue] {
    return make(call, form, epilogue.get());
  };
}

}  // namespace stillgraph::internal
