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
  // A GPU spends most of a second compiling each graph, so the parts must run side by side.
  static constexpr int kParts = 40;

  void RunPart(int part) {
    const auto first_of = [](int index, int count) {
      return (index * count + kParts - 1) / kParts;
    };
    const int exact = GraphCount(), inexact = exact * 2 / 9;
    for (int seed = first_of(part, exact); seed < first_of(part + 1, exact); ++seed)
      ExactOpsAgreeWithTheReference(seed);
    for (int seed = first_of(part, inexact); seed < first_of(part + 1, inexact); ++seed)
      AnyOpsGiveTheSameBitsForAnyThreads(seed);
    if (graphs_run_ == 0) GTEST_SKIP() << "there are too few graphs for this part to have any";
  }

 private:
  void ExactOpsAgreeWithTheReference(int seed) {
    RandomGraph random(seed, {});
    const Graph graph = random.graph();
    const std::vector<Tensor> feeds = random.Feeds(random.sizes());
    EXPECT_TRUE(
        AllSame(RunCase(graph, feeds, device_), Must(RunCase(graph, feeds, Device::Reference()))))
        << "seed " << seed << "\n"
        << Must(SerializeGraph(graph, GraphFormat::kText));
    ++graphs_run_;
  }

  // A GPU's threads come in another order each time.
  void AnyOpsGiveTheSameBitsForAnyThreads(int seed) {
    const Device alone = is_accelerator() ? device_ : Device::Cpu({.threads = 1});
    const Device many = is_accelerator() ? device_ : Device::Cpu({.threads = 7});
    RandomGraph random(seed, {.inexact = true, .most_elements = 300000});
    const Graph graph = random.graph();
    const std::vector<Tensor> feeds = random.Feeds(random.sizes());
    const std::vector<Tensor> expected = Must(RunCase(graph, feeds, alone));
    EXPECT_TRUE(AllSame(RunCase(graph, feeds, device_), expected)) << "inexact seed " << seed;
    EXPECT_TRUE(AllSame(RunCase(graph, feeds, many), expected)) << "inexact seed " << seed;
    ++graphs_run_;
  }

  int graphs_run_ = 0;
};

#define SG_PART(tens, ones) \
  TEST_P(RandomGraphs, Part##tens##ones) { RunPart(10 * (tens) + (ones)); }
// clang-format off
#define SG_TEN_PARTS(tens)                                                             \
  SG_PART(tens, 0) SG_PART(tens, 1) SG_PART(tens, 2) SG_PART(tens, 3) SG_PART(tens, 4) \
  SG_PART(tens, 5) SG_PART(tens, 6) SG_PART(tens, 7) SG_PART(tens, 8) SG_PART(tens, 9)
// clang-format on
SG_TEN_PARTS(0)
SG_TEN_PARTS(1)
SG_TEN_PARTS(2)
SG_TEN_PARTS(3)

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
