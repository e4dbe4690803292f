#include "stillgraph/engine/backends/cpu/conv/planar_step.h"

#include <algorithm>

#include "stillgraph/engine/backends/cpu/conv/planar_base.h"
#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"

namespace stillgraph::internal {
namespace {

constexpr int64_t kMaxPatchFloats = 96 << 10, kMinColumns = 64;

// The padded copy of x that one group needs for a block of results. It has a plane for each tap of
// the depth, remainder of a column by the stride, and channel.
struct Patch {
  Patch() = default;
  Patch(const ConvForm& form, int64_t result_rows, int64_t result_columns)
      : rows(CappedSum((result_rows - 1) * form.stride[1] + 1,
                       CappedProduct(form.taps[1] - 1, form.dilation[1]))),
        columns(result_columns +
                CappedProduct(form.taps[2] - 1, form.dilation[2]) / form.stride[2]),
        row_floats(RoundUp(columns, kVectorFloats)),
        // An odd number of cache lines keeps the planes from mapping to the same cache sets.
        plane_floats(CappedProduct(row_floats, rows) | kVectorFloats),
        floats(CappedProduct(CappedProduct(form.taps[0] * form.channels, form.stride[2]),
                             plane_floats)) {}

  int64_t rows = 0, columns = 0, row_floats = 0, plane_floats = 0, floats = 0;
};

class PlanarStep : public PlanarBase {
 public:
  using PlanarBase::PlanarBase;

  ResourceUsage Bind(Sizer& size_of) override {
    if (!BindSizes(size_of)) return {};
    // Larger blocks copy less of x twice. Their results should stay in L2 for the epilogue.
    constexpr int64_t kL1Floats = 8 << 10, kMaxResults = 64 << 10;
    int64_t rows = 1, columns = kMinColumns;
    const auto grow = [&](int64_t& side, int64_t size, int64_t most, int64_t most_floats) {
      while (side < std::min(size, most)) {
        side *= 2;
        if (Patch(form_, rows, std::min(columns, to_[2])).floats <= most_floats &&
            (rows * columns * form_.filters <= kMaxResults))
          continue;
        side /= 2;
        return;
      }
    };
    grow(rows, to_[1], form_.taps[1] > form_.stride[1] ? 8 : 1, kMaxPatchFloats);
    grow(columns, to_[2], 128, kMaxPatchFloats / 2);
    grow(columns, to_[2], 4096, kL1Floats);
    grow(rows, to_[1], 64, kL1Floats);
    const int64_t multiple = form_.is_square_on_one_plane ? PlanarBlock::kMinRows : 1;
    block_rows_ = std::min({EvenBlock(to_[1], rows, multiple), rows, to_[1]});
    block_columns_ = std::min(columns, to_[2]);
    patch_ = Patch(form_, block_rows_, block_columns_);
    return UsageWith(
        size_of, form_.depth(), 2 * form_.depth(),
        std::min(
            kMaxPatchFloats,
            Patch(form_, std::min<int64_t>(to_[1], 64), std::min<int64_t>(to_[2], 4096)).floats));
  }

 private:
  // Each term has an offset in a patch, and one in x for the blocks that need no copy.
  void ListTerms(const RunState& state) const override {
    int64_t* offset = OffsetsOf(state);
    for (int64_t index = 0; index < form_.tap_count(); ++index) {
      const Triple tap = form_.TapAt(index);
      const int64_t down = tap[1] * form_.dilation[1], across = tap[2] * form_.dilation[2];
      const int64_t plane = (tap[0] * form_.stride[2] + across % form_.stride[2]) * form_.channels;
      for (int64_t channel = 0; channel < form_.channels; ++channel, ++offset) {
        offset[0] = (plane + channel) * patch_.plane_floats + down * patch_.row_floats +
                    across / form_.stride[2];
        offset[form_.depth()] = channel * x_.strides[1] + tap[0] * form_.dilation[0] * steps_[0] +
                                down * steps_[1] + across;
      }
    }
    const Sizes& strides = weights_.strides;
    ListWeights(state, form_.filters * strides[0], strides[1], strides[0]);
  }

  void CopyPatch(const RunState& state, const Place& place, const Triple& corner, const Patch& used,
                 float* planes) const {
    const int64_t channels = form_.channels, stride = form_.stride[2];
    const int64_t first_row = std::clamp<int64_t>(-corner[1], 0, used.rows);
    const int64_t rows =
        std::clamp<int64_t>(from_[1] - corner[1], first_row, used.rows) - first_row;
    for (int64_t i = 0; i < form_.taps[0] * stride; ++i, planes += channels * patch_.plane_floats) {
      const int64_t z = corner[0] + i / stride * form_.dilation[0], left = corner[2] + i % stride;
      const auto column_of = [&](int64_t x) {
        return std::min(DivideUp(std::max<int64_t>(x - left, 0), stride), used.columns);
      };
      const int64_t low = column_of(0),
                    count = z >= 0 && z < from_[0] ? column_of(from_[2]) - low : 0;
      if (count < used.columns || rows < used.rows)
        std::fill_n(planes, channels * patch_.plane_floats, 0.0F);
      if (count == 0 || rows == 0) continue;
      const float* const from =
          InputAt(state, place, {z, corner[1] + first_row, left + low * stride});
      float* const to = planes + first_row * patch_.row_floats + low;
      // Interleaved channels are transposed, a row at a time.
      const bool by_rows = x_.strides[1] == 1 && channels > 1;
      for (int64_t j = 0; j < (by_rows ? rows : channels); ++j) {
        moves_.copy_plane(from + j * (by_rows ? steps_[1] : x_.strides[1]),
                          to + j * (by_rows ? patch_.row_floats : patch_.plane_floats),
                          {by_rows ? channels : rows,
                           count,
                           {by_rows ? 1 : steps_[1], stride * steps_[2]},
                           {by_rows ? patch_.plane_floats : patch_.row_floats, 1}});
      }
    }
  }

  void RunBlock(const RunState& state, const Place& place, float* scratch) const override {
    const Triple first = {place.z, place.rows.first, place.columns.first};
    const Patch used(form_, place.rows.count, place.columns.count);
    const Triple spans = {(form_.taps[0] - 1) * form_.dilation[0] + 1, used.rows, used.columns};
    Triple corner;
    bool in_place = form_.stride[2] == 1 && steps_[2] == 1;
    for (int axis = 0; axis < 3; ++axis) {
      corner[axis] = first[axis] * form_.stride[axis] - form_.before[axis];
      in_place &= corner[axis] >= 0 && corner[axis] + spans[axis] <= from_[axis];
    }
    if (!in_place) CopyPatch(state, place, corner, used, scratch);
    const float* const planes = in_place ? InputAt(state, place, corner) : scratch;
    const int64_t pitch = form_.stride[1] * (in_place ? steps_[1] : patch_.row_floats);
    float* const result = ResultAt(state, RowOf(place, 0), place);
    if (form_.is_square_on_one_plane && place.rows.count >= PlanarBlock::kMinRows &&
        place.columns.count >= form_.kernels.lanes) {
      return form_.kernels.slide_planar({planes, pitch, WeightsOf(state, place.group, 0),
                                         form_.taps[2], place.rows.count, place.columns.count,
                                         result, to_[2]});
    }
    // Where no row has a margin, they all make one.
    const int64_t joined = pitch == to_[2] && place.columns.count == to_[2] ? place.rows.count : 1;
    PlanarRow row{.offsets = OffsetsOf(state) + (in_place ? form_.depth() : 0),
                  .weights = WeightsOf(state, place.group, 0),
                  .terms = form_.depth(),
                  .filters = form_.filters,
                  .length = joined * place.columns.count,
                  .result_stride = CountOf(to_)};
    for (int64_t i = 0; i < place.rows.count && (i % 8 != 7 || !state.interruption.Poll());
         i += joined) {
      row.planes = planes + i * pitch;
      row.result = result + i * to_[2];
      form_.kernels.convolve_planar(row);
    }
  }

  Patch patch_;
};

}  // namespace

bool HasPatch(const ConvForm& form) {
  return Patch(form, 1, kMinColumns).floats <= kMaxPatchFloats;
}

std::unique_ptr<Step> NewPlanarStep(const KernelCall& call, const ConvForm& form,
                                    const RegionCode* epilogue) {
  return std::make_unique<PlanarStep>(call, form, epilogue);
}

}  // namespace stillgraph::internal
