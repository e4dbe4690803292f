// However a device fuses, orders, stores and shares out a graph's work, the bits stay the same.
// STILLGRAPH_RANDOM_GRAPHS sets the effort.
#include <cstdlib>

#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/conformance/random_graphs.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

int GraphCount() {
  const char* const asked = std::getenv("STILLGRAPH_RANDOM_GRAPHS");
  return asked ? std::stoi(asked) : 900;
}

class RandomGraphs : public OnIeeeDevice {
 protected:
  // In halves, which can run side by side.
  void AgreeWithTheUnfusedReference(int first_seed) {
    for (int seed = first_seed; seed < GraphCount(); seed += 2) {
      RandomGraph random(seed, {});
      const Graph graph = random.graph();
      const std::vector<Tensor> feeds = random.Feeds(random.sizes());
      ASSERT_TRUE(
          AllSame(RunCase(graph, feeds, device_), Must(RunCase(graph, feeds, Device::Reference()))))
          << "seed " << seed << "\n"
          << Must(SerializeGraph(graph, GraphFormat::kText));
    }
  }
};

TEST_P(RandomGraphs, OfExactOpsAndEvenSeedsAgreeWithTheReference) {
  AgreeWithTheUnfusedReference(0);
}
TEST_P(RandomGraphs, OfExactOpsAndOddSeedsAgreeWithTheReference) {
  AgreeWithTheUnfusedReference(1);
}

// A GPU's threads come in another order each time.
TEST_P(RandomGraphs, OfAnyOpsGiveTheSameBitsForAnyThreads) {
  const Device alone = is_accelerator() ? device_ : Device::Cpu({.threads = 1});
  const Device many = is_accelerator() ? device_ : Device::Cpu({.threads = 7});
  for (int seed = 0; seed < GraphCount() * 2 / 9; ++seed) {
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

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, ::testing::ValuesIn(FastDevices()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
