#include "stillgraph/engine/backends/cpu/gemm/matmul_step.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "stillgraph/engine/backends/cpu/fused/tiling.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/runtime/backend/weights.h"

namespace stillgraph::internal {
namespace {

// The last two axes are those of the matrices, each of which takes `matrix_elements` when packed.
absl::StatusOr<Tensor> Pack(const Tensor& matrices, int64_t matrix_elements, const Backend& backend,
                            ThreadPool& pool) {
  const int leading = matrices.rank() - 2;
  const Sizes batches(matrices.sizes().begin(), matrices.sizes().begin() + leading);
  const int64_t depth = matrices.sizes()[leading], columns = matrices.sizes().back();
  const Sizes strides(matrices.strides().begin() + leading, matrices.strides().end());
  SG_ASSIGN_OR_RETURN(
      Tensor packed,
      NewPanels(matrices.dtype(), CappedProduct(CountOf(batches), matrix_elements), backend));
  // The matrix is packed a piece at a time along its longer stride. So a mapped matrix is never in
  // memory twice, and each piece is still in the cache after it has been read.
  constexpr int64_t kPiece = 1 << 16;
  const MatMulKernels kernels = FindMatMulKernels(matrices.dtype());
  const int64_t panel = kernels.PanelColumnsFor(columns), width = ByteSize(matrices.dtype());
  const bool by_rows = std::abs(strides[0]) > std::abs(strides[1]);
  const int64_t rows_each = by_rows ? RoundUp(DivideUp(kPiece, columns), 16) : depth;
  const int64_t columns_each = by_rows ? columns : RoundUp(DivideUp(kPiece, depth), panel);
  const int64_t across = DivideUp(columns, columns_each),
                each = DivideUp(depth, rows_each) * across;
  const auto pack = [&](int64_t index) -> absl::Status {
    const int64_t matrix = index / each, k = index % each / across * rows_each;
    const int64_t j = index % across * columns_each;
    const int64_t first = OffsetOf(matrix, batches, matrices.strides());
    const Sizes sizes = {std::min(rows_each, depth - k), std::min(columns_each, columns - j)};
    SG_ASSIGN_OR_RETURN(const Tensor view,
                        ViewOf(matrices, first + k * strides[0] + j * strides[1], sizes, strides));
    SG_ASSIGN_OR_RETURN(const Tensor piece, InMemory(view));
    kernels.pack(
        piece.data(), strides[0], strides[1], sizes[0], sizes[1],
        TensorAccess::Address(packed) + (matrix * matrix_elements + j * depth + k * panel) * width,
        depth * panel, panel);
    return absl::OkStatus();
  };
  // Reading the file and getting the pages are most of a large model's time to its first answer.
  const int64_t pieces = CountOf(batches) * each;
  const int tasks = pool.TasksFor(matrices.element_count() * width / 4, pieces);
  std::vector<absl::Status> statuses(tasks);
  pool.Run(tasks, [&](int task, int) {
    for (int64_t i = Cut(pieces, task, tasks); i < Cut(pieces, task + 1, tasks); ++i)
      statuses[task].Update(pack(i));
  });
  for (const absl::Status& status : statuses) SG_RETURN_IF_ERROR(status);
  return packed;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const PackedWeights>> PackedWeights::Make(
    const KernelCall::Operand& right, const Tensor& constant, const Backend& backend,
    Weights& weights, ThreadPool& pool) {
  const std::optional<Sizes> strides = Evaluate(right.access.strides, {});
  if (!strides || !right.access.offset.size()) return nullptr;
  // Leading axes that have only one matrix are left out, so that all batch sizes share a key.
  const size_t leading = strides->size() - 2;
  Sizes batches, sizes, steps;
  for (size_t axis = 0; axis < strides->size(); ++axis) {
    const bool repeats = axis < leading && (*strides)[axis] == 0;
    const int64_t size = repeats ? 1 : right.shape[axis].size().value_or(0);
    if (size == 0) return nullptr;
    if (axis < leading) batches.push_back(size);
    if (axis < leading && size == 1) continue;
    sizes.push_back(size);
    steps.push_back((*strides)[axis]);
  }
  const MatMulKernels kernels = FindMatMulKernels(constant.dtype());
  if (CountOf(sizes) > constant.element_count() ||
      kernels.IsThin(sizes[sizes.size() - 2], sizes.back()))
    return nullptr;
  SG_ASSIGN_OR_RETURN(const Tensor matrices,
                      ViewOf(constant, *right.access.offset.size(), sizes, steps));

  // The width of a panel depends on the instruction set.
  const int64_t panel = kernels.PanelColumnsFor(sizes.back());
  const int64_t matrix_elements =
      CappedProduct(sizes[sizes.size() - 2], RoundUp(sizes.back(), panel));
  SG_ASSIGN_OR_RETURN(
      const Tensor packed,
      Within("packed weights", weights.Share(WeightKey("matmul", matrices).With({panel}), [&] {
        return Pack(matrices, matrix_elements, backend, pool);
      })));
  PackedWeights result{TensorAccess::Address(packed), ContiguousStrides(batches)};
  for (size_t axis = 0; axis < leading; ++axis)
    result.strides[axis] *= batches[axis] == 1 ? 0 : matrix_elements;
  return std::make_shared<PackedWeights>(std::move(result));
}

MatMulStep::MatMulStep(const KernelCall& call, const PackedWeights* weights,
                       const RegionCode* epilogue)
    : left_(call.inputs[0]),
      right_(call.inputs[1]),
      result_(call.result),
      weights_(weights),
      kernels_(FindMatMulKernels(right_.dtype)),
      epilogue_(epilogue) {}

ResourceUsage MatMulStep::Bind(Sizer& size_of) {
  left_.Bind(size_of);
  result_.Bind(size_of);
  depth_ = left_.sizes.back();
  blocks_ = {};
  if (CountOf(result_.sizes) == 0) return {};

  // The right operand has one more axis than the result. Its last two strides are kept apart, so
  // that no list outgrows its inline storage and allocates.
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

  ChooseKernel(size_of.alone);
  work_ = CappedSum(CappedProduct(CountOf(batches_), blocks_.Work(result_.width)),
                    CappedProduct(CountOf(result_.sizes), epilogue_.Bind(size_of)));
  return {
      .scratch_per_worker = weights_ ? 0 : blocks_.MaxPacked(kernels_.panel_columns) * right_.width,
      .work = work_};
}

void MatMulStep::ChooseKernel(bool alone) {
  const int64_t columns = result_.sizes.back();
  // Contiguous columns are transposed in registers, which only a longer sum repays.
  constexpr int64_t kMinDepthToTranspose = 64;
  const bool by_columns = right_.strides[1] != 1;
  // A thin kernel would leave most of its lanes empty for a few rows.
  const bool thin = !weights_ && kernels_.IsThin(depth_, columns) &&
                    (by_columns || columns == 1 || rows_ > MatMulKernels::kMaxFlatRows);
  const bool flat = !weights_ && !thin && kernels_.multiply_flat != nullptr &&
                    (by_columns ? right_.strides[0] == 1 && rows_ <= kernels_.max_thin_columns &&
                                      depth_ >= kMinDepthToTranspose
                                : rows_ <= MatMulKernels::kMaxFlatRows);
  unpacked_ = thin ? kernels_.multiply_thin : flat ? kernels_.multiply_flat : nullptr;
  panel_columns_ = kernels_.PanelColumnsFor(columns);
  // Packing is repaid by many rows, or if it brings together rows that would collide in the cache.
  constexpr int64_t kMaxRowsInPlace = 96, kMaxRereadWithGaps = 1024;
  in_place_ =
      !weights_ && !unpacked_ && !by_columns && rows_ <= kMaxRowsInPlace && right_.strides[0] > 0 &&
      (right_.strides[0] <= 2 * kernels_.panel_columns || depth_ <= kMaxRereadWithGaps / rows_);

  // Short rows go in taller blocks, and short columns in wider ones, which spread the cost of
  // starting a block. Every kernel takes 48 rows with none left over. A deep product by a
  // transposing kernel has blocks of only one vector of results, so that threads can share it.
  constexpr int64_t kShort = 32, kRows = 48, kWide = 2048, kNc = GemmBlocks::kNc;
  const int64_t thin_block = depth_ >= kWide ? 16 : kRows;
  int64_t block_rows = thin ? thin_block : 0, block_columns = flat && by_columns ? thin_block : 0;
  if (depth_ <= kShort && columns <= kNc && rows_ > kNc)
    block_rows = kRows * (kNc / std::max(columns, kShort));
  if (flat && (depth_ <= kShort || columns >= 8 * kWide)) block_columns = kWide;
  blocks_ = GemmBlocks(rows_, depth_, columns, weights_ != nullptr, block_rows, block_columns);

  block_depth_ = [&] {
    // These keep nothing in the cache, and stop only to poll.
    if (thin || (flat && by_columns)) return kElementsBetweenPolls / (thin ? 4 : 64);
    if (depth_ == 0 || (weights_ && rows_ <= kMatMulRows)) return std::max<int64_t>(depth_, 1);
    // A left operand that is read only once need not stay in L1, and streams better in long rows.
    if (columns <= panel_columns_)
      return EvenBlock(depth_, GemmBlocks::kMaxPacked / panel_columns_, 1);
    return blocks_.depth();
  }();
  const bool mostly_in_place = CanReadInPlace(std::min(block_depth_, depth_), columns);
  if (!alone && !unpacked_)
    blocks_.ShrinkFor(CountOf(batches_), result_.width, weights_ != nullptr, mostly_in_place);
}

// The microkernel reads whole vectors. Beyond a ragged row, that must still be this matrix.
bool MatMulStep::CanReadInPlace(int64_t end_of_depth, int64_t end_of_columns) const {
  const int64_t columns = result_.sizes.back();
  const int64_t beyond = -end_of_columns & (kernels_.min_panel_columns - 1);
  return in_place_ && (beyond == 0 || (right_.strides[0] == columns &&
                                       (depth_ - end_of_depth) * columns >= beyond));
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
  // This block's rows are counted through all the matrices of the batch.
  const Block whole{batch * rows_ + row, rows, column, columns};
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
    if (unpacked_ != nullptr) {
      block.panels = right_.At(state, right + k * right_.strides[0] + column * right_.strides[1]);
      unpacked_(block, right_.strides[0], right_.strides[1]);
      continue;
    }
    const bool in_place = CanReadInPlace(k + block.depth, column + columns);
    block.goes_on = (weights_ != nullptr || in_place) && k + block.depth < depth_;
    if (k + block.depth == depth_ && block.result_stride == result_.sizes.back())
      block.read_next = epilogue_.ContiguousOperand(state, whole);
    block.panel_stride = (weights_ ? depth_ : block.depth) * panel_columns_;
    block.pitch = panel_columns_;
    if (in_place) {
      block.panels = right_.At(state, right + k * right_.strides[0] + column);
      block.panel_stride = kernels_.panel_columns;
      block.pitch = right_.strides[0];
    } else if (weights_) {
      block.panels =
          weights_->panels + (right + column * depth_ + k * panel_columns_) * right_.width;
    } else {
      const int64_t row_stride = right_.strides[0], column_stride = right_.strides[1];
      kernels_.pack(right_.At(state, right + k * row_stride + column * column_stride), row_stride,
                    column_stride, block.depth, columns, state.ScratchOf(worker),
                    block.panel_stride, panel_columns_);
      block.panels = state.ScratchOf(worker);
    }
    kernels_.multiply(block);
  }
  epilogue_.Run(state, whole, block.result, block.result_stride);
}

}  // namespace stillgraph::internal
