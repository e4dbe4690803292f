#include "stillgraph/engine/backends/cpu/conv/conv_form.h"

#include <algorithm>

#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

Pair PairOf(absl::Span<const int64_t> list, int64_t missing) {
  return {list.size() == 2 ? list[0] : missing, list.back()};
}

Pair PixelsOf(const Sizes& sizes) {
  return PairOf(absl::MakeConstSpan(sizes).subspan(1, sizes.size() - 2), 1);
}

}  // namespace

ConvForm::ConvForm(const KernelCall& call, const prim::Composite& conv)
    : stride(PairOf(conv.Get<Sizes>("stride"), 1)),
      dilation(PairOf(conv.Get<Sizes>("dilation"), 1)),
      before(PairOf(conv.Get<Sizes>("before"), 0)) {
  const Sizes weights = *Evaluate(call.inputs[1].shape, {});
  taps = PairOf(absl::MakeConstSpan(weights).subspan(2), 1);
  channels = weights[1];
  groups = conv.Get<int64_t>("groups");
  depthwise = groups > 1 && groups == weights[0] && channels == 1 && depth() <= GemmBlocks::kKc;
  if (depthwise) groups = 1;
  filters = weights[0] / groups;
}

void ConvForm::Pack(const float* first, const Sizes& strides, int64_t group, int64_t k,
                    int64_t rows, int64_t column, int64_t columns, float* panels) const {
  const Pair tap_strides = PairOf(absl::MakeConstSpan(strides).subspan(2), 0);
  const int64_t width = kernels.panel_columns;
  // Packing one panel at a time keeps its filters in the cache for all their taps.
  for (int64_t j = 0; j < columns; j += width) {
    const float* const filter = first + (group * filters + column + j) * strides[0];
    for (int64_t row = 0; row < rows;) {
      const int64_t tap = (k + row) / channels, channel = (k + row) % channels;
      const int64_t count = std::min(channels - channel, rows - row);
      kernels.pack(filter + tap / taps[1] * tap_strides[0] + tap % taps[1] * tap_strides[1] +
                       channel * strides[1],
                   strides[1], strides[0], count, std::min(width, columns - j),
                   panels + j * rows + row * width, 0, width);
      row += count;
    }
  }
}

absl::Status ConvForm::PackConstant(const Tensor& weights, int64_t filter, int64_t count,
                                    float* panels) const {
  SG_ASSIGN_OR_RETURN(const Tensor slice, weights.Slice(0, filter, filter + count));
  SG_ASSIGN_OR_RETURN(const Tensor part, InMemory(slice));
  Pack(part.data<float>(), part.strides(), 0, 0, depth(), 0, count, panels);
  return absl::OkStatus();
}

ConvSizes::ConvSizes(const BoundOperand& x, const BoundOperand& result)
    : batch(x.sizes[0]),
      channels(x.sizes.back()),
      filters(result.sizes.back()),
      from(PixelsOf(x.sizes)),
      to(PixelsOf(result.sizes)) {}

}  // namespace stillgraph::internal
