// Which convolutions go to cuDNN, and what happens to those that it declines. The double fails a
// test that runs an engine with a harmful note.
#include "stillgraph/tests/engine/backends/cuda/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Cudnn = CudaTest;

constexpr int kNotSupported = 3002, kSublibraryMissing = 1008, kNoDeviceMemory = 4004;

struct Layer {
  DType dtype = kF16;
  Sizes weights = {8, 4, 3, 3};
  ConvOptions options = {.before = {1}, .after = {1}};
  bool has_bias = true;

  int64_t channels() const { return weights[1] * options.groups; }

  Graph Build() const {
    Builder b;
    Random random(1);
    const auto constant = [&](const Sizes& sizes) {
      return b.Constant(SmallNumbers(dtype, sizes, random));
    };
    Shape shape(weights.size(), 7);
    shape[0] = "n";
    shape[1] = channels();
    const Value x = b.Placeholder("x", dtype, shape), filters = constant(weights);
    b.Fetch("y", Relu(has_bias ? Conv(x, filters, constant({weights[0]}), options)
                               : Conv(x, filters, std::nullopt, options)));
    return Must(b.Build());
  }

  Tensor Image(int64_t batch = 2) const {
    Sizes sizes(weights.size(), 7);
    sizes[0] = batch;
    sizes[1] = channels();
    Random random(2);
    return SmallNumbers(dtype, sizes, random);
  }

  absl::StatusOr<Tensor> Run(const Device& device) const {
    SG_ASSIGN_OR_RETURN(const NamedTensors fetched,
                        Executor(device).Run(Build(), {{"x", Image()}}));
    return fetched["y"].ToHost();
  }

  // Sums of small whole numbers are exact in any order.
  ::testing::AssertionResult IsRightOn(const Device& device) const {
    return Same(Must(Run(device)), Must(Run(Device::Reference())));
  }
};

int64_t Convolutions() { return CallsOf("cudnnBackendExecute"); }

TEST_F(Cudnn, TakesSixteenBitsWithTheirBias) {
  const Device gpu = Gpu();
  for (const Layer& layer : std::initializer_list<Layer>{
           {},
           {.dtype = kBF16},
           {.has_bias = false},
           {.weights = {8, 4, 1, 1}, .options = {}},
           {.weights = {8, 4, 3}},
           {.weights = {8, 4, 2, 3, 1}, .options = {.stride = {1, 2, 3}, .dilation = {2, 1, 1}}},
           {.weights = {6, 1, 3, 3}, .options = {.groups = 6}},
           {.weights = {12, 2, 2, 3},
            .options = {.stride = {1, 2}, .dilation = {3, 1}, .groups = 2}},
           // No window reaches the last column of the margin.
           {.options = {.stride = {2}, .before = {1}, .after = {2}}},
       }) {
    Restart();
    EXPECT_TRUE(layer.IsRightOn(gpu));
    EXPECT_EQ(Convolutions(), 1);
    EXPECT_EQ(CudaDouble().OperandTypes(), std::vector<int>());
  }
}

TEST_F(Cudnn, DoesNotSplitAConvolutionThatTwoBiasesShare) {
  Builder b;
  const Value x = b.Placeholder("x", kF16, {1, 2, 1}), weights = b.Constant(T("f16 [[[1], [1]]]"));
  b.Fetch("y", Conv(x, weights, T("f16 [1]")) * Conv(x, weights, T("f16 [2]")));
  const auto fetched = Executor(Gpu()).Run(Must(b.Build()), {{"x", T("f16 [[[1], [2]]]")}});
  EXPECT_TRUE(Holds(Must(fetched)["y"], "f16 [[[20]]]"));
  EXPECT_EQ(Convolutions() + std::ssize(CudaDouble().OperandTypes()), 1);
}

TEST_F(Cudnn, TakesF32OnlyIfItMayBeRounded) {
  const Layer layer{.dtype = kF32};
  EXPECT_TRUE(layer.IsRightOn(Gpu()));
  EXPECT_EQ(CallsOf("cudnnCreate"), 0);
  EXPECT_TRUE(layer.IsRightOn(Gpu(0, {.tf32 = true})));
  EXPECT_EQ(Convolutions(), 1);
}

TEST_F(Cudnn, LeavesWhatItDeclinesToOurKernels) {
  const Device gpu = Gpu();
  EXPECT_TRUE(Layer{.options = {.after = {2}}}.IsRightOn(gpu));
  EXPECT_TRUE(
      (Layer{.weights = {6, 1, 3, 3}, .options = {.after = {2}, .groups = 6}}.IsRightOn(gpu)));
  EXPECT_EQ(Convolutions(), 0);
  CudaDouble().Fail("cudnnBackendExecute", 0, kNotSupported);
  EXPECT_TRUE((Layer{.weights = {8, 4, 1, 1}, .options = {}}.IsRightOn(gpu)));
  CudaDouble().Fail("cudnnBackendFinalize", 0, kSublibraryMissing);
  EXPECT_TRUE(Layer().IsRightOn(gpu));
  EXPECT_EQ(Convolutions(), 1);
}

// 2048 + 1 is no f16, so a product that was rounded before its bias would give 2048.
TEST_F(Cudnn, AddsTheBiasBeforeItRoundsAndSoDoOurKernels) {
  Builder b;
  b.Fetch("y", Conv(b.Placeholder("x", kF16, {1, 2, 1}), T("f16 [[[1], [1]]]"), T("f16 [1]")));
  const Graph graph = Must(b.Build());
  for (const bool declines : {false, true}) {
    if (declines) CudaDouble().Fail("cudnnBackendExecute", 0, kNotSupported);
    const auto fetched = Executor(Gpu()).Run(graph, {{"x", T("f16 [[[2048], [1]]]")}});
    EXPECT_TRUE(Holds(Must(fetched)["y"], "f16 [[[2050]]]"));
  }
  EXPECT_EQ(Convolutions(), 2);
}

TEST_F(Cudnn, MayBeTurnedOffOrMissingButNotIfItIsNamed) {
  EXPECT_TRUE(Layer().IsRightOn(Gpu(0, {.cudnn = false})));
  EXPECT_EQ(CallsOf("cudnnCreate"), 0);
  {
    const ScopedVariable unnamed("STILLGRAPH_CUDNN", "");
    EXPECT_TRUE(Layer().IsRightOn(Gpu()));
  }
  EXPECT_EQ(Convolutions(), 0);
  const ScopedVariable named("STILLGRAPH_CUDNN", "/absent/library.so");
  EXPECT_TRUE(Fails(Layer().Run(Gpu()), "cannot load cuDNN (/absent/library.so"));
}

TEST_F(Cudnn, ALackOfMemoryIsReportedAndChangesNoLaterRun) {
  ASSERT_TRUE(Layer().IsRightOn(Gpu()));
  std::map<std::string, int> counts;
  for (const std::string& call : CudaDouble().Calls()) {
    if (call.starts_with("cudnn") && !absl::StrContains(call, "Destroy")) ++counts[call];
  }
  counts.erase("cudnnCreate");
  const Tensor expected = Must(Layer().Run(Device::Reference()));
  for (const auto& [symbol, count] : counts) {
    for (const int nth : {0, count / 2, count - 1}) {
      const Device gpu = Gpu();
      Context context(Must(Compile(Layer().Build(), gpu)));
      const Tensor x = Must(Layer().Image().ToDevice(gpu));
      CudaDouble().Fail(symbol, nth, kNoDeviceMemory);
      EXPECT_TRUE(absl::IsResourceExhausted(RunOne(context, x).status())) << symbol << nth;
      Restart();
      EXPECT_TRUE(Same(Must(Must(RunOne(context, x)).ToHost()), expected));
      EXPECT_EQ(Convolutions(), 1);
    }
  }
}

TEST_F(Cudnn, PlansEachSizeOnceAndIsReplayed) {
  const Device gpu = Gpu();
  const Executable executable = Must(Compile(Layer().Build(), gpu));
  const Tensor x = Must(Layer().Image().ToDevice(gpu));
  Context first(executable), second(executable);
  const Tensor expected = Must(Must(RunOne(first, x)).ToHost());
  Restart();
  Tensor y;
  for (int i = 0; i < 5; ++i) ASSERT_OK(second.Run({x}, {&y, 1}));
  EXPECT_EQ(CallsOf("cudnnBackendGetAttribute"), 0);
  EXPECT_EQ(CallsOf("cuGraphLaunch"), 4);
  EXPECT_TRUE(Same(Must(y.ToHost()), expected));
  EXPECT_EQ(Must(RunOne(first, Must(Layer().Image(0).ToDevice(gpu)))).element_count(), 0);
}

TEST_F(Cudnn, KeepsABoundedNumberOfPlansAndThoseThatItsGraphsNeed) {
  Builder b;
  b.Fetch("y", Relu(Conv(b.Placeholder("x", kF16, {1, 1, "n"}), T("f16 [[[2]]]"))));
  const Device gpu = Gpu();
  const Executable executable = Must(Compile(Must(b.Build()), gpu));
  Context replaying(executable), other(executable);
  const Tensor one = On(gpu, "f16 [[[1]]]"), two = On(gpu, "f16 [[[1, 2]]]");
  Tensor y, z;
  for (int i = 0; i < 2; ++i) ASSERT_OK(replaying.Run({one}, {&y, 1}));
  ASSERT_OK(replaying.Run({two}, {&z, 1}));
  // The work itself is left out, and the tensor needs no values.
  constexpr int64_t kSizes = 1100;
  const Tensor room = Must(Tensor::Empty(kF16, {1, 1, kSizes}, gpu));
  CudaDouble().Ignore("cudnnBackendExecute");
  CudaDouble().Ignore("cuLaunchKernel");
  for (int64_t n = 3; n < kSizes; ++n) ASSERT_OK(RunOne(other, Must(room.Slice(2, 0, n))).status());
  EXPECT_LT(LiveCount("cuDNN descriptor"), kSizes);
  Restart();
  ASSERT_OK(replaying.Run({one}, {&y, 1}));
  EXPECT_EQ(CallsOf("cuGraphLaunch"), 1);
  EXPECT_TRUE(Holds(y, "f16 [[[2]]]"));
}

}  // namespace
}  // namespace stillgraph::test
