#include "stillgraph/engine/backends/cpu/serial/table_search.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal {
namespace {

// Sampling reads the whole table in order; a bisection costs about as much as reading this much.
constexpr int64_t kTableBytesPerValue = 256;
// Rows with fewer values are handed to threads whole.
constexpr int64_t kMinSharedValues = 1 << 14;
// And those with fewer than this are searched many at a time.
constexpr int64_t kMinValuesAlone = 16;
// For sizing tasks: a lookup takes about as long as moving so many bytes.
constexpr int64_t kLookupBytes = 64;

}  // namespace

TableSearch::TableSearch(const KernelCall& call, const prim::Search& search)
    : table_(call.inputs[0]),
      values_(call.inputs[1]),
      result_(call.result),
      width_(table_.width),
      kernels_(FindSearchKernels(table_.dtype, search.right)),
      move_(FindMoveKernels(width_)) {}

ResourceUsage TableSearch::Bind(Sizer& size_of) {
  for (BoundOperand* operand : {&table_, &values_, &result_}) operand->Bind(size_of);
  rows_ = values_.sizes[0];
  values_per_row_ = values_.sizes[1];
  shares_rows_ = rows_ > 1 && values_per_row_ < kMinSharedValues;

  int64_t size = table_.sizes[1];
  layout_ = {.levels = 1, .sizes = {size}};
  const int64_t node_keys = SearchTree::kNodeBytes / width_;
  const auto most_sampled = [&](int64_t values) {
    return std::min(table_.sizes[1] * width_, CappedProduct(values, kTableBytesPerValue));
  };
  while (most_sampled(values_per_row_) == table_.sizes[1] * width_ && size > node_keys) {
    size = layout_.sizes[layout_.levels++] = (size - 1) / node_keys;
  }
  const auto tree_bytes = [&](int64_t values) {
    return most_sampled(values) / (node_keys - 1) + SearchTree::kMaxLevels * kCacheLine;
  };
  return {
      .scratch_per_worker = rows_ > 1 ? tree_bytes(std::min(values_per_row_, kMinSharedValues)) : 0,
      .shared = tree_bytes(values_per_row_)};
}

void TableSearch::Run(const RunState& state) const {
  if (values_per_row_ == 0) return;
  shares_rows_ ? RunSharingRows(state) : RunSharingValues(state);
}

void TableSearch::RunSharingRows(const RunState& state) const {
  const int64_t length = layout_.sizes[0];
  state.Share(CappedProduct(rows_ * values_per_row_, kLookupBytes), rows_,
              [&](int64_t begin, int64_t end, int worker) {
                if (values_per_row_ < kMinValuesAlone && length > 0) {
                  const int64_t first = begin * values_per_row_;
                  return kernels_.many_tables(table_.At(state, begin * length), length, end - begin,
                                              values_.At(state, first), values_per_row_,
                                              result_.At(state, first), result_.dtype);
                }
                for (int64_t row = begin; row < end; ++row) {
                  const SearchTree tree = TreeOf(state, row, state.ScratchOf(worker));
                  for (int level = 1; level < tree.levels; ++level)
                    Sample(tree, level, 0, tree.sizes[level]);
                  Search(state, tree, row * values_per_row_, (row + 1) * values_per_row_);
                }
              });
}

void TableSearch::RunSharingValues(const RunState& state) const {
  for (int64_t row = 0; row < rows_ && !state.interruption.Poll(); ++row) {
    const SearchTree tree = TreeOf(state, row, state.shared_scratch);
    for (int level = 1; level < tree.levels; ++level) {
      state.Share(tree.sizes[level] * kLookupBytes, tree.sizes[level],
                  [&](int64_t begin, int64_t end, int) { Sample(tree, level, begin, end); });
    }
    const int64_t first = row * values_per_row_;
    state.Share(
        CappedProduct(values_per_row_, kLookupBytes), values_per_row_,
        [&](int64_t begin, int64_t end, int) { Search(state, tree, first + begin, first + end); });
  }
}

SearchTree TableSearch::TreeOf(const RunState& state, int64_t row, const std::byte* samples) const {
  SearchTree tree = layout_;
  tree.keys[0] = table_.At(state, row * tree.sizes[0]);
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
  kernels_.one_table(tree, values_.At(state, begin), end - begin, result_.At(state, begin),
                     result_.dtype);
}

}  // namespace stillgraph::internal
