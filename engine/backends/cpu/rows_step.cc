#include "stillgraph/engine/backends/cpu/rows_step.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "stillgraph/engine/backends/cpu/finisher.h"
#include "stillgraph/engine/core/shape_math.h"

namespace stillgraph::internal {
namespace {

// Each step is taken for several rows before the next, so that none waits for the last one's
// result.
constexpr int64_t kMostRows = 8, kMostElements = 2048;

class RowsStep : public Step {
 public:
  RowsStep(const Call& call, const prim::Standardise* standardise, const RegionCode* epilogue)
      : x_(call.inputs[0]), result_(call.result), standardise_(standardise), finisher_(epilogue) {}

  Demands Bind(Sizer& size_of) override {
    x_.Bind(size_of);
    result_.Bind(size_of);
    const int64_t elements = CountOf(x_.sizes);
    length_ = x_.sizes.back();
    rows_ = elements == 0 ? 0 : elements / length_;
    if (rows_ == 0) return {};
    dense_ = IsDense(x_.sizes, x_.strides);
    constexpr int64_t kWorkPerElement = 24;
    work_ = CappedProduct(elements, kWorkPerElement + finisher_.Bind(size_of));
    return {.work = work_};
  }

  void Run(const RunState& state) const override {
    if (rows_ == 0) return;
    const int64_t most = std::clamp<int64_t>(kMostElements / length_, 1, kMostRows);
    state.Share(work_, rows_, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; row += most)
        RunGroup(state, row, std::min(most, end - row));
    });
  }

 private:
  struct Piece {
    int64_t row, column, count;
    const float* x;
    float* result;
  };

  void RunGroup(const RunState& state, int64_t first_row, int64_t rows) const {
    float* const result = result_.At<float>(state, first_row * length_);
    const float* const x = dense_ ? x_.At<float>(state, first_row * length_) : result;
    const auto each = [&](const auto& visit) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < length_; column += kElementsBetweenPolls) {
          if (column > 0 && state.interruption.Poll()) return;
          const int64_t at = row * length_ + column;
          visit(Piece{row, column, std::min(kElementsBetweenPolls, length_ - column), x + at,
                      result + at});
        }
      }
    };
    if (!dense_) {
      each([&](const Piece& p) {
        const int64_t offset =
            OffsetOf((first_row + p.row) * length_ + p.column, x_.sizes, x_.strides);
        moves_.copy_line(x_.At(state, offset), x_.strides.back(), p.result, 1, p.count);
      });
    }
    standardise_ ? Standardise(each) : Softmax(each);
    if (rows > 1) return finisher_.Run(state, {first_row, rows, 0, length_}, result, length_);
    each([&](const Piece& p) {
      finisher_.Run(state, {first_row, 1, p.column, p.count}, p.result, 0);
    });
  }

  void Softmax(const auto& each) const {
    std::array<float, kMostRows> largest;
    std::array<double, kMostRows> totals = {};
    largest.fill(-INFINITY);
    each([&](const Piece& p) {
      largest[p.row] = std::max(largest[p.row], kernels_.largest(p.x, p.count));
    });
    each([&](const Piece& p) {
      totals[p.row] += kernels_.exponentials(p.x, p.count, largest[p.row], p.result);
    });
    each([&](const Piece& p) {
      kernels_.divide(p.result, p.count, 0, static_cast<float>(totals[p.row]), p.result);
    });
  }

  void Standardise(const auto& each) const {
    const auto length = static_cast<double>(length_);
    std::array<double, kMostRows> sums = {}, squares = {};
    each([&](const Piece& p) { sums[p.row] += kernels_.sum(p.x, p.count); });
    const auto squares_about = standardise_->stepwise ? kernels_.rounded_squares : kernels_.squares;
    each([&](const Piece& p) {
      squares[p.row] += squares_about(sums[p.row] / length, p.x, p.count);
    });
    each([&](const Piece& p) {
      const auto mean = static_cast<float>(sums[p.row] / length);
      const double variance = squares[p.row] / length;
      if (standardise_->stepwise) {
        const float deviation =
            std::sqrt(static_cast<float>(variance) + static_cast<float>(standardise_->epsilon));
        return kernels_.divide(p.x, p.count, mean, deviation, p.result);
      }
      kernels_.multiply(p.x, p.count, mean,
                        static_cast<float>(1 / std::sqrt(variance + standardise_->epsilon)),
                        p.result);
    });
  }

  BoundOperand x_, result_;
  const prim::Standardise* standardise_;  // Null for a Softmax.
  const RowKernels kernels_ = FindRowKernels();
  const MoveKernels moves_ = FindMoveKernels(sizeof(float));
  Finisher finisher_;
  bool dense_ = true;  // If x is not, the work is done on a copy in the result.
  int64_t rows_ = 0, length_ = 0, work_ = 0;
};

}  // namespace

std::unique_ptr<Step> NewRowsStep(const Call& call, const Primitive& primitive,
                                  const RegionCode* epilogue) {
  return std::make_unique<RowsStep>(call, primitive.As<prim::Standardise>(), epilogue);
}

}  // namespace stillgraph::internal
