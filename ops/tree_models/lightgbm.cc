// LightGBM's models: sections of "key=value" lines.
#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "stillgraph/ops/arithmetic.h"
#include "stillgraph/ops/comparison.h"
#include "stillgraph/ops/import/lists.h"
#include "stillgraph/ops/layers.h"
#include "stillgraph/ops/math.h"
#include "stillgraph/ops/tree_models/document.h"
#include "stillgraph/ops/tree_models/numbers.h"
#include "stillgraph/ops/tree_models/readers.h"

namespace stillgraph::importer {
namespace {

using internal::Quoted;
using Integers = std::vector<int64_t>;
using Words = std::vector<std::string>;

// LightGBM reads a number of no greater size as 0.
constexpr double kZero = 1e-35F;

std::string_view TakeLine(std::string_view& text) {
  // A search for either end of a line is many times slower than two searches.
  constexpr size_t kPiece = 4096;
  size_t length = 0;
  for (size_t found = kPiece; found == kPiece; length += found) {
    const std::string_view piece = text.substr(length, kPiece);
    found = std::min({piece.find('\n'), piece.find('\r'), piece.size()});
  }
  const std::string_view line = text.substr(0, length);
  text = absl::StripLeadingAsciiWhitespace(text.substr(length));
  return absl::StripTrailingAsciiWhitespace(line);
}

// The header, or a tree.
class Section {
 public:
  // Takes lines up to the next section.
  explicit Section(std::string_view& text) {
    constexpr size_t kMaxLines = 100;
    do {
      const std::pair<std::string_view, std::string_view> line =
          absl::StrSplit(TakeLine(text), absl::MaxSplits('=', 1));
      if (!lines_.insert(line).second) Malformed(Quoted(line.first.substr(0, 40)), " comes twice");
      if (lines_.size() > kMaxLines) Malformed("a section has more than ", kMaxLines, " lines");
      if (text.empty()) Malformed("the file is truncated: it has no \"end of trees\"");
    } while (!text.starts_with("Tree=") && !text.starts_with("end of trees"));
  }

  bool Has(std::string_view key) const { return lines_.contains(key); }
  std::string_view Text(std::string_view key) const {
    if (!Has(key)) Malformed(key, " is missing");
    return lines_.at(key);
  }
  Words WordsOf(std::string_view key) const {
    return absl::StrSplit(Text(key), ' ', absl::SkipEmpty());
  }
  template <class T>
  std::vector<T> Numbers(std::string_view key, int64_t count) const {
    if (count == 0) return {};
    return RequireCount(NumbersIn<T>(Text(key), ' ', key), count, key);
  }
  int64_t Count(std::string_view key) const {
    const int64_t count = Numbers<int64_t>(key, 1)[0];
    if (count < 0 || count > INT32_MAX) Malformed(key, " cannot be ", count);
    return count;
  }

 private:
  std::map<std::string_view, std::string_view> lines_;
};

class TreeReader {
 public:
  explicit TreeReader(const Section& tree)
      : values_(tree.Numbers<double>("leaf_value", std::max<int64_t>(tree.Count("num_leaves"), 1))),
        splits_(std::ssize(values_) - 1),
        features_(tree.Numbers<int64_t>("split_feature", splits_)),
        types_(tree.Numbers<int64_t>("decision_type", splits_)),
        left_(tree.Numbers<int64_t>("left_child", splits_)),
        right_(tree.Numbers<int64_t>("right_child", splits_)),
        thresholds_(tree.Numbers<double>("threshold", splits_)) {
    if (tree.Has("is_linear") && tree.Count("is_linear") != 0) Refuse("linear_tree");
    if (tree.Count("num_cat") == 0) return;
    bounds_ = tree.Numbers<int64_t>("cat_boundaries", tree.Count("num_cat") + 1);
    if (bounds_[0] != 0 || !std::ranges::is_sorted(bounds_))
      Malformed("cat_boundaries must rise from 0");
    words_ = tree.Numbers<int64_t>("cat_threshold", bounds_.back());
    is_taken_.resize(bounds_.size() - 1);
  }

  void AddTo(ForestBuilder& forest, int64_t group) {
    std::vector<bool> reached(2 * splits_ + 1);
    forest.AddTree(0, group, reached, [&](int64_t id) -> ForestBuilder::Node {
      if (id < splits_) return Split(id);
      return {.values = {&values_[id - splits_], 1}, .number = id - splits_};
    });
  }

 private:
  // The leaves follow the splits.
  int64_t NodeOf(int64_t child) const {
    if (child >= splits_ || child < ~splits_) return -1;
    return child >= 0 ? child : splits_ + ~child;
  }

  ForestBuilder::Node Split(int64_t id) {
    constexpr int64_t kCategorical = 1, kDefaultLeft = 2;
    enum Missing : uint8_t { kNone, kZeroOrNan, kNan };
    const int64_t type = types_[id], missing = type >> 2;
    if (missing < kNone || missing > kNan) Refuse("the decision_type ", type);
    ForestBuilder::Node node{
        .feature = features_[id], .left = NodeOf(left_[id]), .right = NodeOf(right_[id])};
    const double threshold = thresholds_[id];
    if ((type & kCategorical) != 0) {
      node.is_set = true;
      node.members = MembersOf(threshold);
      node.reading = [](const Value& x) { return Trunc(x); };
      return node;
    }
    node.threshold = std::abs(threshold) > kZero || std::isnan(threshold) ? threshold
                     : threshold < 0                                      ? Below(-kZero)
                                                                          : kZero;
    node.nan_goes_left = missing == kNone ? threshold >= 0 : (type & kDefaultLeft) != 0;
    if (missing == kZeroOrNan)
      node.reading = [](const Value& x) { return Where(Abs(x) <= kZero, NAN, x); };
    return node;
  }

  // A set is a few words of 32 bits.
  absl::Span<const double> MembersOf(double number) {
    const auto set = internal::Convert<int64_t>(number);
    if (set < 0 || set >= std::ssize(is_taken_) || is_taken_[set])
      Malformed("a categorical split has no set of its own");
    is_taken_[set] = true;
    members_.clear();
    for (int64_t bit = 0; bit < 32 * (bounds_[set + 1] - bounds_[set]); ++bit) {
      if ((words_[bounds_[set] + bit / 32] >> bit % 32 & 1) != 0) members_.push_back(bit);
    }
    return members_;
  }

  const std::vector<double> values_;
  const int64_t splits_;
  const Integers features_, types_, left_, right_;
  const std::vector<double> thresholds_;
  Integers bounds_, words_;
  std::vector<bool> is_taken_;
  std::vector<double> members_;
};

// `words` are the objective's name and its parameters.
Value Predict(const Value& margins, const Words& words) {
  double steepness = 1;
  bool squares = false;
  for (size_t i = 1; i < words.size(); ++i) {
    std::string_view word = words[i];
    if (absl::ConsumePrefix(&word, "sigmoid:")) {
      steepness = RequireCount(NumbersIn<double>(word, ' ', "sigmoid"), 1, "sigmoid")[0];
    } else if (word == "sqrt") {
      squares = true;
    } else if (!word.starts_with("num_class:")) {
      Refuse("the objective's parameter ", Quoted(word));
    }
  }
  const std::string name = words.empty() ? "custom" : words[0];
  if (IsAmong(name,
              "custom fair huber lambdarank mape quantile rank_xendcg regression regression_l1"))
    return squares ? margins * Abs(margins) : margins;
  if (IsAmong(name, "gamma poisson tweedie")) return Exp(margins);
  if (IsAmong(name, "binary cross_entropy multiclassova")) return Sigmoid(margins * steepness);
  if (name == "multiclass") return Softmax(margins);
  if (name == "cross_entropy_lambda") return Log1p(Exp(margins));
  Refuse("the objective ", Quoted(name));
}

// What follows `start` on the last line that begins with it.
std::string_view LineAfter(std::string_view text, std::string_view start) {
  std::string_view found;
  while (!text.empty()) {
    if (std::string_view line = TakeLine(text); absl::ConsumePrefix(&line, start)) found = line;
  }
  return found;
}

// What training saw of a feature, from its entry in feature_infos.
struct Seen {
  // Whether it may be the codes of so many categories. One that is taken as a number, as an ordered
  // one is, must show them all.
  bool MayBeCodes(int64_t count) const {
    if (!is_categorical) return range == absl::StrCat("[0:", count - 1, "]");
    return highest < count;
  }

  std::string range;
  bool is_categorical = false;
  int64_t highest = -1;
};

std::vector<Seen> SeenOf(const Section& header, std::string_view trailer, int64_t features) {
  std::vector<Seen> seen(features);
  const Words infos = header.Has("feature_infos") ? header.WordsOf("feature_infos") : Words();
  for (size_t i = 0; i < std::min(infos.size(), seen.size()); ++i) {
    seen[i] = {infos[i], !infos[i].starts_with('[') && infos[i] != "none"};
    if (seen[i].is_categorical)
      seen[i].highest =
          std::ranges::max(NumbersIn<int64_t>("-1:" + infos[i], ':', "feature_infos"));
  }
  const std::string_view listed =
      absl::StripSuffix(LineAfter(trailer, "[categorical_feature:"), "]");
  if (absl::StrContains(listed, "name:")) return seen;
  for (const int64_t column : NumbersIn<int64_t>(listed, ',', "categorical_feature")) {
    if (column >= 0 && column < features) seen[column].is_categorical = true;
  }
  return seen;
}

// The file has the lists of a data frame's categorical columns in order, but not which columns
// those were. As a rule they are the categorical features, and otherwise there may be just one way
// to place them. Empty if there is not.
Integers ColumnsOf(const std::vector<Words>& lists, const std::vector<Seen>& seen) {
  const int64_t count = std::ssize(lists), features = std::ssize(seen);
  const auto place = [&](bool backwards, bool only_categorical) {
    Integers columns;
    for (int64_t step = 0; step < features && std::ssize(columns) < count; ++step) {
      const int64_t column = backwards ? features - 1 - step : step;
      const Words& list = lists[backwards ? count - 1 - columns.size() : columns.size()];
      if (seen[column].MayBeCodes(std::ssize(list)) &&
          (seen[column].is_categorical || !only_categorical))
        columns.push_back(column);
    }
    std::ranges::sort(columns);
    return std::ssize(columns) == count ? columns : Integers();
  };
  if (std::ranges::count(seen, true, &Seen::is_categorical) == count) {
    if (Integers columns = place(false, true); !columns.empty()) return columns;
  }
  return place(false, false) == place(true, false) ? place(false, false) : Integers();
}

std::vector<Categories> CategoriesOf(const Section& header, std::string_view trailer,
                                     int64_t features) {
  if (absl::StrContains(trailer, "parameters:") && !absl::StrContains(trailer, "end of parameters"))
    Malformed("the file is truncated: it has no \"end of parameters\"");
  const std::string_view json = LineAfter(trailer, "pandas_categorical:");
  if (json.empty() || json == "null") return {};
  Document document;
  FailWithin("pandas_categorical", [&] { document = ParseDocument(json); });
  document.name = "pandas_categorical";
  std::vector<Words> lists;
  for (const Document& list : document.Items()) lists.push_back(list.Texts());
  if (lists.empty()) return {};
  const Integers columns = ColumnsOf(lists, SeenOf(header, trailer, features));
  if (columns.empty()) {
    // Words would be refused where they are fed, but a number would pass for a code.
    const auto has_number = [](const Words& list) {
      double ignored = 0;
      return std::ranges::any_of(
          list, [&](const std::string& name) { return absl::SimpleAtod(name, &ignored); });
    };
    if (std::ranges::none_of(lists, has_number)) return {};
    Refuse(
        "a model whose data frame had numbers as categories, in columns that the file does not "
        "tell,");
  }
  std::vector<Categories> categories(features);
  for (size_t i = 0; i < lists.size(); ++i) categories[columns[i]] = std::move(lists[i]);
  return categories;
}

}  // namespace

void ReadLightGbm(std::string_view text, Builder& builder) {
  if (!LooksLikeLightGbm(text))
    Malformed("this is not from LightGBM's save_model, whose first line is \"tree\"");
  const Section header(text);
  if (const std::string_view version = header.Text("version");
      version != "v2" && version != "v3" && version != "v4")
    Refuse("the version ", Quoted(version.substr(0, 40)));
  const int64_t features = header.Count("max_feature_idx") + 1;
  const int64_t groups = header.Count("num_tree_per_iteration");
  ForestBuilder forest(features, groups, 1, DType::kF64);
  int64_t trees = 0;
  for (; text.starts_with("Tree="); ++trees) {
    FailWithin(absl::StrCat("tree ", trees),
               [&] { TreeReader(Section(text)).AddTo(forest, trees % groups); });
  }
  if (header.Has("tree_sizes") && std::ssize(header.WordsOf("tree_sizes")) != trees)
    Malformed("tree_sizes does not list the ", internal::Counted(trees, "tree"), " that there are");

  Labels labels{header.WordsOf("feature_names")};
  if (std::ssize(labels.columns) != features) Malformed("feature_names must name ", features);
  labels.categories = CategoriesOf(header, text, features);
  const auto is_made_up = [i = 0](const std::string& name) mutable {
    return name == absl::StrCat("Column_", i++);
  };
  if (std::ranges::all_of(labels.columns, is_made_up)) labels.columns.clear();

  const Value sums = AddForest(builder, forest, DType::kF64, features, labels);
  const Value mean =
      header.Has("average_output") ? sums / std::max<int64_t>(trees / groups, 1) : sums;
  AddResults(builder, sums,
             Predict(mean, header.Has("objective") ? header.WordsOf("objective") : Words()));
}

}  // namespace stillgraph::importer
