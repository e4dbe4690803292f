// The composites "tree_sums" and "tree_leaves". A block of rows becomes keys, and goes through a
// few trees at a time. There are three ways to do that, which all find the same leaves.
#include <algorithm>
#include <utility>

#include "stillgraph/engine/backends/cpu/trees/packed_forest.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {
namespace {

using Tree = PackedForest::Tree;

// The most pairs of a row and a tree that are under way at once. Their lists take 40 KiB.
constexpr int kLaneBits = 11;
constexpr int64_t kLanes = 1 << kLaneBits, kReachedBytes = kLanes * sizeof(int32_t);
// The keys of a block that walks, unless one row has more. They fit L2, and a Lane's `place`.
constexpr int64_t kMaxWalkingKeys = 1 << 16;

struct Lane {
  int32_t split;
  uint32_t place;  // The row's first key, above the kLaneBits that number the lane.
};

// Takes all the lanes down one level at a time, and drops those that reach a leaf. No step waits
// for another, and no branch depends on the data.
template <bool kShifts>
void Walk(const PackedForest::Split* splits, const uint32_t* keys, Lane* from, Lane* to,
          int64_t count, int32_t* reached) {
  for (; count > 0; std::swap(from, to)) {
    Lane* kept = to;
    for (const Lane* lane = from; lane != from + count; ++lane) {
      const auto [at, place] = *lane;
      const PackedForest::Split& split = splits[at];
      uint32_t key = keys[(place >> kLaneBits) + (split.key_and_shift >> 5)];
      if constexpr (kShifts) key <<= split.key_and_shift & 31;
      const int32_t next = split.children[key > split.limit];
      reached[place & (kLanes - 1)] = ~next;
      *kept = {next, place};
      kept += next >= 0;
    }
    count = kept - to;
  }
}

class ForestStep : public Step {
 public:
  ForestStep(const KernelCall& call, const PackedForest& forest, int64_t width)
      : x_(call.inputs[0]),
        result_(call.result),
        forest_(forest),
        totals_(forest.totals[0]),
        width_(width),
        kernels_(FindTreeKernels(x_.dtype)) {}

  ResourceUsage Bind(Sizer& size_of) override {
    x_.Bind(size_of);
    result_.Bind(size_of);
    const int64_t rows = x_.sizes[0];
    const auto per_row = static_cast<int64_t>(totals_.steps) +
                         std::ssize(forest_.trees) * std::max<int64_t>(width_, 1) +
                         8 * std::ssize(forest_.features);
    work_ = CappedProduct(rows, 8 * per_row + result_.sizes[1] * result_.width);
    walking_rows_ =
        std::clamp<int64_t>(kMaxWalkingKeys / std::max<int64_t>(totals_.keys, 1), 1, kPlaneRows);
    // Threads need a few blocks to share, and long blocks find more of a tree in the cache.
    constexpr int64_t kMinBlocks = 8;
    block_rows_ = WayFor(std::min(rows, kPlaneRows)) == kAcrossRows
                      ? kPlaneRows
                      : std::clamp<int64_t>(DivideUp(rows, kMinBlocks), 1, walking_rows_);
    Offsets scratch;
    scratch.Take(2 * kLanes * sizeof(Lane));
    reached_ = scratch.Take(kReachedBytes);
    planes_ = scratch.Take(std::max<int64_t>(std::ssize(forest_.planes), 1) * kPlaneRows);
    keys_ = scratch.Take(totals_.keys * (totals_.has_planes ? kPlaneRows : walking_rows_) *
                         sizeof(uint32_t));
    return {.scratch_per_worker = scratch.bytes(), .work = work_};
  }

  void Run(const RunState& state) const override {
    if (CountOf(result_.sizes) == 0) return;
    const int64_t rows = x_.sizes[0];
    state.Share(work_, DivideUp(rows, block_rows_), [&](int64_t begin, int64_t end, int worker) {
      for (int64_t block = begin; block < end; ++block)
        RunBlock(state, BlockIndex(block).Take(rows, block_rows_), state.ScratchOf(worker));
    });
  }

 private:
  // For small trees, a vector has a byte for each of many rows, or for each of many trees.
  enum Way : uint8_t { kWalk, kAcrossRows, kAcrossTrees };

  // By the cycles that each takes, about.
  Way WayFor(int64_t rows) const {
    if (!totals_.has_planes) return kWalk;
    const int64_t planes = std::ssize(forest_.planes);
    const int64_t walking = static_cast<int64_t>(4 * totals_.steps) * rows;
    const int64_t across_rows =
        DivideUp(rows, kernels_.rows_at_once) * 7 * std::ssize(forest_.splits) + 64 * planes;
    const int64_t vectors = std::ssize(forest_.across) * ByteSplits::kTrees / kernels_.lanes;
    const int64_t across_trees =
        forest_.across_from.empty() ? INT64_MAX : rows * (vectors * (5 + planes / 12) + 2 * planes);
    if (walking <= std::min(across_rows, across_trees)) return kWalk;
    return across_rows < across_trees ? kAcrossRows : kAcrossTrees;
  }

  void RunBlock(const RunState& state, Range rows, std::byte* scratch) const {
    if (width_ >= 0) {
      std::fill_n(result_.At<double>(state, rows.first * result_.sizes[1]),
                  rows.count * result_.sizes[1], 0);
    }
    const Way way = WayFor(rows.count);
    if (way == kAcrossRows) return RunAcrossRows(state, rows, scratch);
    const int64_t each = way == kWalk ? walking_rows_ : 1;
    for (int64_t done = 0; done < rows.count; done += each) {
      const Range part{rows.first + done, std::min(each, rows.count - done)};
      way == kWalk ? RunWalk(state, part, scratch) : RunAcrossTrees(state, part, scratch);
    }
  }

  // Calls `run(first, trees)` for `count` trees at a time.
  void ForEachFew(const RunState& state, size_t count, const auto& run) const {
    for (size_t first = 0; first < forest_.trees.size(); first += count) {
      if (first > 0 && state.interruption.Poll()) return;
      run(first, forest_.trees.subspan(first, count));
    }
  }

  void RunWalk(const RunState& state, Range rows, std::byte* scratch) const {
    const uint32_t* const keys = FindKeys(state, rows, scratch, totals_.keys, 1);
    auto* const reached = reinterpret_cast<int32_t*>(scratch + reached_);
    ForEachFew(state, kLanes / rows.count, [&](size_t, absl::Span<const Tree> trees) {
      WalkTrees(trees, rows.count, keys, reinterpret_cast<Lane*>(scratch), reached);
      Collect(state, rows, trees, reached, rows.count);
    });
  }

  void RunAcrossRows(const RunState& state, Range rows, std::byte* scratch) const {
    const uint32_t* const keys = FindKeys(state, rows, scratch, 1, kPlaneRows);
    auto* const planes = reinterpret_cast<uint8_t*>(scratch + planes_);
    auto* const reached = reinterpret_cast<uint8_t*>(scratch + reached_);
    for (size_t i = 0; const KeyPlane& plane : forest_.planes)
      kernels_.fill_plane(keys + plane.key * kPlaneRows, plane, planes + i++ * kPlaneRows);
    ForEachFew(state, kReachedBytes / kPlaneRows, [&](size_t, absl::Span<const Tree> trees) {
      for (size_t i = 0; const Tree& tree : trees) {
        kernels_.select_for_rows(forest_.byte_splits.subspan(tree.first_split, tree.splits),
                                 tree.has_sets, planes, rows.count, reached + i++ * kPlaneRows);
      }
      Collect(state, rows, trees, reached, kPlaneRows);
    });
  }

  void RunAcrossTrees(const RunState& state, Range row, std::byte* scratch) const {
    const uint32_t* const keys = FindKeys(state, row, scratch, 0, 1);
    auto* const bytes = reinterpret_cast<uint8_t*>(scratch + planes_);
    auto* const reached = reinterpret_cast<uint8_t*>(scratch + reached_);
    for (size_t i = 0; const auto [key, shift, mask, base] : forest_.planes)
      bytes[i++] = std::min<uint32_t>(std::max(keys[key] >> shift & mask, base) - base, 255) ^ 128;
    ForEachFew(state, kReachedBytes, [&](size_t first, absl::Span<const Tree> trees) {
      for (size_t i = 0; i < trees.size(); i += ByteSplits::kTrees) {
        const uint32_t* const range = &forest_.across_from[(first + i) / ByteSplits::kTrees];
        kernels_.select_for_trees(forest_.across.subspan(range[0], range[1] - range[0]), bytes,
                                  std::ssize(forest_.planes), reached + i);
      }
      Collect(state, row, trees, reached, 1);
    });
  }

  const uint32_t* FindKeys(const RunState& state, Range rows, std::byte* scratch,
                           int64_t row_stride, int64_t key_stride) const {
    auto* const keys = reinterpret_cast<uint32_t*>(scratch + keys_);
    kernels_.find_keys(forest_.features, forest_.cuts.data(),
                       {x_.At(state, rows.first * x_.strides[0]), rows.count, x_.strides[0],
                        x_.strides[1], keys, row_stride, key_stride});
    for (const PackedForest::Sets& sets : forest_.sets) {
      for (int64_t row = 0; row < rows.count; ++row) {
        uint32_t* const own = keys + row * row_stride;
        for (uint32_t word = 0; word < sets.words; ++word)
          own[(sets.first_word + word) * key_stride] = UINT32_MAX;
        const uint32_t* const range =
            &forest_.flips_from[sets.first_rank + own[sets.rank_key * key_stride]];
        for (uint32_t i = range[0]; i < range[1]; ++i)
          own[forest_.flips[i].key * key_stride] = ~forest_.flips[i].bits;
      }
    }
    return keys;
  }

  void WalkTrees(absl::Span<const Tree> trees, int64_t rows, const uint32_t* keys, Lane* lanes,
                 int32_t* reached) const {
    const uint32_t row_step = static_cast<uint32_t>(totals_.keys) << kLaneBits;
    Lane* next = lanes;
    for (uint32_t lane = 0; const Tree& tree : trees) {
      for (uint32_t row = 0; row < rows; ++row, ++lane) {
        reached[lane] = ~tree.root;
        *next = {tree.root, row * row_step + lane};
        next += tree.root >= 0;
      }
    }
    (totals_.has_sets ? Walk<true> : Walk<false>)(forest_.splits.data(), keys, lanes,
                                                  lanes + kLanes, next - lanes, reached);
  }

  // `reached` has a line of leaves for each tree. Bytes count from the tree's first.
  template <class Leaf>
  void Collect(const RunState& state, Range rows, absl::Span<const Tree> trees, const Leaf* reached,
               int64_t pitch) const {
    const int64_t columns = result_.sizes[1];
    const auto leaf = [&](size_t tree, int64_t row) {
      return int64_t{reached[tree * pitch + row]} +
             (sizeof(Leaf) == 1 ? trees[tree].first_leaf : 0);
    };
    if (width_ < 0) {
      auto* const leaves = result_.At<int32_t>(state, rows.first * columns);
      for (int64_t row = 0; row < rows.count; ++row) {
        for (size_t i = 0; i < trees.size(); ++i)
          leaves[row * columns + trees[i].number] = forest_.leaves[leaf(i, row)];
      }
      return;
    }
    for (size_t begin = 0, end = 0; begin < trees.size(); begin = end) {
      const int32_t group = trees[begin].group;
      end = std::ranges::upper_bound(trees, group, {}, &Tree::group) - trees.begin();
      auto* const sums = result_.At<double>(state, rows.first * columns + group * width_);
      int64_t row = 0;
      const auto take = [&]<int kCount>(auto width) {
        for (; row + kCount <= rows.count; row += kCount) {
          for (int64_t column = 0; column < width; ++column) {
            const double* const values = forest_.values.data() + column;
            double totals[kCount];
            for (int i = 0; i < kCount; ++i) totals[i] = sums[(row + i) * columns + column];
            for (size_t tree = begin; tree < end; ++tree) {
#pragma GCC unroll 8
              for (int i = 0; i < kCount; ++i) totals[i] += values[leaf(tree, row + i) * width];
            }
            for (int i = 0; i < kCount; ++i) sums[(row + i) * columns + column] = totals[i];
          }
        }
      };
      if (width_ == 1) take.template operator()<8>(std::integral_constant<int64_t, 1>());
      take.template operator()<8>(width_);
      take.template operator()<1>(width_);
    }
  }

  BoundOperand x_, result_;
  const PackedForest forest_;
  const PackedForest::Totals totals_;
  const int64_t width_;  // Of a leaf's values, or -1 for "tree_leaves".
  const TreeKernels kernels_;
  int64_t walking_rows_ = 1, block_rows_ = 1, work_ = 0;
  int64_t reached_ = 0, planes_ = 0, keys_ = 0;  // Offsets in the scratch.
};

}  // namespace

absl::StatusOr<StepMaker> CompileForest(CompositeCall& use) {
  SG_ASSIGN_OR_RETURN(const PackedForest forest, PackForest(use));
  const int64_t width =
      use.composite.name == "tree_sums" ? use.inputs.back().constant->sizes()[1] : -1;
  return [&call = use.call, forest, width] {
    return std::make_unique<ForestStep>(call, forest, width);
  };
}

}  // namespace stillgraph::internal
