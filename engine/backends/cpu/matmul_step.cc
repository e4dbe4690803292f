#include "stillgraph/engine/backends/cpu/matmul_step.h"

#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cpu/tiling.h"
#include "stillgraph/engine/core/mapped_pages.h"
#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_access.h"

namespace stillgraph::internal {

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
  // A piece at a time along the longer stride, so that a large matrix is never in memory twice.
  const int64_t row_stride = (*strides)[leading], column_stride = strides->back();
  constexpr int64_t kPiece = 1 << 20;
  const int64_t panel = kernels.panel_columns;
  const bool by_rows = row_stride > column_stride;
  const int64_t rows_each = by_rows ? DivideUp(kPiece, columns) : depth;
  const int64_t columns_each = by_rows ? columns : RoundUp(DivideUp(kPiece, depth), panel);
  for (int64_t matrix = 0; matrix < CountOf(sizes); ++matrix) {
    for (int64_t k = 0; k < depth; k += rows_each) {
      for (int64_t j = 0; j < columns; j += columns_each) {
        const int64_t rows = std::min(rows_each, depth - k),
                      count = std::min(columns_each, columns - j);
        const std::byte* const piece =
            first +
            (OffsetOf(matrix, sizes, *strides) + k * row_stride + j * column_stride) * width;
        kernels.pack(
            piece, row_stride, column_stride, rows, count,
            weights->panels.get() + (matrix * matrix_elements + j * depth + k * panel) * width,
            depth * panel);
        ReleaseIfMapped(TensorAccess::Owner(constant), piece, rows * count * width);
      }
    }
  }
  return weights;
}

MatMulStep::MatMulStep(const Call& call, const PackedWeights* weights, const RegionCode* epilogue)
    : left_(call.inputs[0]),
      right_(call.inputs[1]),
      result_(call.result),
      weights_(weights),
      kernels_(FindMatMulKernels(right_.dtype)),
      finisher_(epilogue) {}

Demands MatMulStep::Bind(Sizer& size_of) {
  left_.Bind(size_of);
  result_.Bind(size_of);
  depth_ = left_.sizes.back();
  blocks_ = {};
  if (CountOf(result_.sizes) == 0) return {};

  // The right operand has an axis more, and is taken apart so that no list is longer than the rank.
  const Access& right = right_.operand.access;
  right_.offset = size_of(right.offset);
  right_.strides = {size_of(right.strides[right.strides.size() - 2]),
                    size_of(right.strides.back())};
  batches_.assign(left_.sizes.begin(), left_.sizes.end() - 1);
  left_strides_.assign(left_.strides.begin(), left_.strides.end() - 1);
  result_strides_.assign(result_.strides.begin(), result_.strides.end() - 1);
  right_strides_.clear();
  for (size_t axis = 0; axis < batches_.size(); ++axis) {
    right_strides_.push_back(weights_ ? weights_->strides[axis] : size_of(right.strides[axis]));
  }
  AxisSet none = 0;
  MergeAxes(batches_, none, {&left_strides_, &right_strides_, &result_strides_});
  rows_ = right_strides_.back() == 0 ? std::exchange(batches_.back(), 1) : 1;

  blocks_ = ProductBlocks(rows_, depth_, result_.sizes.back(), weights_ != nullptr);
  block_depth_ = weights_ && rows_ <= kMatMulRows ? std::max<int64_t>(depth_, 1) : blocks_.depth();
  work_ = CappedSum(CappedProduct(CountOf(batches_), blocks_.Work(result_.width)),
                    CappedProduct(CountOf(result_.sizes), finisher_.Bind(size_of)));
  return {.per_worker = weights_ ? 0 : blocks_.MostPacked(kernels_.panel_columns) * right_.width,
          .work = work_};
}

void MatMulStep::Run(const RunState& state) const {
  if (blocks_.count() == 0) return;
  state.Share(work_, CountOf(batches_) * blocks_.count(),
              [&](int64_t begin, int64_t end, int worker) {
                for (int64_t block = begin; block < end; ++block) RunBlock(block, state, worker);
              });
}

void MatMulStep::RunBlock(int64_t index, const RunState& state, int worker) const {
  const int64_t batch = index / blocks_.count();
  const auto [row, rows, column, columns] = blocks_[index % blocks_.count()];
  const int64_t left = OffsetOf(batch, batches_, left_strides_) + row * left_strides_.back();
  const int64_t right = OffsetOf(batch, batches_, right_strides_);
  const int64_t result = OffsetOf(batch, batches_, result_strides_) + row * result_strides_.back();
  const Block whole{batch * rows_ + row, rows, column, columns};  // Among all the matrices.
  MatMulBlock block{.left_stride = left_strides_.back(),
                    .result = result_.At(state, result + column),
                    .result_stride = result_strides_.back(),
                    .rows = rows,
                    .columns = columns};
  for (int64_t i = 0; depth_ == 0 && i < rows; ++i) {
    std::memset(result_.At(state, result + i * block.result_stride + column), 0,
                columns * result_.width);
  }
  for (int64_t k = 0; k < depth_; k += block_depth_) {
    if (k > 0 && state.interruption.Poll()) return;
    block.left = left_.At(state, left + k);
    block.depth = std::min(block_depth_, depth_ - k);
    block.continues = k > 0;
    block.goes_on = weights_ != nullptr && k + block.depth < depth_;
    if (k + block.depth == depth_ && block.result_stride == result_.sizes.back())
      block.read_next = finisher_.DenseOperand(state, whole);
    block.panel_stride = (weights_ ? depth_ : block.depth) * kernels_.panel_columns;
    if (weights_) {
      block.panels = weights_->panels.get() +
                     (right + column * depth_ + k * kernels_.panel_columns) * right_.width;
    } else {
      const int64_t row_stride = right_.strides[0], column_stride = right_.strides[1];
      kernels_.pack(right_.At(state, right + k * row_stride + column * column_stride), row_stride,
                    column_stride, block.depth, columns, state.ScratchOf(worker),
                    block.panel_stride);
      block.panels = state.ScratchOf(worker);
    }
    kernels_.multiply(block);
  }
  finisher_.Run(state, whole, block.result, block.result_stride);
}

}  // namespace stillgraph::internal
