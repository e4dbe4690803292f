// The composite "resize": weighted gathers on two neighbouring axes of [outer, height, width,
// inner]. A few lines of the result at a time are blended down the columns, and then along the
// lines while those are in the cache.
#include <algorithm>

#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/sampling/taps.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

using Term = WeightedRows::Term;
constexpr int64_t kLines = ShuffledRows::kRows;

class ResizeStep : public Step {
 public:
  ResizeStep(const KernelCall& call, int64_t axis)
      : x_(call.inputs[0]),
        result_(call.result),
        down_{BoundOperand(call.inputs[1]), BoundOperand(call.inputs[2])},
        across_{BoundOperand(call.inputs[3]), BoundOperand(call.inputs[4])},
        axis_(axis) {}

  ResourceUsage Bind(Sizer& size_of) override {
    for (BoundOperand* operand :
         {&x_, &result_, &down_.indices, &down_.weights, &across_.indices, &across_.weights})
      operand->Bind(size_of);
    const absl::Span<const int64_t> sizes = result_.sizes;
    lines_ = 0;
    if (CountOf(sizes) == 0) return {};
    lines_ = CountOf(sizes.first(axis_ + 1));
    inner_ = CountOf(sizes.subspan(axis_ + 2));
    width_ = sizes[axis_ + 1];
    from_length_ = x_.sizes[axis_ + 1] * inner_;
    length_ = width_ * inner_;
    const int64_t down = down_.indices.sizes[0], across = across_.indices.sizes[0];
    work_ = CappedProduct(lines_, CappedSum(CappedProduct(from_length_, 2 + down),
                                            CappedProduct(length_, 4 + across)));

    // Each tap takes a shuffle for every vector that its results reach over, or that they fill.
    max_shuffles_ = std::min(
        CappedProduct(across, (from_length_ + 2 * length_) / shuffles_.lanes + 4), kMaxShuffles);
    Offsets shared, own;
    shared.Take(std::max(CappedProduct(width_ * across, sizeof(Term)),
                         max_shuffles_ * int64_t{sizeof(ShuffledRows::Shuffle)}));
    shared_ends_ = shared.Take(
        CappedProduct(std::max(width_, length_ / shuffles_.lanes + 1), sizeof(int64_t)));
    own.Take(CappedProduct(down, sizeof(Term)));
    // A vector may begin at a line's last element, and so may reach into the padding.
    from_pitch_ = RoundUp(from_length_, kMaxLanes) + kMaxLanes;
    blended_ = own.Take(CappedProduct(from_pitch_, kLines * sizeof(float)));
    floats_ =
        own.Take(result_.dtype == DType::kF32 ? 0 : CappedProduct(length_, kLines * sizeof(float)));
    return {.scratch_per_worker = own.bytes(), .shared = shared.bytes(), .work = work_};
  }

  void Run(const RunState& state) const override {
    if (lines_ == 0) return;
    const Taps down(state, down_.indices, down_.weights, 0, x_.sizes[axis_]);
    const Taps across(state, across_.indices, across_.weights, 0, x_.sizes[axis_ + 1]);
    auto* const shuffles = reinterpret_cast<ShuffledRows::Shuffle*>(state.shared_scratch);
    auto* const terms = reinterpret_cast<Term*>(state.shared_scratch);
    auto* const ends = reinterpret_cast<int64_t*>(state.shared_scratch + shared_ends_);
    const bool by_shuffles = inner_ < shuffles_.lanes && ListShuffles(across, shuffles, ends);
    if (!by_shuffles) across.List({0, width_}, inner_, terms, ends);

    state.Share(work_, DivideUp(lines_, kLines), [&](int64_t begin, int64_t end, int worker) {
      std::byte* const scratch = state.ScratchOf(worker);
      auto* const blended = reinterpret_cast<float*>(scratch + blended_);
      for (int64_t block = begin; block < end; ++block) {
        const auto [first, count] = BlockIndex(block).Take(lines_, kLines);
        float* const floats = result_.dtype == DType::kF32
                                  ? result_.At<float>(state, first * length_)
                                  : reinterpret_cast<float*>(scratch + floats_);
        for (int64_t i = 0; i < count; ++i) {
          float* const line = blended + i * from_pitch_;
          BlendDown(state, down, first + i, reinterpret_cast<Term*>(scratch), line);
          if (!by_shuffles)
            blend_floats_({line, terms, ends, width_, inner_, floats + i * length_, inner_});
        }
        if (by_shuffles)
          shuffles_.blend({blended, from_pitch_, shuffles, ends, count, length_, floats});
        if (round_ != nullptr) round_(floats, count * length_, result_.At(state, first * length_));
      }
    });
  }

 private:
  static constexpr int64_t kMaxLanes = ShuffledRows::kMaxLanes;
  static constexpr int64_t kMaxShuffles =
      4096;  // They are read for each block, so they must fit L2.

  struct Operands {
    BoundOperand indices, weights;
  };

  void BlendDown(const RunState& state, const Taps& down, int64_t line, Term* terms,
                 float* to) const {
    const int64_t height = result_.sizes[axis_];
    int64_t end = 0;
    down.List({line % height, 1}, from_length_, terms, &end);
    blend_pixels_({x_.At(state, line / height * x_.sizes[axis_] * from_length_), terms, &end, 1,
                   from_length_, to, 0});
  }

  // Returns false if there are too many.
  bool ListShuffles(const Taps& across, ShuffledRows::Shuffle* shuffles, int64_t* ends) const {
    const int64_t lanes = shuffles_.lanes;
    int64_t count = 0;
    for (int64_t first = 0; first < length_; first += lanes) {
      for (int64_t tap = 0; tap < across.count; ++tap) {
        const int64_t before = count;
        int64_t column = first / inner_, channel = first % inner_;
        for (int64_t lane = 0; lane < std::min(lanes, length_ - first); ++lane) {
          if (const float weight = across.Weight(column, tap); weight != 0) {
            const int64_t pixel = across.Index(column, tap) * inner_, element = pixel + channel;
            if (count == before ||
                static_cast<uint64_t>(element - shuffles[count - 1].offset) >= lanes) {
              if (count == max_shuffles_) return false;
              shuffles[count++] = {.offset = pixel};
            }
            ShuffledRows::Shuffle& shuffle = shuffles[count - 1];
            shuffle.lanes[lane] = static_cast<int32_t>(element - shuffle.offset);
            shuffle.weights[lane] = weight;
          }
          if (++channel < inner_) continue;
          channel = 0;
          ++column;
        }
      }
      *ends++ = count;
    }
    return true;
  }

  BoundOperand x_, result_;
  Operands down_, across_;
  const int64_t axis_;
  const WeightedRowsKernel blend_pixels_ = FindWeightedRowsKernel(x_.dtype);
  const WeightedRowsKernel blend_floats_ = FindWeightedRowsKernel(DType::kF32);
  const ShuffleKernels shuffles_ = FindShuffleKernels();
  const RoundKernel round_ = FindRoundKernel(result_.dtype);

  int64_t lines_ = 0, inner_ = 0, width_ = 0;  // A line is a row of the result, in any image.
  int64_t from_length_ = 0, length_ = 0;       // The elements in a row of x, and in a line.
  int64_t from_pitch_ = 0, max_shuffles_ = 0, work_ = 0;
  // Offsets in the shared scratch and in a worker's. Each begins with its terms or shuffles.
  int64_t shared_ends_ = 0, blended_ = 0, floats_ = 0;
};

}  // namespace

absl::StatusOr<StepMaker> CompileResize(CompositeCall& use) {
  return [&call = use.call, axis = use.composite.Get<int64_t>("axis")] {
    return std::make_unique<ResizeStep>(call, axis);
  };
}

}  // namespace stillgraph::internal
