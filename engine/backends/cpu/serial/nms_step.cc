// Non-maximum suppression: the primitive, whose boxes are sorted, and the composite "nms", which
// sorts only the candidates that it gets to.
#include <algorithm>
#include <optional>
#include <utility>

#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/serial/kept_boxes.h"
#include "stillgraph/engine/backends/cpu/serial/serial_steps.h"
#include "stillgraph/engine/backends/cpu/serial/sort_key.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// The inputs are the boxes, the scores or which are candidates, the threshold, the most to keep,
// and perhaps the score to beat.
class NmsStep : public Step {
 public:
  explicit NmsStep(const KernelCall& call)
      : boxes_(call.inputs[0]),
        scores_(call.inputs[1]),
        threshold_(call.inputs[2]),
        most_(call.inputs[3]),
        result_(call.result) {
    if (call.inputs.size() > 4) above_.emplace(call.inputs[4]);
  }

  ResourceUsage Bind(Sizer& size_of) override {
    for (BoundOperand* operand : {&boxes_, &scores_, &threshold_, &most_, &result_})
      operand->Bind(size_of);
    if (above_) above_->Bind(size_of);
    length_ = result_.sizes.back();
    rows_.assign(result_.sizes.begin(), result_.sizes.end() - 1);
    // The cost is an estimate: each box is compared with a few dozen that were kept.
    work_ = CappedProduct(CountOf(result_.sizes), 64);
    Offsets scratch;
    scratch.Take(KeptBoxes::BytesFor(length_));
    candidates_at_ = scratch.Take(CappedProduct(length_, sizeof(Candidate)));
    return {.scratch_per_worker = scratch.bytes(), .work = work_};
  }

  void Run(const RunState& state) const override {
    if (work_ == 0) return;
    state.Share(work_, CountOf(rows_), [&](int64_t begin, int64_t end, int worker) {
      for (int64_t row = begin; row < end; ++row) RunRow(state, row, state.ScratchOf(worker));
    });
  }

 private:
  // The key of a score, above the complement of its position. So the greatest goes first.
  using Candidate = unsigned __int128;

  void RunRow(const RunState& state, int64_t row, std::byte* scratch) const {
    bool* const keep = result_.At<bool>(state, row * length_);
    std::fill_n(keep, length_, false);
    KeptBoxes kept(overlaps_, scratch, *threshold_.At<float>(state), *most_.At<int64_t>(state),
                   state.interruption);
    const float* const boxes = boxes_.At<float>(state, OffsetOf(row, rows_, boxes_.strides));
    const auto box_at = [&, stride = boxes_.strides[rows_.size()],
                         step = boxes_.strides.back()](int64_t i) {
      const float* const at = boxes + i * stride;
      Box box{{at[0], at[step]}, {at[2 * step], at[3 * step]}};
      for (const int axis : {0, 1}) {
        if (box.high[axis] < box.low[axis]) std::swap(box.low[axis], box.high[axis]);
      }
      return box;
    };
    const auto offer = [&](int64_t i) { keep[i] = kept.Offer(box_at(i)); };
    const int64_t first = OffsetOf(row, rows_, scores_.strides), step = scores_.strides.back();
    if (scores_.dtype == DType::kBool) {
      for (int64_t i = 0; i < length_ && kept.wants_more(); ++i) {
        if (*scores_.At<bool>(state, first + i * step)) offer(i);
      }
      return;
    }

    auto* const heap = reinterpret_cast<Candidate*>(scratch + candidates_at_);
    Candidate* end = heap;
    const float* const scores = scores_.At<float>(state, first);
    const float above = above_ ? *above_->At<float>(state) : 0;
    const bool takes_all = !above_;
    // Few scores pass as a rule, so a loop that the compiler vectorises first looks at a block.
    constexpr int64_t kBlock = 16;
    for (int64_t begin = 0, length = length_; begin < length; begin += kBlock) {
      int any = takes_all || step != 1 || begin + kBlock > length;
      if (!any) {
#pragma clang loop unroll(disable)
        for (int64_t i = 0; i < kBlock; ++i) any |= above < scores[begin + i];
      }
      for (int64_t i = begin; any && i < std::min(begin + kBlock, length); ++i) {
        *end = Candidate{KeyOf(scores[i * step])} << 64 | ~static_cast<uint64_t>(i);
        end += takes_all || above < scores[i * step];
      }
    }
    const auto position_of = [](Candidate each) {
      return static_cast<int64_t>(~static_cast<uint64_t>(each));
    };
    kept.Expect(end - heap, [&](int64_t i) { return box_at(position_of(heap[i])); });
    std::make_heap(heap, end);
    for (; end != heap && kept.wants_more(); std::pop_heap(heap, end--)) offer(position_of(*heap));
  }

  BoundOperand boxes_, scores_, threshold_, most_, result_;
  std::optional<BoundOperand> above_;
  const OverlapKernel overlaps_ = FindOverlapKernel();
  Sizes rows_;
  int64_t length_ = 0, work_ = 0, candidates_at_ = 0;
};

}  // namespace

std::unique_ptr<Step> NewNmsStep(const KernelCall& call) { return std::make_unique<NmsStep>(call); }

absl::StatusOr<StepMaker> CompileNms(CompositeCall& use) {
  return [&call = use.call] { return NewNmsStep(call); };
}

}  // namespace stillgraph::internal
