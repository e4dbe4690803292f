// Running totals, and the positions of true elements.
#include <algorithm>
#include <cstring>
#include <functional>

#include "stillgraph/engine/backends/cpu/serial/serial_steps.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

class CumulativeStep : public Step {
 public:
  CumulativeStep(const KernelCall& call, const prim::Cumulative& scan)
      : terms_(call.inputs[0]), result_(call.result), multiplies_(scan.multiplies) {}

  ResourceUsage Bind(Sizer& size_of) override {
    terms_.Bind(size_of);
    result_.Bind(size_of);
    work_ = CappedProduct(CountOf(terms_.sizes), 16);
    return {.work = work_};
  }

  void Run(const RunState& state) const override {
    if (work_ == 0) return;
    multiplies_ ? RunWith(std::multiplies(), state) : RunWith(std::plus(), state);
  }

 private:
  static constexpr int64_t kColumns = 256;  // This many columns are accumulated side by side.

  template <class Combine>
  void RunWith(Combine combine, const RunState& state) const {
    const int64_t strips = DivideUp(terms_.sizes[2], kColumns);
    state.Share(work_, terms_.sizes[0] * strips, [&](int64_t begin, int64_t end, int) {
      for (int64_t piece = begin; piece < end; ++piece) {
        const int64_t outer = piece / strips, column = piece % strips * kColumns;
        if (terms_.dtype == DType::kF32) {
          ScanStrip<float, double>(combine, outer, column, state);
        } else if (terms_.dtype == DType::kF64) {
          ScanStrip<double, double>(combine, outer, column, state);
        } else {
          ScanStrip<uint64_t, uint64_t>(combine, outer, column, state);
        }
      }
    });
  }

  template <class T, class Total, class Combine>
  void ScanStrip(Combine combine, int64_t outer, int64_t column, const RunState& state) const {
    const int64_t length = terms_.sizes[1], inner = terms_.sizes[2];
    const int64_t width = std::min(kColumns, inner - column),
                  first = outer * length * inner + column;
    const T* __restrict terms = terms_.At<T>(state, first);
    T* __restrict result = result_.At<T>(state, first);
    Total totals[kColumns];
    for (int64_t j = 0; j < width; ++j) totals[j] = result[j] = terms[j];
    for (int64_t step = 1; step < length && (step == 1 || !state.interruption.Poll());) {
      const int64_t end = std::min(length, step + kElementsBetweenPolls / width);
      // One total alone can stay in a register.
      for (Total total = totals[0]; inner == 1 && step < end; ++step) {
        result[step] = totals[0] = total = combine(total, static_cast<Total>(terms[step]));
      }
      for (; step < end; ++step) {
        for (int64_t j = 0; j < width; ++j) {
          result[step * inner + j] = totals[j] =
              combine(totals[j], static_cast<Total>(terms[step * inner + j]));
        }
      }
    }
  }

  BoundOperand terms_, result_;
  const bool multiplies_;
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
