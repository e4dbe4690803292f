#include <thread>

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

Graph Statistics() {
  Builder b;
  const Value x = b.Placeholder("x", DType::kF64, {"n", 3});
  b.Fetch("total", Sum(x));
  b.Fetch("columns", Sum(x * x, {.axes = {0}}));
  b.Fetch("bins", Sum(Bucketize(x, T("f64 [1.5]"))));
  const Value weights = Softmax(MatMul(x, T("f64 [[1, 0], [0, 1], [1, 1]]")));
  b.Fetch("picked", Sum(Gather(weights, Gather(NonZero(x > 2.5), 0))));
  return Must(b.Build());
}

template <class Work>
void OnFourThreads(const Work& work) {
  std::vector<std::jthread> threads(4);
  for (int i = 0; i < 4; ++i) threads[i] = std::jthread(work, i);
}

TEST(Concurrency, ThreadsShareAnExecutorAndAnExecutable) {
  const Graph graph = Statistics();
  const Device device = Device::Cpu({.threads = 3});
  const Executable executable = Must(Compile(graph, device));
  Executor executor(device);
  OnFourThreads([&](int thread) {
    Context context(executable);
    for (int round = 0; round < 10; ++round) {
      const int64_t rows = 20000 + 100 * thread + round;
      const Tensor x = Repeated(T("f64 [[1, 2, 3]]"), rows);
      Tensor outputs[4];
      ASSERT_EQ(context.Run({x}, outputs), absl::OkStatus());
      EXPECT_EQ(*outputs[0].data<double>(), 6 * rows);
      EXPECT_EQ(*Must(executor.Run(graph, {{"x", x}}))["bins"].data<int64_t>(), 2 * rows);
    }
  });
}

TEST(Concurrency, FloatSumsHaveTheSameBitsForAnyThreadCount) {
  const Graph graph = Statistics();
  const Tensor x = Must(Tensor::Empty(DType::kF64, {300001, 3}));
  Random random(3);
  std::generate_n(x.mutable_data<double>(), x.element_count(),
                  [&] { return std::normal_distribution<double>()(random); });
  const NamedTensors alone = Must(Executor(Device::Cpu({.threads = 1})).Run(graph, {{"x", x}}));
  for (const int threads : {2, 3, 7, 40}) {
    const NamedTensors shared = Must(Executor(Device::Cpu({threads})).Run(graph, {{"x", x}}));
    for (const auto& [name, tensor] : alone) EXPECT_TRUE(Same(shared[name], tensor)) << threads;
  }
}

}  // namespace
}  // namespace stillgraph::test
