#include <algorithm>

#include "stillgraph/engine/backends/cpu/serial/serial_steps.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/ir/boxes.h"

namespace stillgraph::internal {
namespace {

class NmsStep : public Step {
 public:
  explicit NmsStep(const KernelCall& call)
      : boxes_(call.inputs[0]),
        candidates_(call.inputs[1]),
        threshold_(call.inputs[2]),
        most_(call.inputs[3]),
        result_(call.result) {}

  ResourceUsage Bind(Sizer& size_of) override {
    for (BoundOperand* operand : {&boxes_, &candidates_, &threshold_, &most_, &result_})
      operand->Bind(size_of);
    // The cost is an estimate: each box is compared with a few dozen that were kept.
    work_ = CappedProduct(CountOf(result_.sizes), 256);
    return {.scratch_per_worker = CappedProduct(result_.sizes[1], sizeof(Box)), .work = work_};
  }

  void Run(const RunState& state) const override {
    if (work_ == 0) return;
    state.Share(work_, result_.sizes[0], [&](int64_t begin, int64_t end, int worker) {
      for (int64_t row = begin; row < end; ++row)
        RunRow(state, row * result_.sizes[1], reinterpret_cast<Box*>(state.ScratchOf(worker)));
    });
  }

 private:
  void RunRow(const RunState& state, int64_t first, Box* kept) const {
    const Box* const boxes = boxes_.At<Box>(state, 4 * first);
    const bool* const candidates = candidates_.At<bool>(state, first);
    bool* const keep = result_.At<bool>(state, first);
    const float threshold = *threshold_.At<float>(state);
    const int64_t most = *most_.At<int64_t>(state);
    for (int64_t i = 0, count = 0, compared = 0; i < result_.sizes[1]; ++i) {
      const auto hides = [&](const Box& earlier) { return Overlaps(earlier, boxes[i], threshold); };
      keep[i] = candidates[i] && count < most && std::none_of(kept, kept + count, hides);
      if (keep[i]) kept[count++] = boxes[i];
      compared += count + 1;
      if (compared < kElementsBetweenPolls) continue;
      if (state.interruption.Poll()) return;
      compared = 0;
    }
  }

  BoundOperand boxes_, candidates_, threshold_, most_, result_;
  int64_t work_ = 0;
};

}  // namespace

std::unique_ptr<Step> NewNmsStep(const KernelCall& call) { return std::make_unique<NmsStep>(call); }

}  // namespace stillgraph::internal
