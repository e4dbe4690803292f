// TreeEnsembleRegressor, TreeEnsembleClassifier and TreeEnsemble.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/import/forest_builder.h"
#include "stillgraph/ops/import/lists.h"
#include "stillgraph/ops/onnx/ml/scores.h"

namespace stillgraph::importer {
namespace {

// Both are in the order of TreeEnsemble's numbers.
enum Mode : uint8_t {
  kLessEqual,
  kLess,
  kGreaterEqual,
  kGreater,
  kEqual,
  kNotEqual,
  kMember,
  kLeaf
};
enum Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

// The three ops in one form. Splits and leaves are numbered together.
struct Trees {
  struct Node {
    Mode mode = kLeaf;
    bool nan_is_true = false;
    int64_t feature = 0, yes = -1, no = -1;
    // Its part of `numbers`: a threshold, the members of a set, or a leaf's weights.
    int64_t begin = 0, end = 0;
  };
  std::vector<Node> nodes;
  Ints roots;
  std::vector<double> numbers;
  Ints targets;  // For each number that is a weight.
};

Ints IntsOf(const NodeContext& n, std::string_view name, size_t count) {
  return RequireCount(n.IntList(name), count, name);
}

// Sets all that the three ops spell alike.
Trees SplitsOf(const NodeContext& n, std::vector<double> thresholds) {
  const size_t count = thresholds.size();
  const Ints features = IntsOf(n, "nodes_featureids", count);
  const Ints yes = IntsOf(n, "nodes_truenodeids", count),
             no = IntsOf(n, "nodes_falsenodeids", count);
  Ints tracks = n.IntList("nodes_missing_value_tracks_true");
  tracks =
      RequireCount(tracks.empty() ? Ints(count) : tracks, count, "nodes_missing_value_tracks_true");
  Trees trees{.numbers = std::move(thresholds), .targets = Ints(count)};
  trees.nodes.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    trees.nodes.push_back({kLeaf, tracks[i] != 0, features[i], yes[i], no[i], i, i + 1});
  return trees;
}

// Finds a node by the numbers of its tree and of itself.
class NodeIndex {
 public:
  NodeIndex(const Ints& trees, const Ints& ids) : trees_(trees), ids_(ids), order_(ids.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    if (!std::ranges::is_sorted(order_, {}, KeyOf())) std::ranges::sort(order_, {}, KeyOf());
    for (size_t i = 0; i < order_.size(); ++i) {
      starts_.try_emplace(trees[order_[i]], i);
      if (i > 0 && KeyOf()(order_[i]) == KeyOf()(order_[i - 1]))
        Malformed("tree ", trees[order_[i]], " has two nodes ", ids[order_[i]]);
    }
  }

  int64_t Find(int64_t tree, int64_t id) const {
    const std::pair key(tree, id);
    // Nodes are as a rule numbered from 0.
    const auto start = starts_.find(tree);
    const size_t guess = start == starts_.end() ? 0 : start->second + id;
    if (guess < order_.size() && KeyOf()(order_[guess]) == key) return order_[guess];
    const auto found = std::ranges::lower_bound(order_, key, {}, KeyOf());
    if (found == order_.end() || KeyOf()(*found) != key)
      Malformed("tree ", tree, " has no node ", id);
    return *found;
  }

 private:
  struct Key {
    std::pair<int64_t, int64_t> operator()(int64_t i) const { return {in->trees_[i], in->ids_[i]}; }
    const NodeIndex* in;
  };
  Key KeyOf() const { return {this}; }

  const Ints &trees_, &ids_;
  Ints order_;
  absl::flat_hash_map<int64_t, size_t> starts_;
};

// The older two ops, whose attributes for weights begin with `prefix`.
Trees ReadListedNodes(const NodeContext& n, const std::string& prefix) {
  static constexpr std::string_view kModes[] = {"BRANCH_LEQ",    "BRANCH_LT", "BRANCH_GTE",
                                                "BRANCH_GT",     "BRANCH_EQ", "BRANCH_NEQ",
                                                "BRANCH_MEMBER", "LEAF"};
  Trees trees = SplitsOf(n, RealsOf(n, "nodes_values"));
  const size_t count = trees.nodes.size();
  const Ints tree_ids = IntsOf(n, "nodes_treeids", count), ids = IntsOf(n, "nodes_nodeids", count);
  const auto modes = RequireCount(n.TextList("nodes_modes"), count, "nodes_modes");
  const NodeIndex index(tree_ids, ids);
  absl::flat_hash_map<int64_t, bool> has_root;
  for (size_t i = 0; i < count; ++i) {
    Trees::Node& node = trees.nodes[i];
    const int64_t mode = std::ranges::find(kModes, modes[i]) - kModes;
    if (mode > kLeaf || mode == kMember) Malformed("unknown mode ", internal::Quoted(modes[i]));
    node.mode = static_cast<Mode>(mode);
    if (has_root.try_emplace(tree_ids[i], true).second) trees.roots.push_back(i);
    if (mode == kLeaf) {
      node.end = node.begin;
    } else {
      node.yes = index.Find(tree_ids[i], node.yes);
      node.no = index.Find(tree_ids[i], node.no);
    }
  }

  const std::vector<double> weights = RealsOf(n, prefix + "weights");
  const Ints targets = IntsOf(n, prefix + "ids", weights.size());
  const Ints of_tree = IntsOf(n, prefix + "treeids", weights.size());
  const Ints of_node = IntsOf(n, prefix + "nodeids", weights.size());
  std::vector<std::pair<int64_t, size_t>> by_leaf(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) by_leaf[i] = {index.Find(of_tree[i], of_node[i]), i};
  if (!std::ranges::is_sorted(by_leaf)) std::ranges::sort(by_leaf);
  for (const auto [leaf, i] : by_leaf) {
    Trees::Node& node = trees.nodes[leaf];
    if (node.mode != kLeaf) continue;  // Some converters give every node a weight.
    if (node.begin == node.end) node.begin = std::ssize(trees.numbers);
    trees.numbers.push_back(weights[i]);
    trees.targets.push_back(targets[i]);
    node.end = std::ssize(trees.numbers);
  }
  return trees;
}

Trees ReadSplitsAndLeaves(const NodeContext& n) {
  Trees trees = SplitsOf(n, NumbersOf(n, "nodes_splits"));
  const int64_t count = std::ssize(trees.nodes);
  const std::vector<double> modes = RequireCount(NumbersOf(n, "nodes_modes"), count, "nodes_modes");
  const Ints yes_is_leaf = IntsOf(n, "nodes_trueleafs", count);
  const Ints no_is_leaf = IntsOf(n, "nodes_falseleafs", count);
  const std::vector<double> weights = NumbersOf(n, "leaf_weights");
  const Ints targets = IntsOf(n, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    trees.nodes.push_back({.begin = std::ssize(trees.nodes), .end = std::ssize(trees.nodes) + 1});
    trees.numbers.push_back(weights[i]);
    trees.targets.push_back(targets[i]);
  }
  int64_t next_member = std::ssize(trees.numbers);
  if (n.Has("membership_values"))
    std::ranges::copy(NumbersOf(n, "membership_values"), std::back_inserter(trees.numbers));
  const auto number = [&](int64_t id, int64_t is_leaf) -> int64_t {
    if (id < 0 || id >= (is_leaf != 0 ? std::ssize(weights) : count)) return -1;
    return is_leaf != 0 ? count + id : id;
  };
  for (int64_t i = 0; i < count; ++i) {
    Trees::Node& node = trees.nodes[i];
    if (!(modes[i] >= 0 && modes[i] <= int{kMember})) Malformed("unknown mode ", modes[i]);
    node.mode = static_cast<Mode>(modes[i]);
    node.yes = number(node.yes, yes_is_leaf[i]);
    node.no = number(node.no, no_is_leaf[i]);
    if (node.mode != kMember) continue;
    if (next_member >= std::ssize(trees.numbers)) Malformed("membership_values has too few sets");
    node.begin = node.end = next_member;
    while (node.end < std::ssize(trees.numbers) && !std::isnan(trees.numbers[node.end])) ++node.end;
    next_member = node.end + 1;
  }
  for (const int64_t root : n.IntList("tree_roots")) trees.roots.push_back(number(root, 0));
  return trees;
}

// The one target that each tree has weights for. Nothing if some tree has several.
std::optional<Ints> TargetOfEachTree(const Trees& trees) {
  Ints targets;
  std::vector<bool> seen(trees.nodes.size());
  for (const int64_t root : trees.roots) {
    std::optional<int64_t> target;
    for (Ints pending = {root}; !pending.empty();) {
      const int64_t id = pending.back();
      pending.pop_back();
      if (id < 0 || seen[id]) continue;
      const Trees::Node& node = trees.nodes[id];
      seen[id] = node.mode != kLeaf;
      if (seen[id]) pending.insert(pending.end(), {node.yes, node.no});
      for (int64_t i = node.begin; i < node.end && node.mode == kLeaf; ++i) {
        if (target.value_or(trees.targets[i]) != trees.targets[i]) return std::nullopt;
        target = trees.targets[i];
      }
    }
    targets.push_back(target.value_or(0));
  }
  return targets;
}

ForestBuilder::Node SplitOf(const Trees& trees, const Trees::Node& node) {
  const auto numbers =
      absl::MakeConstSpan(trees.numbers).subspan(node.begin, node.end - node.begin);
  ForestBuilder::Node split{.feature = node.feature,
                            .left = node.yes,
                            .right = node.no,
                            .nan_goes_left = node.nan_is_true || node.mode == kNotEqual,
                            .is_set = node.mode >= kEqual};
  if (split.is_set) {
    split.members = numbers;
  } else {
    split.threshold =
        node.mode == kLess || node.mode == kGreaterEqual ? Below(numbers[0]) : numbers[0];
  }
  // No number is above NaN, any more than below it.
  const bool is_above = node.mode == kGreaterEqual || node.mode == kGreater;
  if (node.mode == kNotEqual || (is_above && !std::isnan(numbers[0]))) {
    std::swap(split.left, split.right);
    split.nan_goes_left = !split.nan_goes_left;
  }
  return split;
}

// As f64 [rows, targets].
Value ScoresOf(const NodeContext& n, const Trees& trees, int64_t targets, Aggregate aggregate) {
  const Value x = FeaturesOf(n);
  const double nothing = aggregate == kMin ? INFINITY : aggregate == kMax ? -INFINITY : 0;
  const std::optional<Ints> groups = nothing == 0 ? TargetOfEachTree(trees) : std::nullopt;
  constexpr int64_t kAnyFeatures = 1 << 28;
  const bool is_f32 = std::ranges::all_of(trees.nodes, [&](const Trees::Node& node) {
    const auto fits = [](double number) { return internal::Convert<float>(number) == number; };
    return node.mode != kLeaf ||
           std::all_of(trees.numbers.begin() + node.begin, trees.numbers.begin() + node.end, fits);
  });
  ForestBuilder forest(SizeOf(x, 1).size().value_or(kAnyFeatures), groups ? targets : 1,
                       groups ? 1 : targets, is_f32 ? kF32 : kF64);
  std::vector<double> values;
  const auto node_at = [&](int64_t id) -> ForestBuilder::Node {
    const Trees::Node& node = trees.nodes[id];
    if (node.mode != kLeaf) return SplitOf(trees, node);
    values.assign(groups ? 1 : targets, nothing);
    for (int64_t i = node.begin; i < node.end; ++i) {
      if (trees.targets[i] < 0 || trees.targets[i] >= targets)
        Malformed("a leaf has a weight for result ", trees.targets[i], ", but there are ", targets);
      double& value = values[groups ? 0 : trees.targets[i]];
      value = aggregate == kMin   ? std::min(value, trees.numbers[i])
              : aggregate == kMax ? std::max(value, trees.numbers[i])
                                  : value + trees.numbers[i];
    }
    return {.values = values};
  };
  std::vector<bool> reached(trees.nodes.size());
  for (size_t i = 0; i < trees.roots.size(); ++i) {
    FailWithin(absl::StrCat("tree ", i), [&] {
      forest.AddTree(trees.roots[i], groups ? (*groups)[i] : 0, reached, node_at);
    });
  }
  const TreeEnsembleResult result = forest.Apply(x);
  if (aggregate == kSum || trees.roots.empty()) return result.sums;
  if (aggregate == kAverage) return result.sums / std::ssize(trees.roots);
  const Value all = forest.ValuesOf(result.leaves);
  const Value extreme = aggregate == kMin ? Min(all, {{1}}) : Max(all, {{1}});
  return CastTo(Where(extreme == nothing, 0, extreme), kF64);
}

Value WithBase(const NodeContext& n, const Value& scores, const std::vector<double>& bases) {
  if (bases.empty()) return scores;
  return scores + TableOf(n, bases, kF64, {SizeOf(scores, 1).size().value_or(0)}, "base_values");
}

Results ConvertRegressor(const NodeContext& n) {
  const std::string_view name = n.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  const Aggregate aggregate = name == "SUM"   ? kSum
                              : name == "MIN" ? kMin
                              : name == "MAX" ? kMax
                                              : kAverage;
  Trees trees = ReadListedNodes(n, "target_");
  // With one target, ONNX Runtime takes only a leaf's first weight, and skl2onnx relies on that.
  const int64_t targets = n.Int("n_targets");
  for (Trees::Node& node : trees.nodes) {
    if (targets == 1) node.end = std::min(node.end, node.begin + 1);
  }
  const Value scores = ScoresOf(n, trees, targets, aggregate);
  return Transformed(n, WithBase(n, scores, RealsOf(n, "base_values")));
}

// Two classes that have one column of weights, which is for the second whatever its id.
Outcomes ConvertBinary(const NodeContext& n, Trees trees, const Outcome& classes) {
  std::ranges::fill(trees.targets, 0);
  std::vector<double> bases = RealsOf(n, "base_values");
  if (bases.size() == 2) bases.erase(bases.begin());
  const Value score = WithBase(n, ScoresOf(n, trees, 1, kSum), bases);
  // Weights that are never negative, and that get no transform, add up to a probability.
  const bool is_probability =
      n.Text("post_transform", "NONE") == "NONE" &&
      std::ranges::none_of(RealsOf(n, "class_weights"), [](double weight) { return weight < 0; });
  // Rounding first keeps a tie among the trees a tie, though the weights were rounded to f32.
  const Value is_second = CastTo(At(score, 1, 0), kF32) > (is_probability ? 0.5 : 0);
  return {ClassAt(classes, CastTo(is_second, kI64)),
          {Transformed(n, is_probability ? Concat({1 - score, score}, {1}) : BothSigns(score))}};
}

Outcomes ConvertClassifier(const NodeContext& n, const Outcomes&) {
  const Outcome classes = ClassesOf(n, "classlabels_int64s");
  const int64_t count = FixedSize(classes.value, 0, "the labels");
  Trees trees = ReadListedNodes(n, "class_");
  const Ints ids = n.IntList("class_ids");
  if (count == 2 && !ids.empty() && (ids[0] == 0 || ids[0] == 1) &&
      std::ranges::count(ids, ids[0]) == std::ssize(ids))
    return ConvertBinary(n, std::move(trees), classes);
  const Value scores =
      CastTo(WithBase(n, ScoresOf(n, trees, count, kSum), RealsOf(n, "base_values")), kF32);
  return {ClassAt(classes, ArgMax(scores, {1})), {Transformed(n, scores)}};
}

Results ConvertTreeEnsemble(const NodeContext& n) {
  static constexpr std::string_view kTransforms[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                                     "PROBIT"};
  const int64_t aggregate = n.Int("aggregate_function", kSum),
                transform = n.Int("post_transform", 0);
  if (aggregate < 0 || aggregate > kMax) Malformed("unknown aggregate_function ", aggregate);
  if (transform < 0 || transform >= std::ssize(kTransforms))
    Malformed("unknown post_transform ", transform);
  const Value scores =
      ScoresOf(n, ReadSplitsAndLeaves(n), n.Int("n_targets"), static_cast<Aggregate>(aggregate));
  return CastTo(Transformed(scores, kTransforms[transform]), n.Input(0).dtype());
}

constexpr Converter kConverters[] = {
    {"TreeEnsemble", 5, 1,
     "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
     "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "
     "nodes_modes nodes_splits nodes_trueleafs nodes_truenodeids post_transform tree_roots",
     ConvertTreeEnsemble},
    {"TreeEnsembleClassifier", 1, 1,
     "base_values base_values_as_tensor class_ids class_nodeids class_treeids class_weights "
     "class_weights_as_tensor classlabels_int64s classlabels_strings nodes_falsenodeids "
     "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true "
     "nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
     "nodes_values_as_tensor post_transform",
     nullptr, ConvertClassifier},
    {"TreeEnsembleRegressor", 1, 1,
     "aggregate_function base_values base_values_as_tensor n_targets nodes_falsenodeids "
     "nodes_featureids nodes_hitrates nodes_hitrates_as_tensor nodes_missing_value_tracks_true "
     "nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
     "nodes_values_as_tensor post_transform target_ids target_nodeids target_treeids "
     "target_weights target_weights_as_tensor",
     ConvertRegressor},
};

}  // namespace

Converters TreeConverters() { return kConverters; }

}  // namespace stillgraph::importer
