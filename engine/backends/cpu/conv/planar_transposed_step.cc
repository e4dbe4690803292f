#include <algorithm>
#include <utility>

#include "stillgraph/engine/backends/cpu/conv/planar_base.h"
#include "stillgraph/engine/backends/cpu/conv/planar_step.h"
#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"

namespace stillgraph::internal {
namespace {

// Overlap-add. A row's sums are kept apart by the remainders of their columns by the stride, so
// that each tap adds to a contiguous array.
class PlanarTransposedStep : public PlanarBase {
 public:
  using PlanarBase::PlanarBase;

  ResourceUsage Bind(Sizer& size_of) override {
    if (!BindSizes(size_of)) return {};
    block_columns_ = kCells * form_.stride[2];
    block_rows_ = EvenBlock(to_[1], 8, 1);
    return UsageWith(size_of, DivideUp(form_.depth(), CountOf(form_.stride)), form_.channels,
                     (form_.filters * form_.stride[2] + form_.channels) * kPitch);
  }

 private:
  // A cell is a stride's worth of columns.
  static constexpr int64_t kCells = 256, kPitch = kCells + kVectorFloats;

  void ListTerms(const RunState& state) const override {
    for (int64_t channel = 0; channel < form_.channels; ++channel)
      OffsetsOf(state)[channel] = channel * (steps_[2] == 1 ? x_.strides[1] : kPitch);
    const Sizes& strides = weights_.strides;
    ListWeights(state, form_.channels * strides[0], strides[0], strides[1]);
  }

  // The position in x whose tap reaches a position of the result, or -1.
  int64_t SourceOf(int axis, int64_t position, int64_t tap) const {
    const int64_t scaled = position + form_.before[axis] - tap * form_.dilation[axis];
    const int64_t source = scaled / form_.stride[axis];
    return scaled >= 0 && scaled % form_.stride[axis] == 0 && source < from_[axis] ? source : -1;
  }

  void AddTaps(const RunState& state, const Place& place, int64_t first_tap, int64_t z, int64_t y,
               float* sums) const {
    const int64_t stride = form_.stride[2], cells = DivideUp(place.columns.count, stride);
    for (int64_t tap = 0; tap < form_.taps[2]; ++tap) {
      // Pixel i of x reaches cell i + shift of the block.
      const int64_t column = tap * form_.dilation[2] - form_.before[2] - place.columns.first;
      const int64_t phase = (column % stride + stride) % stride, shift = (column - phase) / stride;
      const int64_t first = std::max<int64_t>(-shift, 0),
                    count = std::min(cells - shift, from_[2]) - first;
      if (count <= 0) continue;
      const float* planes = InputAt(state, place, {z, y, first});
      if (steps_[2] != 1) {
        float* const copy = sums + form_.filters * stride * kPitch;
        moves_.copy_plane(std::exchange(planes, copy), copy,
                          {form_.channels, count, {x_.strides[1], steps_[2]}, {kPitch, 1}});
      }
      form_.kernels.convolve_planar({.planes = planes,
                                     .offsets = OffsetsOf(state),
                                     .weights = WeightsOf(state, place.group, first_tap + tap),
                                     .terms = form_.channels,
                                     .filters = form_.filters,
                                     .length = count,
                                     .result = sums + phase * kPitch + first + shift,
                                     .result_stride = stride * kPitch,
                                     .continues = true});
    }
  }

  void RunBlock(const RunState& state, const Place& place, float* sums) const override {
    const int64_t stride = form_.stride[2], cells = place.columns.count / stride;
    const float zero = 0;
    for (int64_t row = 0; row < place.rows.count && !state.interruption.Poll(); ++row) {
      moves_.copy_plane(
          &zero, sums,
          {form_.filters * stride, RoundUp(cells + 1, kVectorFloats), {0, 0}, {kPitch, 1}});
      for (int64_t deep = 0; deep < form_.taps[0]; ++deep) {
        const int64_t z = SourceOf(0, place.z, deep);
        for (int64_t down = 0; down < form_.taps[1] && z >= 0; ++down) {
          if (const int64_t y = SourceOf(1, place.rows.first + row, down); y >= 0)
            AddTaps(state, place, (deep * form_.taps[1] + down) * form_.taps[2], z, y, sums);
        }
      }
      for (int64_t filter = 0; filter < form_.filters; ++filter) {
        const float* const own = sums + filter * stride * kPitch;
        float* const result = ResultAt(state, RowOf(place, filter) + row, place);
        if (cells > 0) moves_.copy_plane(own, result, {stride, cells, {kPitch, 1}, {1, stride}});
        for (int64_t phase = 0; phase < place.columns.count % stride; ++phase)
          result[cells * stride + phase] = own[phase * kPitch + cells];
      }
    }
  }
};

}  // namespace

std::unique_ptr<Step> NewPlanarTransposedStep(const KernelCall& call, const ConvForm& form,
                                              const RegionCode* epilogue) {
  return std::make_unique<PlanarTransposedStep>(call, form, epilogue);
}

}  // namespace stillgraph::internal
