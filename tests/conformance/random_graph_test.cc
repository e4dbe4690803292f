// However the CPU fuses, orders, stores and shares out a graph's work, the bits stay the same.
#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/conformance/random_graphs.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

using RandomGraphs = OnDevice;

TEST_P(RandomGraphs, OfExactOpsAgreeWithTheUnfusedReference) {
  for (int seed = 0; seed < 900; ++seed) {
    RandomGraph random(seed, {});
    const Graph graph = random.graph();
    const std::vector<Tensor> feeds = random.Feeds(random.sizes());
    ASSERT_TRUE(
        AllSame(RunCase(graph, feeds, device_), Must(RunCase(graph, feeds, Device::Reference()))))
        << "seed " << seed << "\n"
        << Must(SerializeGraph(graph, GraphFormat::kText));
  }
}

TEST_P(RandomGraphs, OfAnyOpsGiveTheSameBitsForAnyThreadCount) {
  const Device alone = Device::Cpu({.threads = 1}), many = Device::Cpu({.threads = 7});
  for (int seed = 0; seed < 200; ++seed) {
    RandomGraph random(seed, {.inexact = true, .most_elements = 300000});
    const Graph graph = random.graph();
    const std::vector<Tensor> feeds = random.Feeds(random.sizes());
    const std::vector<Tensor> expected = Must(RunCase(graph, feeds, alone));
    ASSERT_TRUE(AllSame(RunCase(graph, feeds, device_), expected)) << "seed " << seed;
    ASSERT_TRUE(AllSame(RunCase(graph, feeds, many), expected)) << "seed " << seed;
  }
}

TEST_P(RandomGraphs, TotalsBesideOtherReductionsFindTheFirstOfTies) {
  Random random(5);
  const Op op =
      OP(Out{Sum(x[0], {.axes = {0}}), ArgMax(x[0]), ArgMin(x[0]), Sum(x[0] > 40), Max(x[0])});
  for (const Sizes& sizes : {Sizes{40, 3000}, {30000, 3}, {1, 5}, {700, 700}}) {
    const std::vector<Tensor> feeds = {SmallNumbers(DType::kU8, sizes, random)};
    const Graph graph = Must(BuildCase(op, feeds, Inputs::kSymbolic));
    EXPECT_TRUE(
        AllSame(RunCase(graph, feeds, device_), Must(RunCase(graph, feeds, Device::Reference()))));
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, ::testing::ValuesIn(CpuTargets()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
