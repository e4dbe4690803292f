#include "stillgraph/engine/backends/cpu/conv/conv_form.h"

#include <algorithm>

#include "stillgraph/engine/compiler/passes/channels_last.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

Triple PixelsOf(const Sizes& sizes) {
  return TripleOf(absl::MakeConstSpan(sizes).subspan(1, sizes.size() - 2), 1);
}

}  // namespace

Triple TripleOf(absl::Span<const int64_t> list, int64_t missing) {
  Triple triple = {missing, missing, missing};
  std::ranges::copy_backward(list, triple.end());
  return triple;
}

ConvForm::ConvForm(const prim::Composite& conv)
    : stride(TripleOf(conv.Get<Sizes>("stride"), 1)),
      dilation(TripleOf(conv.Get<Sizes>("dilation"), 1)),
      before(TripleOf(conv.Get<Sizes>("before"), 0)),
      groups(conv.Get<int64_t>("groups")),
      is_square_on_one_plane(IsSquareOnOnePlane(conv)) {
  const auto& weights = conv.Get<Sizes>("weights");
  const bool transposed = conv.name.starts_with("conv_transpose");
  axes = static_cast<int>(weights.size()) - 2;
  taps = TripleOf(absl::MakeConstSpan(weights).subspan(2), 1);
  channels = transposed ? weights[0] / groups : weights[1];
  filters = transposed ? weights[1] : weights[0] / groups;
}

int64_t ConvForm::OffsetOfTap(int64_t index, const Sizes& strides) const {
  const Triple tap = TapAt(index), steps = TripleOf(absl::MakeConstSpan(strides).subspan(2), 0);
  return tap[0] * steps[0] + tap[1] * steps[1] + tap[2] * steps[2];
}

void ConvForm::Pack(const float* first, const Sizes& strides, int64_t count, float* panel,
                    int64_t pitch) const {
  for (int64_t tap = 0; tap < tap_count(); ++tap) {
    gemm.pack(first + OffsetOfTap(tap, strides), strides[1], strides[0], channels, count,
              panel + tap * channels * pitch, 0, pitch);
  }
}

absl::Status ConvForm::PackConstant(const Tensor& weights, int64_t filter, int64_t count,
                                    float* panel, int64_t pitch) const {
  SG_ASSIGN_OR_RETURN(const Tensor slice, weights.Slice(0, filter, filter + count));
  SG_ASSIGN_OR_RETURN(const Tensor part, InMemory(slice));
  Pack(part.data<float>(), part.strides(), count, panel, pitch);
  return absl::OkStatus();
}

ConvPanels::ConvPanels(const ConvForm& form, int64_t filters)
    : groups_(form.groups),
      channels_(form.channels),
      filters_(filters),
      width_(form.gemm.panel_columns) {
  const int64_t group_lanes = std::max(channels_, filters), lanes = form.kernels.lanes;
  kind = groups_ == 1 || 2 * group_lanes > lanes ? ConvBlock::kDense
         : group_lanes == 1                      ? ConvBlock::kDepthwise
                                                 : ConvBlock::kGrouped;
  if (kind == ConvBlock::kGrouped) width_ = lanes / group_lanes * filters;
  if (kind == ConvBlock::kDense) panels_per_group_ = DivideUp(filters, width_);
  count =
      kind == ConvBlock::kDense ? groups_ * panels_per_group_ : DivideUp(groups_ * filters, width_);
  pitch = form.gemm.PanelColumnsFor((*this)[0].filters);
}

ConvPanels::Panel ConvPanels::operator[](int64_t index) const {
  if (kind != ConvBlock::kDense) {
    const int64_t filter = index * width_;
    return {filter, std::min(width_, groups_ * filters_ - filter), filter / filters_ * channels_};
  }
  const int64_t group = index / panels_per_group_, first = index % panels_per_group_ * width_;
  return {group * filters_ + first, std::min(width_, filters_ - first), group * channels_};
}

void ConvPanels::Describe(int64_t index, ConvBlock& block) const {
  const Panel panel = (*this)[index];
  block.kind = kind;
  block.channel = panel.channel;
  block.pitch = pitch;
  block.filters = panel.filters;
  block.group_filters = filters_;
  block.filter = panel.filter;
}

ConvSizes::ConvSizes(const BoundOperand& x, const BoundOperand& result)
    : batch(x.sizes[0]),
      channels(x.sizes.back()),
      filters(result.sizes.back()),
      from(PixelsOf(x.sizes)),
      to(PixelsOf(result.sizes)) {}

}  // namespace stillgraph::internal
