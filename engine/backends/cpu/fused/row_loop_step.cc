#include "stillgraph/engine/backends/cpu/fused/row_loop_step.h"

#include <algorithm>

#include "stillgraph/engine/backends/cpu/kernels/kernels.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

// A block's data should fit well within L2, and be large enough that entering each fusion group
// costs little.
constexpr int64_t kBlockBytes = 64 << 10;
constexpr int64_t kLongRowBytes = 256 << 10;

const Shape& SpaceOf(const FusionGroup& group) {
  const auto* call = std::get_if<KernelCall>(&group);
  return call ? call->inputs[0].shape : std::get<Region>(group).shape;
}

}  // namespace

RowLoopStep::RowLoopStep(const RowLoop& loop, absl::Span<const Buffer> buffers,
                         absl::Span<const StepMaker> groups)
    : loop_(loop), slots_(loop.slots.size()) {
  for (const StepMaker& make : groups) {
    whole_.push_back(make());
    last_.push_back(make());
  }
  for (const FusionGroup& group : loop.groups) {
    // Only a MatMul has two inputs here. If it is cut between its rows, it needs a few of them to
    // keep the multiply-add units full.
    const auto* call = std::get_if<KernelCall>(&group);
    if (call == nullptr || call->inputs.size() != 2 ||
        call->result.shape.size() != loop.rows.size() + 1)
      continue;
    if (buffers[loop.windows[call->inputs[1].access.buffer].buffer].kind == Buffer::kConstant) {
      min_rows_ = 2 * kMatMulRows;
    } else {
      shared_matrices_.push_back(&call->inputs[1]);
    }
  }
  for (const RowLoop::Window& window : loop.windows) {
    const Buffer& buffer = buffers[window.buffer];
    windows_.push_back({window.buffer, buffer.kind == Buffer::kLocal ? buffer.index : -1});
  }
}

// Counts the loop's slots, and estimates the bytes that it reads from outside.
int64_t RowLoopStep::BytesOfOneRow(Sizer& size_of) const {
  int64_t bytes = 1;
  for (const FusionGroup& group : loop_.groups) {
    const Sizes sizes = size_of(SpaceOf(group));
    bytes = std::max(bytes,
                     CappedProduct(CountOf(absl::MakeConstSpan(sizes).subspan(loop_.rows.size())),
                                   sizeof(float)));
  }
  for (const Dim& slot : loop_.slots)
    bytes = std::min(bytes + std::min(size_of(slot), kMaxBytes), kMaxBytes);
  return bytes;
}

std::pair<int64_t, int64_t> RowLoopStep::RowsInBlock(const Sizes& rows, int64_t row_bytes,
                                                     Sizer& size_of) const {
  // Each block packs a shared matrix anew, which about this many rows repay.
  constexpr int64_t kRowsToRepay = 192, kWholeStrips = 8 * kMatMulRows;
  int64_t sharing = 1, matrix_bytes = 0;
  for (const KernelCall::Operand* matrix : shared_matrices_) {
    int64_t own = 1;
    for (size_t end = rows.size(); end > 0 && matrix->access.strides[end - 1] == 0; --end)
      own *= rows[end - 1];
    sharing = std::max(sharing, own);
    const int64_t elements =
        CappedProduct(size_of(matrix->shape.end()[-2]), size_of(matrix->shape.back()));
    matrix_bytes = CappedSum(matrix_bytes, CappedProduct(elements, sizeof(float)));
  }
  const int64_t block_bytes =
      std::clamp(CappedProduct(min_rows_, row_bytes), kBlockBytes, kLongRowBytes);
  const int64_t fitting = block_bytes / (row_bytes + matrix_bytes / sharing);
  const int64_t even = RoundUp(DivideUp(sharing, DivideUp(sharing, kRowsToRepay)), kWholeStrips);
  return {std::max(fitting, std::min(sharing, even)),
          std::max(block_bytes, CappedProduct(std::min(sharing, kRowsToRepay), row_bytes))};
}

ResourceUsage RowLoopStep::BindBlock(const Steps& steps, Sizer& size_of, const Sizes& block,
                                     bool alone) {
  size_of.block = block;
  size_of.alone = alone;
  ResourceUsage usage;
  for (const std::unique_ptr<Step>& step : steps) usage.Add(step->Bind(size_of));
  size_of.block = {};
  size_of.alone = false;
  return usage;
}

Tiling RowLoopStep::CutIntoBlocks(const Sizes& rows, int64_t max_rows) const {
  // Rows that fit one block may still be work for two threads, as in a step of a recurrent layer.
  if (min_rows_ > 1 && rows_ > kMatMulRows && rows_ <= max_rows &&
      work_ >= 2 * ThreadPool::kMinTaskBytes)
    return {rows, 0, {.elements = DivideUp(rows_, 2), .kept = INT64_MAX, .multiple = 1}};
  // A block has whole microkernel strips of rows. If there are enough rows, it also has whole
  // vectors of per-row values.
  const int64_t multiple = max_rows >= 16 * kMatMulRows ? 8 * kMatMulRows : kMatMulRows;
  return {rows, 0, {.elements = max_rows, .kept = INT64_MAX, .multiple = multiple}};
}

void RowLoopStep::LayOutBlock(int64_t block_rows, Sizer& size_of) {
  Offsets own;
  own.Take(windows_.size() * sizeof(std::byte*));
  for (size_t i = 0; i < slots_.size(); ++i)
    slots_[i] = own.Take(size_of(loop_.slots[i]) * block_rows);
  own_bytes_ = own.bytes();
  for (size_t i = 0; i < windows_.size(); ++i) {
    windows_[i].strides = size_of(loop_.windows[i].strides);
    for (int64_t& stride : windows_[i].strides) stride *= loop_.windows[i].width;
  }
}

ResourceUsage RowLoopStep::Bind(Sizer& size_of) {
  const Sizes rows = size_of(loop_.rows);
  rows_ = CountOf(rows);
  if (rows_ == 0) return {};
  const int64_t row_bytes = BytesOfOneRow(size_of);
  // With shorter rows a block has more of them, but no block needs more scratch than all the rows.
  ResourceUsage usage = BindBlock(whole_, size_of, rows, /*alone=*/true);
  work_ = usage.work;
  const auto [max_rows, block_bytes] = RowsInBlock(rows, row_bytes, size_of);
  blocks_ = CutIntoBlocks(rows, max_rows);
  const int split = blocks_.split_axis();
  constexpr int64_t kFewBlocks = 4;
  const bool is_large = block_bytes > kLongRowBytes;
  in_turn_ = is_large && (max_rows == 1 || blocks_.groups() < kFewBlocks);
  Sizes block = rows;
  std::fill_n(block.begin(), split, 1);
  block[split] = block_length_ = blocks_.TileSizes()[0];
  LayOutBlock(CountOf(block), size_of);

  const int64_t padding = windows_.size() * sizeof(std::byte*) + (slots_.size() + 1) * kCacheLine;
  const int64_t most_own = std::min(CappedProduct(row_bytes, rows_), block_bytes);
  // A block of one long row is never a single thread's.
  const bool is_never_own = is_large && max_rows == 1 && shared_matrices_.empty();
  usage.scratch_per_worker +=
      RoundUp((is_never_own ? kLongRowBytes : most_own) + padding, kCacheLine);
  // Large blocks count shared scratch even if they need none, since smaller sizes may go in turn.
  const ResourceUsage of_block = BindBlock(whole_, size_of, block, !is_large);
  usage.shared = is_large ? most_own + padding + of_block.shared : 0;
  if (is_large && !in_turn_) BindBlock(whole_, size_of, block, /*alone=*/true);
  block[split] = rows[split] % block_length_;
  if (block[split] > 0) {
    const int64_t shared = BindBlock(last_, size_of, block, !in_turn_).shared;
    if (in_turn_) usage.shared = std::max(usage.shared, most_own + padding + shared);
  }
  return usage;
}

void RowLoopStep::Run(const RunState& state) const {
  if (rows_ == 0) return;
  if (in_turn_) {
    RunState inner = state;
    inner.shared_scratch += own_bytes_;
    return RunBlocks(0, blocks_.groups(), state, inner, state.shared_scratch, 0);
  }
  state.Share(work_, blocks_.groups(), [&](int64_t begin, int64_t end, int worker) {
    std::byte* const memory = state.ScratchOf(worker);
    RunBlocks(begin, end, state,
              {.pool = nullptr,
               .interruption = state.interruption,
               .worker_scratch = memory + own_bytes_,
               .faults = state.faults + worker},
              memory, worker);
  });
}

void RowLoopStep::RunBlocks(int64_t begin, int64_t end, const RunState& outer, RunState inner,
                            std::byte* memory, int worker) const {
  inner.buffers = {reinterpret_cast<std::byte**>(memory), windows_.size()};
  Tile block;
  for (int64_t index = begin; index < end; ++index) {
    blocks_.Locate(index, block);
    for (size_t i = 0; i < windows_.size(); ++i) {
      const auto& [buffer, slot, strides] = windows_[i];
      int64_t offset = 0;
      for (int axis = 0; axis <= blocks_.split_axis(); ++axis)
        offset += block.start[axis] * strides[axis];
      inner.buffers[i] = slot >= 0 ? memory + slots_[slot] : outer.buffers[buffer] + offset;
    }
    inner.first_row = block.first_element;
    const Steps& steps = block.length == block_length_ ? whole_ : last_;
    for (int group = 0; const std::unique_ptr<Step>& step : steps) {
      if (outer.interruption.happened()) return;
      const StepTimer timer(outer.log, group++, worker);
      step->Run(inner);
    }
  }
}

}  // namespace stillgraph::internal
