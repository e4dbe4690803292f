#include "stillgraph/engine/backends/cpu/rows/rows_step.h"

#include <algorithm>

#include "stillgraph/engine/backends/cpu/fused/epilogue_runner.h"
#include "stillgraph/engine/backends/cpu/kernels/sum_order.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// A group has at most this many elements, unless one row is longer, so that it stays in L1.
constexpr int64_t kMaxElements = 2048;
static_assert(kMaxElements <= kMinChunkLength, "a row of several chunks must be alone");

class RowsStep : public Step {
 public:
  RowsStep(const KernelCall& call, RowFormula formula, double parameter, const RegionCode* epilogue)
      : x_(call.inputs[0]),
        result_(call.result),
        formula_(formula),
        parameter_(parameter),
        epilogue_(epilogue) {}

  ResourceUsage Bind(Sizer& size_of) override {
    x_.Bind(size_of);
    result_.Bind(size_of);
    const int64_t elements = CountOf(x_.sizes);
    length_ = x_.sizes.back();
    rows_ = elements == 0 ? 0 : elements / length_;
    if (rows_ == 0) return {};
    chunk_ = ChunkLength({length_});
    contiguous_ = IsContiguous(x_.sizes, x_.strides);
    constexpr int64_t kWorkPerElement = 24;
    work_ = CappedProduct(elements, kWorkPerElement + epilogue_.Bind(size_of));
    return {.work = work_};
  }

  void Run(const RunState& state) const override {
    if (rows_ == 0) return;
    const int64_t group_rows = std::clamp<int64_t>(kMaxElements / length_, 1, RowGroup::kMaxRows);
    state.Share(work_, rows_, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; row += group_rows)
        RunGroup(state, row, std::min(group_rows, end - row));
    });
  }

 private:
  void RunGroup(const RunState& state, int64_t first_row, int64_t rows) const {
    float* const result = result_.At<float>(state, first_row * length_);
    const float* const x = contiguous_ ? x_.At<float>(state, first_row * length_) : result;
    const RowGroup group{kernels_, state.interruption, {x, result, rows, length_}, chunk_};
    if (!contiguous_) {
      group.ForEach([&](const Rows& part) {
        for (int64_t row = 0; row < rows; ++row) {
          float* const to = part.result + row * length_;
          const int64_t offset =
              OffsetOf(first_row * length_ + (to - result), x_.sizes, x_.strides);
          moves_.copy_line(x_.At(state, offset), x_.strides.back(), to, 1, part.length);
        }
      });
    }
    formula_(group, parameter_);
    group.ForEach([&](const Rows& part) {
      epilogue_.Run(state, {first_row, rows, part.result - result, part.length}, part.result,
                    length_);
    });
  }

  BoundOperand x_, result_;
  const RowFormula formula_;
  const double parameter_;
  const RowGroup::Kernels kernels_{FindRowKernels(), FindSumKernels(DType::kF32).each_row,
                                   FindSquareSumKernels(DType::kF32).each_row,
                                   FindM2Kernels().each_row,
                                   FindMathKernel(MapFn::kLog1p, DType::kF64)};
  const MoveKernels moves_ = FindMoveKernels(sizeof(float));
  EpilogueRunner epilogue_;
  // Whether x is contiguous. If not, it is copied to the result and the work is done there.
  bool contiguous_ = true;
  int64_t rows_ = 0, length_ = 0, chunk_ = 0, work_ = 0;
};

}  // namespace

StepMaker CompileRows(const CompositeCall& use, RowFormula formula, double parameter) {
  return [&call = use.call, formula, parameter, epilogue = use.epilogue] {
    return std::make_unique<RowsStep>(call, formula, parameter, epilogue.get());
  };
}

}  // namespace stillgraph::internal
