// Which kernels quantized products take on a GPU, and how much memory. The CPU, whose kernels share
// no code with these, says what the answers are.
#include "stillgraph/tests/engine/backends/cuda/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using internal::cuda::kRealF32, internal::cuda::kRealI8;
using Quantized = CudaTest;
using Types = std::vector<int>;

Tensor Numbers(DType dtype, const Sizes& sizes) {
  Random random(1);
  return SmallNumbers(dtype, sizes, random);
}

// Leaves the double with a record of the run alone.
AssertionResult GivesWhatTheCpuDoes(const Graph& graph, const Tensor& x) {
  const Device gpu = Gpu();
  Context on_cpu(Must(Compile(graph, Device::Cpu()))), on_gpu(Must(Compile(graph, gpu)));
  const Tensor feed = Must(x.ToDevice(gpu));
  Restart();
  return Same(Must(Must(RunOne(on_gpu, feed)).ToHost()), Must(RunOne(on_cpu, x)));
}

absl::Status Reserve(const Graph& graph, int64_t rows, int64_t limit) {
  return Context(Must(Compile(graph, Gpu(), {.memory_limit = limit}))).Reserve({{"n", rows}});
}

Graph IntegerLayer(const Tensor& weights) {
  Builder b;
  const Value x = b.Placeholder("x", kU8, {"n", weights.sizes()[0]});
  b.Fetch("y", Relu(DequantizeLinear(IntegerMatMul(x, b.Constant(weights), 3, 5), 0.25) + 1));
  return Must(b.Build());
}

TEST_F(Quantized, AnIntegerLayerIsOneProductOfBytesBetweenTwoKernels) {
  for (const DType dtype : {kI8, kU8}) {
    EXPECT_TRUE(GivesWhatTheCpuDoes(IntegerLayer(Numbers(dtype, {36, 20})), Numbers(kU8, {7, 36})));
    EXPECT_EQ(CudaDouble().OperandTypes(), Types{kRealI8});
    EXPECT_EQ(CudaDouble().KernelsRun().size(), 2);
  }
}

TEST_F(Quantized, BytesThatCublasCannotTakeHaveOurKernel) {
  for (const Sizes& sizes : {Sizes{35, 20}, Sizes{36, 21}}) {
    EXPECT_TRUE(
        GivesWhatTheCpuDoes(IntegerLayer(Numbers(kI8, sizes)), Numbers(kU8, {9, sizes[0]})));
    EXPECT_EQ(CudaDouble().OperandTypes(), Types{});
  }
  const ScopedVariable blas("STILLGRAPH_CUBLAS", "/absent/libcublas.so");
  EXPECT_TRUE(GivesWhatTheCpuDoes(IntegerLayer(Numbers(kI8, {36, 20})), Numbers(kU8, {7, 36})));
  EXPECT_EQ(CudaDouble().OperandTypes(), Types{});
}

TEST_F(Quantized, BytesThatACardRefusesHaveOurKernelToo) {
  const Graph graph = IntegerLayer(Numbers(kI8, {36, 20}));
  const NamedTensors feeds = {{"x", Numbers(kU8, {1, 36})}};
  CudaDouble().Fail("cublasGemmStridedBatchedEx_64", 0, internal::cuda::kBlasNotSupported);
  EXPECT_TRUE(Same(Must(Executor(Gpu()).Run(graph, feeds))["y"],
                   Must(Executor(Device::Cpu()).Run(graph, feeds))["y"]));
  EXPECT_EQ(CallsOf("cublasGemmStridedBatchedEx_64"), 1);
  EXPECT_EQ(CudaDouble().OperandTypes(), Types{});
}

TEST_F(Quantized, LayersStoreNoI32ButTheProductAtHand) {
  Builder b;
  Value x = b.Placeholder("x", kU8, {"n", 64});
  for (int layer = 0; layer < 3; ++layer)
    x = Cast(IntegerMatMul(x, b.Constant(Numbers(kI8, {64, 64})), 3, 5), kU8);
  b.Fetch("y", x);
  // Each element has four bytes in a product, and one in each of its factor and the result.
  constexpr int64_t kRows = 1 << 20, kWorkspace = 33 << 20;
  EXPECT_OK(Reserve(Must(b.Build()), kRows, kRows * 64 * 7 + kWorkspace));
}

TEST_F(Quantized, AGraphsOwnCastsOfBytesGoToCublasIfTheyAreAligned) {
  for (const int64_t start : {0, 1}) {
    Builder b;
    const Value x = Cast(Slice(b.Placeholder("x", kI8, {4, 12}), {1, start, start + 8}), kI32);
    b.Fetch("y", MatMul(x, Transpose(x)));
    EXPECT_TRUE(GivesWhatTheCpuDoes(Must(b.Build()), Numbers(kI8, {4, 12})));
    EXPECT_EQ(CudaDouble().OperandTypes(), Types(start == 0, kRealI8));
  }
}

TEST_F(Quantized, ASumOfBytesThatOverflowsWraps) {
  constexpr int64_t kDepth = 1 << 17;
  Builder b;
  const Value x = b.Placeholder("x", kI8, {4, kDepth});
  b.Fetch("y", IntegerMatMul(x, Transpose(x)));
  Tensor lowest = Must(Tensor::Empty(kI8, {4, kDepth}));
  std::fill_n(lowest.mutable_data<int8_t>(), lowest.element_count(), -128);
  // 2^17 terms of 2^14.
  EXPECT_EQ(
      Must(Must(Executor(Gpu()).Run(Must(b.Build()), {{"x", lowest}}))["y"].ToVector<int32_t>()),
      std::vector<int32_t>(16, INT32_MIN));
}

TEST_F(Quantized, AnIntegerConvIsOneProductOfBytesAtAnyBatch) {
  Builder b;
  b.Fetch("y", IntegerConv(b.Placeholder("x", kU8, {"n", 4, 7, 7}),
                           b.Constant(Numbers(kI8, {8, 4, 3, 3})), 3, std::nullopt,
                           {.before = {1}, .after = {1}}));
  const Graph graph = Must(b.Build());
  for (const int64_t batch : {1, 5}) {
    EXPECT_TRUE(GivesWhatTheCpuDoes(graph, Numbers(kU8, {batch, 4, 7, 7})));
    EXPECT_EQ(CudaDouble().OperandTypes(), Types{kRealI8});
  }
}

TEST_F(Quantized, PaddedIntegerConvsHaveOnePassBetweenThem) {
  for (const int weights_zero : {0, 5}) {
    Builder b;
    Value x = b.Placeholder("x", kU8, {"n", 16, 5, 5});
    for (int layer = 0; layer < 2; ++layer) {
      x = Cast(IntegerConv(x, b.Constant(Numbers(kI8, {16, 16, 3, 3})), 3, weights_zero,
                           {.before = {1}, .after = {1}}),
               kU8);
    }
    b.Fetch("y", x);
    EXPECT_TRUE(GivesWhatTheCpuDoes(Must(b.Build()), Numbers(kU8, {2, 16, 5, 5})));
    const size_t products = weights_zero == 0 ? 2 : 4;
    EXPECT_EQ(CudaDouble().OperandTypes(), Types(products, kRealI8));
    // Each product has its im2col, and each layer a pass. The image takes a pass and two
    // transposes.
    EXPECT_EQ(CudaDouble().KernelsRun().size(), products + 2 + 3);
  }
}

TEST_F(Quantized, IntegerConvsThatCublasCannotTakeHaveOurKernels) {
  const auto agrees = [](const Sizes& weights, int64_t groups) {
    Builder b;
    const int64_t channels = weights[1] * groups;
    b.Fetch("y", IntegerConv(b.Placeholder("x", kU8, {"n", channels, 7, 7}),
                             b.Constant(Numbers(kI8, weights)), 3, 5,
                             {.before = {1}, .groups = groups}));
    EXPECT_TRUE(GivesWhatTheCpuDoes(Must(b.Build()), Numbers(kU8, {2, channels, 7, 7})));
    EXPECT_EQ(CudaDouble().OperandTypes(), Types{});
  };
  agrees({8, 3, 3, 3}, 1);
  agrees({18, 4, 3, 3}, 2);
  agrees({6, 1, 3, 3}, 6);
  const ScopedVariable blas("STILLGRAPH_CUBLAS", "/absent/libcublas.so");
  agrees({8, 4, 3, 3}, 1);
}

TEST_F(Quantized, WindowsThatCouldBeAViewAreCopiedForCublas) {
  for (const Sizes& filters : {Sizes{8, 12, 1}, Sizes{8, 1, 12}}) {
    Builder b;
    b.Fetch("y", IntegerConv(b.Placeholder("x", kU8, {"n", filters[1], 21}),
                             b.Constant(Numbers(kI8, filters))));
    EXPECT_TRUE(GivesWhatTheCpuDoes(Must(b.Build()), Numbers(kU8, {2, filters[1], 21})));
    EXPECT_EQ(CudaDouble().OperandTypes(), Types{kRealI8});
  }
}

// With scales of 1 or 2 the sums are whole numbers, which are exact in any order.
Graph PackedLayer(int64_t depth, int64_t columns, bool by_columns) {
  Builder b;
  const int64_t blocks = depth / 32;
  const Tensor weights =
      Numbers(kU8, by_columns ? Sizes{columns, blocks, 16} : Sizes{depth, (columns + 1) / 2});
  const Value odd =
      b.Constant(Numbers(kF32, by_columns ? Sizes{columns, blocks} : Sizes{blocks, columns})) > 50;
  b.Fetch("y", QuantizedMatMul(b.Placeholder("x", kF32, {"n", depth}), b.Constant(weights),
                               Cast(odd, kF32) + 1));
  return Must(b.Build());
}

TEST_F(Quantized, FourBitsByAFewRowsAreOneKernelAndStayPacked) {
  for (const bool by_columns : {true, false}) {
    for (const int64_t rows : {1, 6, 16}) {
      EXPECT_TRUE(
          GivesWhatTheCpuDoes(PackedLayer(288, 21, by_columns), Numbers(kF32, {rows, 288})));
      EXPECT_EQ(CudaDouble().KernelsRun(), Strings{"MultiplyPackedKernel"});
      EXPECT_EQ(CudaDouble().OperandTypes(), Types{});
    }
    // As floats, the weights would take 4 MB.
    EXPECT_OK(Reserve(PackedLayer(1024, 1024, by_columns), 1, 100'000));
  }
}

TEST_F(Quantized, FourBitsByManyRowsAreUnpackedAPartAtATime) {
  for (const bool by_columns : {true, false}) {
    // 2,048 of these columns fill the scratch.
    EXPECT_TRUE(
        GivesWhatTheCpuDoes(PackedLayer(4096, 2061, by_columns), Numbers(kF32, {17, 4096})));
    EXPECT_EQ(CudaDouble().OperandTypes(), Types(2, kRealF32));
    // As floats, the weights would take 134 MB.
    EXPECT_OK(Reserve(PackedLayer(16384, 2048, by_columns), 17, 50'000'000));
  }
}

}  // namespace
}  // namespace stillgraph::test
