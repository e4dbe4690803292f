#include "stillgraph/engine/backends/cpu/conv/planar_step.h"

#include <algorithm>

#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

constexpr int64_t kVectorFloats = kMaxVectorBytes / sizeof(float);
constexpr int64_t kMaxPatchFloats = 96 << 10, kMinColumns = 64;

Triple LastAxesOf(const Sizes& list, int64_t missing) {
  return TripleOf(absl::MakeConstSpan(list).subspan(2), missing);
}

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

// What the two steps share. A block is some rows and columns of one group's results.
class PlanarBase : public Step {
 public:
  PlanarBase(const KernelCall& call, const ConvForm& form, const RegionCode* epilogue)
      : x_(call.inputs[0]),
        weights_(call.inputs[1]),
        result_(call.result),
        form_(form),
        epilogue_(epilogue) {}

  void Run(const RunState& state) const final {
    if (blocks_ == 0) return;
    ListTerms(state);
    state.Share(work_, blocks_, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t block = begin; block < end; ++block) {
        BlockIndex index(block);
        const Place place{index.Take(to_[2], block_columns_), index.Take(to_[1], block_rows_),
                          index.Take(to_[0], 1).first, index.Take(form_.groups, 1).first,
                          index.Take(x_.sizes[0], 1).first};
        RunBlock(state, place, reinterpret_cast<float*>(state.ScratchOf(worker)));
        for (int64_t filter = 0; filter < form_.filters; ++filter) {
          const int64_t row = RowOf(place, filter);
          epilogue_.Run(state, {row, place.rows.count, place.columns.first, place.columns.count},
                        ResultAt(state, row, place), to_[2]);
        }
      }
    });
  }

 protected:
  struct Place {
    Range columns, rows;
    int64_t z, group, item;
  };

  // Fills the shared scratch: the offsets of the terms, and then their weights.
  virtual void ListTerms(const RunState& state) const = 0;
  virtual void RunBlock(const RunState& state, const Place& place, float* scratch) const = 0;

  // Returns whether there are any results.
  bool BindSizes(Sizer& size_of) {
    for (BoundOperand* operand : {&x_, &weights_, &result_}) operand->Bind(size_of);
    from_ = LastAxesOf(x_.sizes, 1);
    to_ = LastAxesOf(result_.sizes, 1);
    steps_ = LastAxesOf(x_.strides, 0);
    blocks_ = 0;
    return CountOf(result_.sizes) > 0;
  }

  // `terms` is about how many each result has.
  ResourceUsage UsageWith(Sizer& size_of, int64_t terms, int64_t offsets, int64_t scratch_floats) {
    blocks_ = x_.sizes[0] * form_.groups * to_[0] * DivideUp(to_[1], block_rows_) *
              DivideUp(to_[2], block_columns_);
    const int64_t lanes = CountOf(result_.sizes) / to_[2] * RoundUp(to_[2], kVectorFloats);
    work_ = CappedProduct(lanes, terms + 8 + epilogue_.Bind(size_of));
    Offsets shared;
    shared.Take(CappedProduct(offsets, sizeof(int64_t)));
    weights_at_ = shared.Take(CappedProduct(CountOf(weights_.sizes), sizeof(float)));
    return {.scratch_per_worker = CappedProduct(scratch_floats, sizeof(float)),
            .shared = shared.bytes(),
            .work = work_};
  }

  // Orders the weights by groups, taps, channels and filters.
  void ListWeights(const RunState& state, int64_t group_stride, int64_t channel_stride,
                   int64_t filter_stride) const {
    for (int64_t tap = 0; tap < form_.tap_count(); ++tap) {
      const float* const from = weights_.At<float>(state, form_.OffsetOfTap(tap, weights_.strides));
      for (int64_t group = 0; group < form_.groups; ++group) {
        float* to = WeightsOf(state, group, tap);
        for (int64_t channel = 0; channel < form_.channels; ++channel) {
          for (int64_t filter = 0; filter < form_.filters; ++filter)
            *to++ = from[group * group_stride + channel * channel_stride + filter * filter_stride];
        }
      }
    }
  }

  static int64_t* OffsetsOf(const RunState& state) {
    return reinterpret_cast<int64_t*>(state.shared_scratch);
  }
  float* WeightsOf(const RunState& state, int64_t group, int64_t tap) const {
    return reinterpret_cast<float*>(state.shared_scratch + weights_at_) +
           (group * form_.tap_count() + tap) * form_.channels * form_.filters;
  }
  // The group's first channel.
  const float* InputAt(const RunState& state, const Place& place, const Triple& at) const {
    return x_.At<float>(state, place.item * x_.strides[0] +
                                   place.group * form_.channels * x_.strides[1] +
                                   at[0] * steps_[0] + at[1] * steps_[1] + at[2] * steps_[2]);
  }
  // The block's first row for one of its filters, counted through the whole result.
  int64_t RowOf(const Place& place, int64_t filter) const {
    const int64_t plane = (place.item * form_.groups + place.group) * form_.filters + filter;
    return (plane * to_[0] + place.z) * to_[1] + place.rows.first;
  }
  float* ResultAt(const RunState& state, int64_t row, const Place& place) const {
    return result_.At<float>(state, row * to_[2] + place.columns.first);
  }

  BoundOperand x_, weights_, result_;
  const ConvForm form_;
  const MoveKernels moves_ = FindMoveKernels(sizeof(float));
  Triple from_ = {}, to_ = {}, steps_ = {};  // The last are the strides of x.
  int64_t block_rows_ = 0, block_columns_ = 0;

 private:
  EpilogueRunner epilogue_;
  int64_t blocks_ = 0, work_ = 0, weights_at_ = 0;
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
    block_rows_ = EvenBlock(to_[1], rows, 1);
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
    // Where no row has a margin, they all make one.
    const int64_t joined = pitch == to_[2] && place.columns.count == to_[2] ? place.rows.count : 1;
    PlanarRow row{.offsets = OffsetsOf(state) + (in_place ? form_.depth() : 0),
                  .weights = WeightsOf(state, place.group, 0),
                  .terms = form_.depth(),
                  .filters = form_.filters,
                  .length = joined * place.columns.count,
                  .result_stride = CountOf(to_)};
    float* const result = ResultAt(state, RowOf(place, 0), place);
    for (int64_t i = 0; i < place.rows.count && (i % 8 != 7 || !state.interruption.Poll());
         i += joined) {
      row.planes = planes + i * pitch;
      row.result = result + i * to_[2];
      form_.kernels.convolve_planar(row);
    }
  }

  Patch patch_;
};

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

bool HasPatch(const ConvForm& form) {
  return Patch(form, 1, kMinColumns).floats <= kMaxPatchFloats;
}

std::unique_ptr<Step> NewPlanarStep(const KernelCall& call, const ConvForm& form,
                                    const RegionCode* epilogue) {
  return std::make_unique<PlanarStep>(call, form, epilogue);
}

std::unique_ptr<Step> NewPlanarTransposedStep(const KernelCall& call, const ConvForm& form,
                                              const RegionCode* epilogue) {
  return std::make_unique<PlanarTransposedStep>(call, form, epilogue);
}

}  // namespace stillgraph::internal
