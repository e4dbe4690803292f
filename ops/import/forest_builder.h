// Turns trees, however a file numbers their nodes, into a TreeEnsemble. Errors are thrown, as in
// failure.h.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "stillgraph/ops/trees.h"

namespace stillgraph::importer {

// The threshold for `x < limit`.
double Below(double limit);

template <class T>
absl::StatusOr<Tensor> ListTensor(const std::vector<T>& elements) {
  return Tensor::Of<T>({std::ssize(elements)}, elements);
}

class ForestBuilder {
 public:
  // What a split may test in place of its feature.
  using Reading = Value (*)(const Value& x);

  struct Node {
    // A leaf has `width` values, and the number that its library reports for it.
    absl::Span<const double> values;
    int64_t number = 0;

    int64_t feature = 0, left = 0, right = 0;
    bool nan_goes_left = false;
    double threshold = 0;
    bool is_set = false;
    absl::Span<const double> members;  // Of a set. They go left.
    Reading reading = nullptr;
  };

  // `dtype` is that of the leaves' values.
  ForestBuilder(int64_t features, int64_t groups, int64_t width, DType dtype);

  // `reached` has an entry for each node that there is, and notes the splits that are taken.
  void AddTree(int64_t root, int64_t group, std::vector<bool>& reached,
               absl::FunctionRef<Node(int64_t)> node_at);

  // Its sums have all the groups, and its leaves count through the whole forest.
  TreeEnsembleResult Apply(const Value& x) const;
  // Those leaves as their library numbers them, and their values.
  Value NumbersOf(const Value& leaves) const;
  Value ValuesOf(const Value& leaves) const;

 private:
  int32_t AddSplit(const Node& node);

  const int64_t features_, group_count_, width_;
  const DType dtype_;
  std::vector<Reading> readings_ = {nullptr};
  std::vector<int32_t> roots_, groups_, splits_, numbers_;
  std::vector<double> thresholds_, values_, categories_;
};

}  // namespace stillgraph::importer
