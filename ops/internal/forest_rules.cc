#include "stillgraph/ops/internal/forest_rules.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/internal/operands.h"

namespace stillgraph::internal {
namespace {

using enum DType;

enum Input : uint8_t { kRoots = 1, kSplits, kThresholds, kValues, kCategories, kGroups };

// The decomposition has a few primitives for each level.
constexpr int64_t kMaxDepth = 4096;
constexpr int64_t kMaxTable = 1 << 27, kMaxGroups = 1 << 20;

// An f64 holds every number that a valid table has.
absl::StatusOr<std::vector<double>> NumbersOf(Lowering& op, int input) {
  if (!op.has_input(input)) return std::vector<double>();
  return RealsIn(op.input(input).primitive().known);
}

absl::Status CheckTypes(Lowering& op) {
  for (int input = kRoots; input <= kGroups; ++input) {
    if (!op.has_input(input)) continue;
    const Tensor& known = op.input(input).primitive().known;
    if (known.is_null()) return Invalid(op.input_name(input), " must be a constant");
    if (known.element_count() > kMaxTable)
      return Invalid(op.input_name(input), " passes the limit of ", kMaxTable, " elements");
  }
  const auto has = [&](int input, bool (*is_kind)(DType), const Shape& shape) {
    const Expr table = op.input(input);
    return table.shape() == shape && (is_kind(table.dtype()) || ElementCount(shape) == 0);
  };
  const auto length = [&](int input) {
    return op.input(input).rank() > 0 ? op.input(input).shape()[0] : 0;
  };
  if (!has(kRoots, IsInteger, {length(kRoots)})) return Invalid("roots must be integers [trees]");
  if (!has(kSplits, IsInteger, {length(kSplits), 4})) {
    return Invalid("splits must be integers [splits, 4]: the feature, the left and right ",
                   "children, and whether a NaN goes left");
  }
  if (!has(kThresholds, IsFloat, {length(kSplits)}))
    return Invalid("thresholds must be floats, one for each split");
  if (const Expr values = op.input(kValues);
      !IsFloat(values.dtype()) || values.rank() < 1 || values.rank() > 2)
    return Invalid("values must be floats [leaves] or [leaves, width]");
  if (op.has_input(kCategories) && op.input(kCategories).shape() != Shape{length(kCategories), 2})
    return Invalid("categories must be [pairs, 2]: a split, and a value that goes left at it");
  if (op.has_input(kGroups) && !has(kGroups, IsInteger, {length(kRoots)}))
    return Invalid("groups must be integers, one for each tree");
  return absl::OkStatus();
}

// Follows every tree to its leaves, and gives the greatest depth.
absl::StatusOr<int64_t> CheckLinks(absl::Span<const double> roots, absl::Span<const double> splits,
                                   int64_t leaves) {
  const int64_t count = std::ssize(splits) / 4;
  if (leaves != count + std::ssize(roots)) {
    return Invalid(Counted(std::ssize(roots), "tree"), " with ", Counted(count, "split"),
                   " must have values for ", count + roots.size(), " leaves, not ", leaves);
  }
  const auto name = [](double node) {
    return node < 0 ? absl::StrCat("leaf ", Convert<int64_t>(-1 - node))
                    : absl::StrCat("split ", Convert<int64_t>(node));
  };
  struct Link {
    double node;
    int64_t parent, depth;
  };
  std::vector<bool> reached(leaves + count);
  std::vector<Link> pending;
  int64_t deepest = 0;
  for (size_t tree = 0; tree < roots.size(); ++tree) {
    pending.push_back({roots[tree], -1, 0});
    while (!pending.empty()) {
      const Link link = pending.back();
      pending.pop_back();
      const auto refuse = [&](const auto&... why) {
        return Invalid("in tree ", tree, ", ",
                       link.parent < 0 ? "the root is " : name(link.parent) + " leads to ",
                       name(link.node), ", ", why...);
      };
      if (link.node >= count) return refuse("but there are ", Counted(count, "split"));
      if (link.node < -leaves) return refuse("but the leaves number ", leaves);
      const auto node = static_cast<int64_t>(link.node);
      if (reached[leaves + node])
        return refuse("which was reached before; a tree has no cycle and shares no node");
      if (link.depth > kMaxDepth) return refuse("past the limit of ", kMaxDepth, " levels");
      reached[leaves + node] = true;
      deepest = std::max(deepest, link.depth);
      for (int side = 2; side >= 1 && node >= 0; --side)
        pending.push_back({splits[4 * node + side], node, link.depth + 1});
    }
  }
  const auto lost = std::find(reached.begin() + leaves, reached.end(), false);
  if (lost == reached.end()) return deepest;
  return Invalid("no root leads to ", name(lost - reached.begin() - leaves),
                 ", so it is in no tree or in a cycle");
}

// The greatest f32 that is not above it, with which every f32 compares as it does with `x`.
double RoundedDown(double x) {
  const auto near = Convert<float>(x);
  return near > x ? std::nextafter(near, -INFINITY) : near;
}

absl::StatusOr<Expr> ConstantOf(Lowering& op, absl::Span<const double> numbers, DType dtype,
                                const Sizes& sizes) {
  SG_ASSIGN_OR_RETURN(const Tensor table, TableOf(numbers, dtype, sizes));
  return op.Constant(table);
}

// An input that is already in this form serves as it is, and so stays in its file.
absl::StatusOr<Expr> InputAsTable(Lowering& op, int input, DType dtype, const Sizes& sizes) {
  const Tensor& known = op.input(input).primitive().known;
  if (known.dtype() == dtype && known.is_dense() && known.sizes() == sizes) return op.input(input);
  SG_ASSIGN_OR_RETURN(const std::vector<double> numbers, NumbersOf(op, input));
  return ConstantOf(op, numbers, dtype, sizes);
}

absl::Status ReadTrees(Lowering& op, CheckedForest& forest) {
  SG_ASSIGN_OR_RETURN(const std::vector<double> roots, NumbersOf(op, kRoots));
  SG_ASSIGN_OR_RETURN(const std::vector<double> splits, NumbersOf(op, kSplits));
  SG_ASSIGN_OR_RETURN(std::vector<double> groups, NumbersOf(op, kGroups));
  const Tensor& values = op.input(kValues).primitive().known;
  const int64_t trees = std::ssize(roots), count = std::ssize(splits) / 4;
  SG_ASSIGN_OR_RETURN(forest.depth, CheckLinks(roots, splits, values.sizes()[0]));
  for (int64_t i = 0; i < count; ++i) {
    const double feature = splits[4 * i], nan_goes_left = splits[4 * i + 3];
    if (feature < 0 || feature >= INT32_MAX)
      return Invalid("split ", i, " has the feature ", Convert<int64_t>(feature));
    if (nan_goes_left != 0 && nan_goes_left != 1)
      return Invalid("the last number of split ", i, " must be 1 if a NaN goes left, or else 0");
    forest.features = std::max(forest.features, static_cast<int64_t>(feature) + 1);
  }
  groups.resize(trees);
  for (const double group : groups) {
    if (group < 0 || group >= kMaxGroups)
      return Invalid("a group must be from 0 to ", kMaxGroups - 1, ", not ", group);
    forest.group_count = std::max(forest.group_count, static_cast<int64_t>(group) + 1);
  }
  SG_ASSIGN_OR_RETURN(forest.roots, InputAsTable(op, kRoots, kI32, {trees}));
  SG_ASSIGN_OR_RETURN(forest.groups, ConstantOf(op, groups, kI32, {trees}));
  SG_ASSIGN_OR_RETURN(forest.splits, InputAsTable(op, kSplits, kI32, {count, 4}));
  SG_ASSIGN_OR_RETURN(
      forest.values, InputAsTable(op, kValues, ComputeDType(values.dtype()),
                                  {values.sizes()[0], values.rank() == 2 ? values.sizes()[1] : 1}));
  return absl::OkStatus();
}

absl::Status ReadTests(Lowering& op, DType dtype, CheckedForest& forest) {
  SG_ASSIGN_OR_RETURN(std::vector<double> thresholds, NumbersOf(op, kThresholds));
  SG_ASSIGN_OR_RETURN(const std::vector<double> pairs, NumbersOf(op, kCategories));
  if (dtype == kF32) std::ranges::transform(thresholds, thresholds.begin(), RoundedDown);
  std::vector<double> splits, values;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    const double split = pairs[i], value = pairs[i + 1];
    if (split < 0 || split >= std::ssize(thresholds) || split != std::floor(split)) {
      return Invalid("row ", i / 2, " of categories begins with ", split, ", but there are ",
                     Counted(std::ssize(thresholds), "split"));
    }
    thresholds[static_cast<size_t>(split)] = std::numeric_limits<double>::quiet_NaN();
    if (std::isnan(value) || (dtype == kF32 && RoundedDown(value) != value)) continue;
    splits.push_back(split);
    values.push_back(value);
  }
  SG_ASSIGN_OR_RETURN(forest.thresholds,
                      ConstantOf(op, thresholds, dtype, {std::ssize(thresholds)}));
  SG_ASSIGN_OR_RETURN(forest.set_splits, ConstantOf(op, splits, kI32, {std::ssize(splits)}));
  SG_ASSIGN_OR_RETURN(forest.set_values, ConstantOf(op, values, dtype, {std::ssize(values)}));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<double>> RealsIn(const Tensor& table) {
  SG_ASSIGN_OR_RETURN(const Tensor known, InMemory(table));
  std::vector<double> numbers(known.element_count());
  VisitDType(known.dtype(), [&]<class T>() {
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = Convert<double>(ElementAt<T>(known, i));
  });
  return numbers;
}

absl::StatusOr<Tensor> TableOf(absl::Span<const double> numbers, DType dtype, const Sizes& sizes) {
  SG_ASSIGN_OR_RETURN(Tensor table, Tensor::Empty(dtype, sizes));
  const auto fill = [&]<class T>(T* elements) {
    if (elements != nullptr) std::ranges::transform(numbers, elements, Convert<T, double>);
  };
  fill(table.mutable_data<int32_t>());
  fill(table.mutable_data<float>());
  fill(table.mutable_data<double>());
  return table;
}

absl::StatusOr<CheckedForest> CheckForest(Lowering& op, DType dtype) {
  CheckedForest forest;
  SG_RETURN_IF_ERROR(CheckTypes(op));
  SG_RETURN_IF_ERROR(ReadTrees(op, forest));
  SG_RETURN_IF_ERROR(ReadTests(op, dtype, forest));
  return forest;
}

}  // namespace stillgraph::internal
