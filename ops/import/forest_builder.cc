#include "stillgraph/ops/import/forest_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/ops/import/failure.h"
#include "stillgraph/ops/indexing.h"
#include "stillgraph/ops/internal/forest_rules.h"
#include "stillgraph/ops/pieces.h"

namespace stillgraph::importer {
namespace {

constexpr int64_t kMaxFeatures = 1 << 28, kMaxResults = 1 << 20;
// A short file can give a wide leaf, or a set, to many splits.
constexpr size_t kMaxNumbers = 1 << 27;
constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();

Tensor RowsOf(const std::vector<double>& numbers, DType dtype, int64_t width) {
  return OrThrow(internal::TableOf(numbers, dtype, {std::ssize(numbers) / width, width}));
}

}  // namespace

double Below(double limit) {
  return limit == -HUGE_VAL ? kNoNumber : std::nextafter(limit, -HUGE_VAL);
}

ForestBuilder::ForestBuilder(int64_t features, int64_t groups, int64_t width, DType dtype)
    : features_(features), group_count_(groups), width_(width), dtype_(dtype) {
  if (features < 0 || groups < 1 || width < 1)
    Malformed("the number of features or of results is too small");
  if (features > kMaxFeatures || groups > kMaxResults / width)
    Refuse("a model with more than ", kMaxFeatures, " features or ", kMaxResults, " results");
}

void ForestBuilder::AddTree(int64_t root, int64_t group, std::vector<bool>& reached,
                            absl::FunctionRef<Node(int64_t)> node_at) {
  if (group < 0 || group >= group_count_)
    Malformed("it adds to result ", group, ", but there are ", group_count_);
  groups_.push_back(static_cast<int32_t>(group));
  roots_.emplace_back();
  struct Link {
    int64_t node, place;  // The place in `splits_` that is to name it, or -1.
  };
  for (std::vector<Link> pending = {{root, -1}}; !pending.empty();) {
    const auto [id, place] = pending.back();
    pending.pop_back();
    if (id < 0 || id >= std::ssize(reached)) Malformed("a root or a child is out of range");
    if (reached[id]) Malformed("node ", id, " is reached twice, by a cycle or from two parents");
    const Node node = node_at(id);
    if (std::max({values_.size(), categories_.size(), splits_.size()}) > kMaxNumbers)
      Refuse("a forest with a table of more than ", kMaxNumbers, " numbers");
    auto own = static_cast<int32_t>(~numbers_.size());
    if (node.values.empty()) {
      reached[id] = true;
      own = AddSplit(node);
      pending.push_back({node.right, 4 * int64_t{own} + 2});
      pending.push_back({node.left, 4 * int64_t{own} + 1});
    } else {
      numbers_.push_back(static_cast<int32_t>(node.number));
      values_.insert(values_.end(), node.values.begin(), node.values.end());
    }
    (place < 0 ? roots_.back() : splits_[place]) = own;
  }
}

int32_t ForestBuilder::AddSplit(const Node& node) {
  if (node.feature < 0 || node.feature >= features_)
    Malformed("a split tests feature ", node.feature, ", but there are ", features_);
  const int64_t reading = std::ranges::find(readings_, node.reading) - readings_.begin();
  if (reading == std::ssize(readings_)) readings_.push_back(node.reading);
  const auto own = static_cast<int32_t>(thresholds_.size());
  splits_.insert(splits_.end(), {static_cast<int32_t>(reading * features_ + node.feature), 0, 0,
                                 node.nan_goes_left});
  thresholds_.push_back(node.is_set ? kNoNumber : node.threshold);
  for (const double member : node.members)
    categories_.insert(categories_.end(), {static_cast<double>(own), member});
  return own;
}

TreeEnsembleResult ForestBuilder::Apply(const Value& x) const {
  std::vector<Value> columns;
  columns.reserve(readings_.size());
  for (const Reading reading : readings_) columns.push_back(reading ? reading(x) : x);
  Forest forest{ListTensor(roots_), Tensor::Of<int32_t>({std::ssize(thresholds_), 4}, splits_),
                ListTensor(thresholds_), RowsOf(values_, dtype_, width_)};
  if (!categories_.empty()) forest.categories = RowsOf(categories_, DType::kF64, 2);
  if (group_count_ > 1) forest.groups = ListTensor(groups_);
  TreeEnsembleResult result = TreeEnsemble(columns.size() > 1 ? Concat(columns, {-1}) : x, forest);
  const int64_t used = groups_.empty() ? 1 : std::ranges::max(groups_) + 1;
  if (used < group_count_)
    result.sums = Pad(result.sums, {{0, 0}, {0, (group_count_ - used) * width_}});
  return result;
}

Value ForestBuilder::NumbersOf(const Value& leaves) const {
  return Gather(ListTensor(numbers_), leaves);
}

Value ForestBuilder::ValuesOf(const Value& leaves) const {
  return Gather(RowsOf(values_, dtype_, width_), leaves);
}

}  // namespace stillgraph::importer
