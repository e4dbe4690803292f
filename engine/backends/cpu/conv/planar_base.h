// What the planar Conv and ConvTranspose share.
#pragma once

#include <cstdint>

#include "stillgraph/engine/backends/cpu/conv/conv_form.h"
#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {

inline constexpr int64_t kVectorFloats = kMaxVectorBytes / sizeof(float);

// A block is some rows and columns of one group's results.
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
  static Triple LastAxesOf(const Sizes& list, int64_t missing) {
    return TripleOf(absl::MakeConstSpan(list).subspan(2), missing);
  }

  EpilogueRunner epilogue_;
  int64_t blocks_ = 0, work_ = 0, weights_at_ = 0;
};

}  // namespace stillgraph::internal
