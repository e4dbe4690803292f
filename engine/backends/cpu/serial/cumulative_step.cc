// Running totals, and the positions of true elements.
#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/backends/cpu/serial/serial_steps.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

class CumulativeStep : public Step {
 public:
  CumulativeStep(const KernelCall& call, const prim::Cumulative& scan)
      : terms_(call.inputs[0]),
        result_(call.result),
        kernel_(FindScanKernel(terms_.dtype, scan.multiplies)) {}

  ResourceUsage Bind(Sizer& size_of) override {
    terms_.Bind(size_of);
    result_.Bind(size_of);
    work_ = CappedProduct(CountOf(terms_.sizes), 16);
    return {.work = work_};
  }

  void Run(const RunState& state) const override {
    if (work_ == 0) return;
    const int64_t length = terms_.sizes[1], inner = terms_.sizes[2];
    const int64_t strips = DivideUp(inner, kColumns);
    const int64_t max_rows = kElementsBetweenPolls / std::min(inner, kColumns);
    state.Share(work_, terms_.sizes[0] * strips, [&](int64_t begin, int64_t end, int) {
      uint64_t totals[kColumns];
      // Whole matrices go in one call, which spares short rows the cost of finding each.
      const int64_t matrices = strips == 1 && length <= max_rows ? end - begin : 1;
      for (int64_t piece = begin; piece < end; piece += matrices) {
        const int64_t column = piece % strips * kColumns;
        for (int64_t row = 0; row < length && (row == 0 || !state.interruption.Poll());
             row += max_rows) {
          const int64_t first = (piece / strips * length + row) * inner + column;
          kernel_({terms_.At(state, first), result_.At(state, first), matrices,
                   std::min(max_rows, length - row), std::min(kColumns, inner - column), inner,
                   totals, row > 0});
        }
      }
    });
  }

 private:
  static constexpr int64_t kColumns = 512;  // This many columns are accumulated side by side.

  BoundOperand terms_, result_;
  const ScanKernel kernel_;
  int64_t work_ = 0;
};

class NonZeroStep : public Step {
 public:
  explicit NonZeroStep(const KernelCall& call) : mask_(call.inputs[0]), result_(call.result) {}

  ResourceUsage Bind(Sizer& size_of) override {
    mask_.Bind(size_of);
    result_.Bind(size_of);
    return {.work = mask_.sizes[0]};
  }

  void Run(const RunState& state) const override {
    constexpr int64_t kWord = sizeof(uint64_t);
    const auto* const mask = mask_.At<uint8_t>(state);
    int64_t* next = result_.At<int64_t>(state);
    const int64_t* const end = next + result_.sizes[0];
    const int64_t count = mask_.sizes[0];
    int64_t i = 0;
    // Masks are often sparse, so a word of them is tested at once. Within one, no branch guesses.
    for (; i + kWord <= count && next != end; i += kWord) {
      if (i % kElementsBetweenPolls == 0 && state.interruption.Poll()) return;
      uint64_t word;
      std::memcpy(&word, mask + i, kWord);
      if (word == 0) continue;
      for (int64_t j = i; j < i + kWord && next != end; ++j) {
        *next = j;
        next += mask[j] != 0;
      }
    }
    for (; i < count && next != end; ++i) {
      if (mask[i] != 0) *next++ = i;
    }
  }

 private:
  BoundOperand mask_, result_;
};

}  // namespace

std::unique_ptr<Step> NewCumulativeStep(const KernelCall& call, const prim::Cumulative& scan) {
  return std::make_unique<CumulativeStep>(call, scan);
}

std::unique_ptr<Step> NewNonZeroStep(const KernelCall& call) {
  return std::make_unique<NonZeroStep>(call);
}

}  // namespace stillgraph::internal
