// A forest as the CPU runs it.
//
// A row is first turned into integer keys, so that one kind of test serves every dtype and split.
// A feature's rank is 1 more than the number of its thresholds that are below it. It has two keys
// with that rank, in which a NaN is the lowest and the highest. Categorical splits each have a bit
// in further keys, which is set if the row goes right. For small trees, keys are cut into planes of
// bytes.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/kernels/tree_kernels.h"

namespace stillgraph::internal {

template <template <class> class List>
struct ForestTables {
  // The categorical splits of a feature.
  struct Sets {
    uint32_t rank_key;
    uint32_t first_word, words;  // The keys that have their bits.
    uint32_t first_rank;         // In `flips_from`, where rank 0 stands for NaN.
  };
  // The bits of a key that a rank clears.
  struct Flip {
    uint32_t key, bits;
  };
  // A row goes right if its key, shifted left, is above the limit. A child is as in the op.
  struct Split {
    uint32_t key_and_shift, limit;
    int32_t children[2];
  };
  // Trees are in the order of their groups, and leaves go from left to right.
  struct Tree {
    int32_t root, first_split, splits, first_leaf;
    int32_t number, group;  // As the op has them.
    bool has_sets;
  };
  struct Totals {
    int64_t keys;
    double steps;  // About how many splits a row passes.
    bool has_sets, has_planes;
  };

  static constexpr int64_t kCount = 14;
  template <class Visit>
  void ForEach(Visit visit) {
    [&](auto&... tables) {
      static_assert(sizeof...(tables) == kCount);
      (visit(tables), ...);
    }(totals, features, cuts, sets, flips_from, flips, trees, splits, planes, byte_splits,
      across_from, across, leaves, values);
  }

  List<Totals> totals;        // Just one.
  List<CutFeature> features;  // The first key of each is twice its position.
  List<uint8_t> cuts;
  List<Sets> sets;
  List<uint32_t> flips_from;
  List<Flip> flips;
  List<Tree> trees;
  List<Split> splits;
  List<KeyPlane> planes;
  List<ByteSplit> byte_splits;
  // The same for ByteSplits::kTrees at a time, if there are few planes.
  List<uint32_t> across_from;
  List<ByteSplits> across;
  List<int32_t> leaves;  // The op's number for each; for "tree_leaves".
  List<double> values;   // For "tree_sums".
};

template <class T>
using ConstSpan = absl::Span<const T>;
using PackedForest = ForestTables<ConstSpan>;

// Its tables belong to the compilation's weights.
absl::StatusOr<PackedForest> PackForest(CompositeCall& use);

}  // namespace stillgraph::internal
