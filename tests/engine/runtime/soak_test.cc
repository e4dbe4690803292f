// A service's day in a few seconds: sizes, fed shapes, branches and fetch sets that keep changing,
// 16 threads, and 50 reloads of the model.
#include <algorithm>
#include <iostream>
#include <thread>

#include "stillgraph/tests/support/memory.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

// malloc keeps up to 2 MiB for each thread, so a copy of the weights must be well above that in
// all.
constexpr int kLayers = 4, kThreads = 16, kReloads = 50, kRunsEach = 4;
constexpr int64_t kWidth = 2048, kWeightBytes = kLayers * kWidth * kWidth * sizeof(float);

// Each layer gives the mean of its row, so every hidden value is the input after the branch.
std::string SaveModel() {
  Builder b;
  Value x = ReshapeTo(b.Placeholder("x", kF32, {"n"}), b.Placeholder("shape", kI64, {3}));
  x = If(b.Placeholder("twice", kBool, {}), x * 2, x);
  for (int layer = 0; layer < kLayers; ++layer) {
    const Tensor weights = Must(Tensor::Empty(kF32, {kWidth, kWidth}));
    std::fill_n(weights.mutable_data<float>(), kWidth * kWidth, 1.0F / kWidth);
    x = b.Name("h" + std::to_string(layer), Relu(MatMul(x, weights)));
  }
  b.Fetch("y", x);
  const std::string path = ::testing::TempDir() + "/model.binpb";
  EXPECT_EQ(SaveGraph(Must(b.Build()), path, {SaveOptions::kSide}), absl::OkStatus());
  return path;
}

void Serve(Executor& executor, const Graph& graph, int seed) {
  Random random(seed);
  for (int run = 0; run < kRunsEach; ++run) {
    const auto batch = static_cast<int64_t>(1 + random() % 3),
               length = static_cast<int64_t>(1 + random() % 4);
    const bool twice = random() % 2 == 0;
    const std::string hidden = "h" + std::to_string(random() % kLayers);
    const std::vector<float> ones(batch * length * kWidth, 1);
    const NamedTensors fetched =
        Must(executor.Run(graph,
                          {{"x", Must(Tensor::Wrap(ones.data(), {std::ssize(ones)}))},
                           {"shape", Tensor::Of<int64_t>({batch, length, kWidth})},
                           {"twice", Tensor::OfScalar(twice)}},
                          {"y", hidden}));
    for (const auto& [name, tensor] : fetched)
      EXPECT_EQ(Must(tensor.ToVector<float>()), std::vector<float>(ones.size(), twice ? 2 : 1));
  }
}

// Calls `measure` at the end of each version's service, while its graph is still alive.
void Soak(const Device& device, absl::FunctionRef<void()> measure) {
  static const std::string* const path = new std::string(SaveModel());
  Executor executor(device);
  for (int reload = 0; reload < kReloads; ++reload) {
    const Graph graph = Must(LoadGraph(*path));
    std::vector<std::jthread> threads(kThreads);
    for (int i = 0; i < kThreads; ++i)
      threads[i] = std::jthread([&, i] { Serve(executor, graph, reload * kThreads + i); });
    threads.clear();
    measure();
  }
}

TEST(Soak, ResidentMemoryIsFlatAndHoldsTheWeightsOnce) {
  const int64_t before = ResidentBytes();
  std::vector<int64_t> growth;
  Soak(Device::Cpu(), [&] { growth.push_back(ResidentBytes() - before); });
  const int64_t early = *std::max_element(growth.begin(), growth.begin() + 10),
                most = std::ranges::max(growth);
  std::cout << "MiB: weights " << (kWeightBytes >> 20) << ", first " << (growth[0] >> 20)
            << ", most of the first ten " << (early >> 20) << ", most " << (most >> 20) << "\n";
  EXPECT_LT(most, 2 * kWeightBytes);
  EXPECT_LT(most - early, kWeightBytes / 4);
}

TEST(Soak, TheDeviceHoldsOnePackedCopy) {
  const auto budget = std::make_shared<Budget>();
  Soak(Device::Cpu({.memory = budget}), [&] { EXPECT_EQ(budget->held / kWeightBytes, 1); });
  EXPECT_EQ(budget->held, 0);
}

}  // namespace
}  // namespace stillgraph::test
