// XGBoost's models, of releases 1 to 3.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "stillgraph/ops/arithmetic.h"
#include "stillgraph/ops/cast.h"
#include "stillgraph/ops/comparison.h"
#include "stillgraph/ops/import/lists.h"
#include "stillgraph/ops/layers.h"
#include "stillgraph/ops/math.h"
#include "stillgraph/ops/reduction.h"
#include "stillgraph/ops/sorting.h"
#include "stillgraph/ops/tree_models/document.h"
#include "stillgraph/ops/tree_models/numbers.h"
#include "stillgraph/ops/tree_models/readers.h"

namespace stillgraph::importer {
namespace {

using internal::Quoted;
using Integers = std::vector<int64_t>;

struct Objective {
  std::string_view names;
  float (*margin_of)(float base_score);
  Value (*predict)(const Value& margins);
};

const Objective& ObjectiveNamed(std::string_view name) {
  constexpr auto kAsItIs = [](float score) { return score; };
  static constexpr Objective kObjectives[] = {
      {"binary:logitraw rank:map rank:ndcg rank:pairwise reg:absoluteerror reg:linear "
       "reg:pseudohubererror reg:quantileerror reg:squarederror reg:squaredlogerror",
       kAsItIs, [](const Value& x) { return x; }},
      {"binary:logistic reg:logistic", [](float p) { return -std::log(1 / p - 1); },
       [](const Value& x) { return Sigmoid(x); }},
      {"count:poisson reg:gamma reg:tweedie survival:aft survival:cox",
       [](float mean) { return std::log(mean); }, [](const Value& x) { return Exp(x); }},
      {"binary:hinge", kAsItIs, [](const Value& x) { return Cast(x > 0, DType::kF32); }},
      {"multi:softprob", kAsItIs, [](const Value& x) { return Softmax(x); }},
      {"multi:softmax", kAsItIs,
       [](const Value& x) { return Cast(ArgMax(x, {-1, /*keepdims=*/true}), DType::kF32); }},
  };
  for (const Objective& objective : kObjectives) {
    if (IsAmong(name, objective.names)) return objective;
  }
  Refuse("the objective ", Quoted(name));
}

int64_t IntegerOr(const Document& parent, std::string_view key, int64_t otherwise) {
  return parent.Find(key) ? parent[key].Integer() : otherwise;
}

// The text for each code, where the model was trained on a data frame by release 3.1 or later.
Categories CategoriesIn(const Document& column, const Integers& version) {
  if (!column.Find("offsets")) return column["values"].Texts();
  const Integers offsets = column["offsets"].Numbers<int64_t>();
  const Integers bytes = column["values"].Numbers<int64_t>();
  if (!std::ranges::is_sorted(offsets) ||
      (!offsets.empty() && (offsets[0] != 0 || offsets.back() != std::ssize(bytes))))
    Malformed("the offsets of a feature's categories do not fit their text");
  const auto is_ascii = [](int64_t byte) { return byte >= 0 && byte < 128; };
  if (version < Integers{3, 4} && !std::ranges::all_of(bytes, is_ascii))
    Refuse("a category that is not ASCII, which XGBoost garbled before release 3.4,");
  std::vector<std::string> names;
  for (size_t i = 1; i < offsets.size(); ++i)
    names.emplace_back(bytes.begin() + offsets[i - 1], bytes.begin() + offsets[i]);
  return names;
}

Labels LabelsOf(const Document& learner, const Document& model, const Integers& version) {
  // XGBoost too refuses a category that it was not trained on.
  Labels labels{.closed = true};
  if (learner.Find("feature_names")) labels.columns = learner["feature_names"].Texts();
  if (!model.Find("cats")) return labels;
  for (const Document& column : model["cats"]["enc"].Items())
    labels.categories.push_back(CategoriesIn(column, version));
  if (std::ranges::count(labels.categories, Categories()) == std::ssize(labels.categories))
    labels.categories.clear();
  return labels;
}

// After early stopping, the scikit-learn classes predict with the best iteration, and a Booster
// with all.
int64_t TreesToUse(const Document& learner, const Document& model, int64_t groups) {
  const int64_t all = std::ssize(model["trees"].Items());
  const Document* const attributes = learner.Find("attributes");
  if (!attributes || !attributes->Find("scikit_learn") || !attributes->Find("best_iteration"))
    return all;
  const int64_t best = std::clamp<int64_t>((*attributes)["best_iteration"].Integer(), 0, all);
  if (model.Find("iteration_indptr")) {
    const Integers ends = model["iteration_indptr"].Numbers<int64_t>();
    return best + 1 < std::ssize(ends) ? std::clamp<int64_t>(ends[best + 1], 0, all) : all;
  }
  // Before release 1.6, only an attribute said how many trees grew side by side.
  const int64_t each = IntegerOr(model["gbtree_model_param"], "num_parallel_tree", 0);
  const int64_t rounds = each > 0 ? (best + 1) * std::min(each, all)
                                  : IntegerOr(*attributes, "best_ntree_limit", best + 1);
  return std::min(std::clamp<int64_t>(rounds, 0, all) * groups, all);
}

class TreeReader {
 public:
  TreeReader(const Document& tree, int64_t width, float weight)
      : width_(width),
        weight_(weight),
        left_(tree["left_children"].Numbers<int64_t>()),
        right_(ForEachNode<int64_t>(tree["right_children"])),
        features_(ForEachNode<int64_t>(tree["split_indices"])),
        default_left_(ForEachNode<int64_t>(tree["default_left"])),
        conditions_(ForEachNode<float>(tree["split_conditions"])),
        set_of_(left_.size(), -1) {
    if (std::max<int64_t>(IntegerOr(tree["tree_param"], "size_leaf_vector", 1), 1) != width)
      Refuse("a model whose leaves differ in size");
    // Before release 3.2, a leaf's vector was among those of all the nodes.
    has_leaf_list_ = tree.Find("leaf_weights") != nullptr;
    if (width > 1)
      vectors_ = tree[has_leaf_list_ ? "leaf_weights" : "base_weights"].Numbers<float>();
    if (tree.Find("split_type")) ReadSets(tree);
  }

  void AddTo(ForestBuilder& forest, int64_t group) {
    std::vector<bool> reached(left_.size());
    forest.AddTree(0, group, reached,
                   [&](int64_t id) { return left_[id] == -1 ? Leaf(id) : Split(id); });
  }

 private:
  template <class T>
  std::vector<T> ForEachNode(const Document& list) const {
    return RequireCount(list.Numbers<T>(), std::ssize(left_), Quoted(list.name));
  }

  void ReadSets(const Document& tree) {
    const Integers types = ForEachNode<int64_t>(tree["split_type"]);
    if (std::ranges::count(types, 0) == std::ssize(types)) return;
    const Integers nodes = tree["categories_nodes"].Numbers<int64_t>();
    const auto for_each_set = [&](std::string_view key) {
      return RequireCount(tree[key].Numbers<int64_t>(), std::ssize(nodes), Quoted(key));
    };
    const Integers begins = for_each_set("categories_segments");
    const Integers sizes = for_each_set("categories_sizes");
    const Integers all = tree["categories"].Numbers<int64_t>();
    categories_.assign(all.begin(), all.end());
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (nodes[i] < 0 || nodes[i] >= std::ssize(left_) || begins[i] < 0 || sizes[i] < 0 ||
          sizes[i] > std::ssize(all) - begins[i])
        Malformed("a categorical split is out of range");
      set_of_[nodes[i]] = std::ssize(sets_);
      sets_.push_back(absl::MakeConstSpan(categories_).subspan(begins[i], sizes[i]));
    }
    for (size_t id = 0; id < types.size(); ++id) {
      if (left_[id] == -1) continue;
      if (types[id] != 0 && types[id] != 1) Refuse("the split type ", types[id]);
      if ((types[id] == 1) != (set_of_[id] >= 0))
        Malformed("the type of node ", id, " does not fit its categories");
    }
  }

  ForestBuilder::Node Leaf(int64_t id) {
    values_.assign(1, conditions_[id]);
    if (width_ > 1) {
      const int64_t row = has_leaf_list_ ? right_[id] : id;
      if (row < 0 || row >= std::ssize(vectors_) / width_) Malformed("leaf ", id, " has no values");
      values_.assign(vectors_.begin() + row * width_, vectors_.begin() + (row + 1) * width_);
    }
    for (double& value : values_) value *= weight_;
    return {.values = values_, .number = id};
  }

  ForestBuilder::Node Split(int64_t id) const {
    ForestBuilder::Node node{.feature = features_[id],
                             .left = left_[id],
                             .right = right_[id],
                             .nan_goes_left = default_left_[id] != 0,
                             .threshold = Below(conditions_[id])};
    if (set_of_[id] < 0) return node;
    // XGBoost sends the members right. It drops a fraction, and a negative number is no member.
    std::swap(node.left, node.right);
    node.nan_goes_left = !node.nan_goes_left;
    node.is_set = true;
    node.members = sets_[set_of_[id]];
    node.reading = [](const Value& x) { return Floor(x); };
    return node;
  }

  const int64_t width_;
  const float weight_;
  const Integers left_, right_, features_, default_left_;
  const std::vector<float> conditions_;
  Integers set_of_;
  bool has_leaf_list_ = false;
  std::vector<float> vectors_;
  std::vector<double> categories_, values_;
  std::vector<absl::Span<const double>> sets_;
};

// The release that wrote the file.
Integers VersionOf(const Document& file) {
  if (file.Find("tree_info"))
    Malformed("this is from LightGBM's dump_model; write the model with save_model");
  if (!file.Find("learner"))
    Malformed("this is JSON, but neither a graph nor a model from XGBoost's save_model");
  Integers version = file["version"].Numbers<int64_t>();
  if (version.empty() || version[0] < 1 || version[0] > 3)
    Refuse("XGBoost's release ", absl::StrJoin(version, "."));
  return version;
}

}  // namespace

void ReadXgboost(std::string_view bytes, Builder& builder) {
  const Document file = ParseDocument(bytes);
  const Integers version = VersionOf(file);
  const Document &learner = file["learner"], &booster = learner["gradient_booster"];
  const Document& sizes = learner["learner_model_param"];
  const std::string& kind = booster["name"].Text();
  if (kind != "gbtree" && kind != "dart") Refuse("the booster ", Quoted(kind));
  const std::string& name = learner["objective"]["name"].Text();
  const Objective& objective = ObjectiveNamed(name);
  const Document& model = (kind == "dart" ? booster["gbtree"] : booster)["model"];
  const std::vector<Document>& trees = model["trees"].Items();

  const int64_t features = sizes["num_feature"].Integer();
  const int64_t results =
      std::max({int64_t{1}, sizes["num_class"].Integer(), IntegerOr(sizes, "num_target", 1)});
  const bool has_vectors =
      !trees.empty() && IntegerOr(trees[0]["tree_param"], "size_leaf_vector", 1) > 1;
  const int64_t width = has_vectors ? results : 1;
  ForestBuilder forest(features, results / width, width, DType::kF32);
  const Integers groups =
      RequireCount(model["tree_info"].Numbers<int64_t>(), std::ssize(trees), "\"tree_info\"");
  std::vector<float> weights(trees.size(), 1);
  // Release 3.4 moved these into the model.
  for (const Document* const parent : {&booster, &model}) {
    if (const Document* const dropped = parent->Find("weight_drop"))
      weights = RequireCount(dropped->Numbers<float>(), std::ssize(trees), "\"weight_drop\"");
  }
  for (int64_t i = 0, used = TreesToUse(learner, model, results / width); i < used; ++i) {
    FailWithin(absl::StrCat("tree ", i),
               [&] { TreeReader(trees[i], width, weights[i]).AddTo(forest, groups[i]); });
  }

  // Before release 1.3.1, the base score of this objective was a probability.
  const bool was_logistic = name == "binary:logitraw" && version < Integers{1, 3, 1};
  const auto margin_of = (was_logistic ? ObjectiveNamed("binary:logistic") : objective).margin_of;
  std::vector<double> bases;
  for (const float score : sizes["base_score"].Numbers<float>()) bases.push_back(margin_of(score));
  if (bases.size() != 1) bases = RequireCount(bases, results, "\"base_score\"");
  const Value sums =
      AddForest(builder, forest, DType::kF32, features, LabelsOf(learner, model, version));
  const Value margins = Cast(sums + ListTensor(bases), DType::kF32);
  const bool sorts = name == "reg:quantileerror" && results > 1 && version >= Integers{3, 4, 1};
  AddResults(builder, margins, sorts ? Sort(margins) : objective.predict(margins));
}

}  // namespace stillgraph::importer
