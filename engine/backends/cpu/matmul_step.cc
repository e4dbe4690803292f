#include "stillgraph/engine/backends/cpu/matmul_step.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/tiling.h"
#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {
namespace {

// A block of the left operand meets one panel after another, and stays in L2 meanwhile.
// Weights that are packed in the run must fit there too, and more rows repay that work better.
constexpr int64_t kMostBlockDepth = 384;
constexpr int64_t kMostBlockRows = 8 * kMatMulRows, kMostRowsIfPacking = 32 * kMatMulRows;
constexpr int64_t kBlockColumns = 256, kColumnsIfPacking = 128;
// In the time that it takes to move a byte.
constexpr int64_t kMultiplyAddsPerByte = 2;

// The length of the fewest near-equal blocks of at most `most` that cover `total`.
int64_t EvenBlock(int64_t total, int64_t most, int64_t multiple) {
  return RoundUp(DivideUp(total, DivideUp(total, most)), multiple);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const PackedWeights>> PackedWeights::Make(const Call::Operand& right,
                                                                         const Tensor& constant,
                                                                         const Backend& backend) {
  const std::optional<Sizes> strides = Evaluate(right.access.strides, {});
  if (!strides || !right.access.offset.size()) return nullptr;
  // Along a broadcast axis there is only one matrix.
  const size_t leading = strides->size() - 2;
  Sizes sizes;
  for (size_t axis = 0; axis < strides->size(); ++axis) {
    const bool repeats = axis < leading && (*strides)[axis] == 0;
    if (!repeats && right.shape[axis].size().value_or(0) == 0) return nullptr;
    sizes.push_back(repeats ? 1 : *right.shape[axis].size());
  }
  if (CountOf(sizes) > constant.element_count()) return nullptr;
  const int64_t depth = sizes[leading], columns = sizes[leading + 1];
  sizes.resize(leading);

  const MatMulKernels kernels = FindMatMulKernels(constant.dtype());
  const int64_t width = ByteSize(constant.dtype());
  const int64_t matrix_elements = CappedProduct(depth, RoundUp(columns, kernels.panel_columns));
  auto weights = std::make_shared<PackedWeights>();
  SG_ASSIGN_OR_RETURN(
      weights->panels,
      Within("packed weights", backend.Allocate(CappedProduct(
                                   CappedProduct(CountOf(sizes), matrix_elements), width))));
  weights->strides = DenseStrides(sizes);
  for (size_t axis = 0; axis < leading; ++axis)
    weights->strides[axis] *= sizes[axis] == 1 ? 0 : matrix_elements;
  const auto* first =
      static_cast<const std::byte*>(constant.data()) + *right.access.offset.size() * width;
  for (int64_t matrix = 0; matrix < CountOf(sizes); ++matrix) {
    kernels.pack(first + OffsetOf(matrix, sizes, *strides) * width, (*strides)[leading],
                 strides->back(), depth, columns,
                 weights->panels.get() + matrix * matrix_elements * width);
  }
  return weights;
}

MatMulStep::MatMulStep(const Call& call, const PackedWeights* weights)
    : left_(call.inputs[0]),
      right_(call.inputs[1]),
      result_(call.result),
      weights_(weights),
      kernels_(FindMatMulKernels(result_.dtype)) {}

Demands MatMulStep::Bind(Sizer& size_of) {
  left_.Bind(size_of);
  result_.Bind(size_of);
  depth_ = left_.sizes.back();
  columns_ = result_.sizes.back();
  blocks_ = 0;
  if (CountOf(result_.sizes) == 0) return {};

  // The right operand has an axis more, and is taken apart so that no list is longer than the rank.
  const Access& right = right_.operand.access;
  right_.offset = size_of(right.offset);
  right_.strides = {size_of(right.strides[right.strides.size() - 2]),
                    size_of(right.strides.back())};
  batches_.assign(left_.sizes.begin(), left_.sizes.end() - 1);
  left_strides_.assign(left_.strides.begin(), left_.strides.end() - 1);
  right_strides_.clear();
  for (size_t axis = 0; axis < batches_.size(); ++axis) {
    right_strides_.push_back(weights_ ? weights_->strides[axis] : size_of(right.strides[axis]));
  }
  AxisSet none = 0;
  MergeAxes(batches_, none, {&left_strides_, &right_strides_});
  left_stride_ = left_strides_.back();
  rows_ = right_strides_.back() == 0 ? std::exchange(batches_.back(), 1) : 1;

  block_rows_ = EvenBlock(rows_, weights_ ? kMostBlockRows : kMostRowsIfPacking, kMatMulRows);
  block_depth_ = weights_ && rows_ <= kMatMulRows
                     ? depth_
                     : EvenBlock(std::max<int64_t>(depth_, 1), kMostBlockDepth, 1);
  block_columns_ = weights_ ? kBlockColumns : kColumnsIfPacking;
  row_blocks_ = DivideUp(rows_, block_rows_);
  // Threads finish together only if there are enough blocks to share.
  constexpr int64_t kLeastBlocks = 24, kNarrowest = 64;
  while (weights_ && block_columns_ > kNarrowest &&
         row_blocks_ * DivideUp(columns_, block_columns_) < kLeastBlocks)
    block_columns_ /= 2;
  column_blocks_ = DivideUp(columns_, block_columns_);
  blocks_ = CountOf(batches_) * row_blocks_ * column_blocks_;
  // With few rows, reading the right operand takes longer than multiplying by it.
  const int64_t work_per_weight = std::max(rows_ / kMultiplyAddsPerByte, result_.width);
  work_ = CappedProduct(CappedProduct(CountOf(batches_) * columns_, std::max<int64_t>(depth_, 1)),
                        work_per_weight);
  const int64_t packed = std::min(depth_, kMostBlockDepth) *
                         RoundUp(std::min(columns_, block_columns_), kernels_.panel_columns);
  return {.per_worker = weights_ ? 0 : packed * result_.width, .work = work_};
}

void MatMulStep::Run(const RunState& state) const {
  if (blocks_ == 0) return;
  if (depth_ == 0)
    return void(std::memset(result_.At(state), 0, CountOf(result_.sizes) * result_.width));
  state.Share(work_, blocks_, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t block = begin; block < end; ++block) RunBlock(block, state, worker);
  });
}

void MatMulStep::RunBlock(int64_t index, const RunState& state, int worker) const {
  // Neighbouring blocks share their columns, so that a thread meets the same weights again.
  const int64_t row = index % row_blocks_ * block_rows_;
  const int64_t column = index / row_blocks_ % column_blocks_ * block_columns_;
  const int64_t batch = index / row_blocks_ / column_blocks_;
  const int64_t left = OffsetOf(batch, batches_, left_strides_) + row * left_stride_;
  const int64_t right = OffsetOf(batch, batches_, right_strides_);
  MatMulBlock block{.left_stride = left_stride_,
                    .result = result_.At(state, (batch * rows_ + row) * columns_ + column),
                    .result_stride = columns_,
                    .rows = std::min(block_rows_, rows_ - row),
                    .columns = std::min(block_columns_, columns_ - column)};
  for (int64_t k = 0; k < depth_; k += block_depth_) {
    if (k > 0 && state.interruption.Poll()) return;
    block.left = left_.At(state, left + k);
    block.depth = std::min(block_depth_, depth_ - k);
    block.continues = k > 0;
    block.panel_stride = (weights_ ? depth_ : block.depth) * kernels_.panel_columns;
    if (weights_) {
      block.panels = weights_->panels.get() +
                     (right + column * depth_ + k * kernels_.panel_columns) * result_.width;
    } else {
      const int64_t row_stride = right_.strides[0], column_stride = right_.strides[1];
      kernels_.pack(right_.At(state, right + k * row_stride + column * column_stride), row_stride,
                    column_stride, block.depth, block.columns, state.ScratchOf(worker));
      block.panels = state.ScratchOf(worker);
    }
    kernels_.multiply(block);
  }
}

}  // namespace stillgraph::internal
