#include "stillgraph/engine/backends/cpu/table_search.h"

#include <algorithm>

#include "stillgraph/engine/core/memory.h"

namespace stillgraph::internal {
namespace {

// Sampling reads the whole table in order; a bisection costs about as much as reading this much.
constexpr int64_t kTableBytesPerValue = 256;
// Rows with fewer values are handed to threads whole.
constexpr int64_t kLeastSharedValues = 1 << 14;
// For sizing tasks: a lookup takes about as long as moving so many bytes.
constexpr int64_t kLookupBytes = 64;

}  // namespace

TableSearch::TableSearch(const SearchStep& step)
    : step_(step),
      width_(ByteSize(step.table.dtype)),
      kernel_(FindSearchKernel(step.table.dtype, step.right)),
      move_(FindMoveKernels(width_)) {}

ScratchBytes TableSearch::Bind(Sizer& size_of) {
  rows_ = size_of(step_.rows);
  values_per_row_ = size_of(step_.values_per_row);
  table_offset_ = size_of(step_.table.offset);
  values_offset_ = size_of(step_.values.offset);
  result_offset_ = size_of(step_.result.offset);
  shares_rows_ = rows_ > 1 && values_per_row_ < kLeastSharedValues;

  int64_t size = size_of(step_.table_length);
  layout_ = {.levels = 1, .sizes = {size}};
  int64_t bytes = 0;
  if (size * width_ / kTableBytesPerValue <= values_per_row_) {
    for (const int64_t node_keys = SearchTree::kNodeBytes / width_; size > node_keys;) {
      size = layout_.sizes[layout_.levels++] = (size - 1) / node_keys;
      bytes += RoundUp(size * width_, kCacheLine);
    }
  }
  return shares_rows_ ? ScratchBytes{.per_worker = bytes} : ScratchBytes{.shared = bytes};
}

void TableSearch::Run(RunState& state) const {
  if (values_per_row_ == 0) return;
  shares_rows_ ? RunSharingRows(state) : RunSharingValues(state);
}

void TableSearch::RunSharingRows(RunState& state) const {
  const int64_t lookups = std::min(rows_ * values_per_row_, int64_t{1} << 32);
  const int tasks = state.pool.TasksFor(lookups * kLookupBytes, rows_);
  state.pool.Run(tasks, [&](int task, int worker) {
    for (int64_t row = Cut(rows_, task, tasks), end = Cut(rows_, task + 1, tasks); row < end;
         ++row) {
      const SearchTree tree = TreeOf(state, row, state.ScratchOf(worker));
      for (int level = 1; level < tree.levels; ++level) Sample(tree, level, 0, tree.sizes[level]);
      Search(state, tree, row * values_per_row_, (row + 1) * values_per_row_);
    }
  });
}

void TableSearch::RunSharingValues(RunState& state) const {
  const auto share = [&](int64_t count, const auto& work) {
    const int tasks = state.pool.TasksFor(std::min(count, int64_t{1} << 32) * kLookupBytes, count);
    state.pool.Run(
        tasks, [&](int task, int) { work(Cut(count, task, tasks), Cut(count, task + 1, tasks)); });
  };
  for (int64_t row = 0; row < rows_; ++row) {
    const SearchTree tree = TreeOf(state, row, state.shared_scratch);
    for (int level = 1; level < tree.levels; ++level) {
      share(tree.sizes[level],
            [&](int64_t begin, int64_t end) { Sample(tree, level, begin, end); });
    }
    const int64_t first = row * values_per_row_;
    share(values_per_row_,
          [&](int64_t begin, int64_t end) { Search(state, tree, first + begin, first + end); });
  }
}

SearchTree TableSearch::TreeOf(const RunState& state, int64_t row, const std::byte* samples) const {
  SearchTree tree = layout_;
  tree.keys[0] = state.buffers[step_.table.buffer] + (table_offset_ + row * tree.sizes[0]) * width_;
  for (int level = 1; level < tree.levels; ++level) {
    tree.keys[level] = samples;
    samples += RoundUp(tree.sizes[level] * width_, kCacheLine);
  }
  return tree;
}

void TableSearch::Sample(const SearchTree& tree, int level, int64_t begin, int64_t end) const {
  const auto* below = static_cast<const std::byte*>(tree.keys[level - 1]);
  auto* keys = static_cast<std::byte*>(const_cast<void*>(tree.keys[level]));
  move_.copy_line(below + (begin + 1) * SearchTree::kNodeBytes - width_,
                  SearchTree::kNodeBytes / width_, keys + begin * width_, 1, end - begin);
}

void TableSearch::Search(const RunState& state, const SearchTree& tree, int64_t begin,
                         int64_t end) const {
  const DType index_dtype = step_.result.dtype;
  kernel_(tree, state.buffers[step_.values.buffer] + (values_offset_ + begin) * width_, end - begin,
          state.buffers[step_.result.buffer] + (result_offset_ + begin) * ByteSize(index_dtype),
          index_dtype);
}

}  // namespace stillgraph::internal
