// Seeded graphs of exact ops, whose plans no one would think to write: the CPU must give the
// reference's bits however it fuses, orders and stores them.
#include "absl/strings/str_cat.h"
#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

constexpr DType kDTypes[] = {DType::kU8,  DType::kI16, DType::kI32,
                             DType::kI64, DType::kF16, DType::kF32};

class GraphMaker {
 public:
  explicit GraphMaker(int seed) : random_(seed) {
    constexpr int64_t kSizes[] = {0, 1, 2, 3, 3, 4, 5, 17, 64, 70};
    const Shape symbols = {"a", "b", "c"};
    Sizes sizes(3);
    for (int64_t& size : sizes) size = kSizes[Below(std::size(kSizes))];
    if (sizes[0] * sizes[1] * sizes[2] > 30000) sizes[0] = 6;
    const bool symbolic = Below(2) == 0;
    for (int i = 0; i < 4; ++i) {
      Shape shape;
      Sizes own;
      for (size_t axis = i == 0 ? 0 : Below(4); axis < 3; ++axis) {
        const bool broadcast = i > 0 && Below(3) == 0;
        own.push_back(broadcast ? 1 : sizes[axis]);
        shape.push_back(symbolic && !broadcast ? symbols[axis] : own.back());
      }
      const DType dtype = AnyDType();
      feeds_.push_back(Scrambled(RandomTensor(dtype, own, random_), random_));
      values_.push_back(builder_.Placeholder(absl::StrCat("x", i), dtype, shape));
    }
    for (int i = 0; i < 14; ++i) values_.push_back(AnyOp());
    builder_.Fetch("last", values_.back());
    for (int i = 0; i < 4; ++i) builder_.Fetch(absl::StrCat("y", i), AnyValue());
  }

  Graph graph() const { return Must(builder_.Build()); }
  const std::vector<Tensor>& feeds() const { return feeds_; }

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  DType AnyDType() { return kDTypes[Below(std::size(kDTypes))]; }
  Value AnyValue() { return Below(2) == 0 ? values_.back() : values_[Below(values_.size())]; }

  // Every result broadcasts against every other.
  Value AnyOp() {
    const Value x = AnyValue();
    const Value y = Cast(AnyValue(), x.dtype());
    std::vector<int64_t> axes;
    for (size_t axis = 0; axis < x.shape().size(); ++axis) {
      if (Below(2) == 0) axes.push_back(axis);
    }
    const ReduceOptions reduce{.axes = axes, .keepdims = true};
    const Value other = AnyValue();
    switch (Below(11)) {
      case 0:
        return x + y;
      case 1:
        return x * y;
      case 2:
        return x - y * 3;
      case 3:
        return Where(other > 1, x, y);
      case 4:
        return Cast(x, AnyDType());
      case 5:
        return Sum(Cast(x, DType::kI16), reduce);
      case 6:
        return Max(x, reduce);
      case 7:
        return Reshape(Reshape(x, {-1}) + 1, x.shape());
      case 8:
        return Bucketize(Cast(x, DType::kF32), T("f32 [-3, 0, 2, 100]"));
      case 9:
        return Divide(x, Where(y == 0, 2, y), {.mode = DivideMode::kFloor});
      default:
        return Min(x, reduce) + Max(y);
    }
  }

  Random random_;
  Builder builder_;
  std::vector<Value> values_;
  std::vector<Tensor> feeds_;
};

using RandomGraphs = OnDevice;

TEST_P(RandomGraphs, AgreeWithTheReference) {
  for (int seed = 0; seed < 600; ++seed) {
    const GraphMaker maker(seed);
    const Graph graph = maker.graph();
    ASSERT_TRUE(AllSame(RunCase(graph, maker.feeds(), device_),
                        Must(RunCase(graph, maker.feeds(), Device::Reference()))))
        << "seed " << seed << "\n"
        << Must(SerializeGraph(graph, GraphFormat::kText));
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, ::testing::ValuesIn(CpuTargets()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
