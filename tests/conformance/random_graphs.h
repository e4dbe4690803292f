// Seeded graphs whose plans no one would think to write.
#pragma once

#include <vector>

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {

class RandomGraph {
 public:
  struct Options {
    // Adds the ops whose last bits may differ between devices.
    bool inexact = false;
    bool always_symbolic = false;
    int64_t most_elements = 30000;
  };

  RandomGraph(int seed, const Options& options);

  Graph graph() const { return Must(builder_.Build()); }
  // Of the three axes that the feeds draw theirs from.
  const Sizes& sizes() const { return sizes_; }
  // Strided at random, in the order of the placeholders.
  std::vector<Tensor> Feeds(const Sizes& sizes);

 private:
  struct Feed {
    DType dtype;
    std::vector<int> axes;  // -1 for a size of 1.
  };

  size_t Below(size_t limit) { return random_() % limit; }
  DType AnyDType();
  Value AnyValue() { return Below(2) == 0 ? values_.back() : values_[Below(values_.size())]; }
  std::vector<int64_t> AnyAxes(const Value& x);

  // Every result broadcasts against every other.
  Value AnyOp();
  Value Elementwise(const Value& x, const Value& y);
  Value Reduction(const Value& x, const Value& y);
  Value AlongAxis(const Value& x, const Value& y, int64_t axis);
  Value Inexact(const Value& x);

  Random random_;
  Options options_;
  bool mostly_f32_;
  Sizes sizes_;
  Builder builder_;
  std::vector<Feed> feeds_;
  std::vector<Value> values_;
};

}  // namespace stillgraph::test
