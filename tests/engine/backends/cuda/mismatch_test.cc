// Feeds, outputs and streams in the wrong place, and the Executor, which puts them in the right
// one.
#include <algorithm>
#include <chrono>
#include <stop_token>

#include "stillgraph/tests/engine/backends/cuda/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Mismatch = CudaTest;
using DeviceExecutor = CudaTest;
using Interruption = CudaTest;
using std::chrono::steady_clock;

TEST_F(Mismatch, IsRefusedAndLeavesTheContextUsable) {
  const Device gpu = Gpu(), other = Gpu(1);
  Context context(Must(Compile(Affine(), gpu, {.feeds = {"x"}, .fetches = {"y", "y"}})));
  const Stream stream = Must(Stream::Create(gpu));
  const Tensor memory = On(gpu, "f32 [1, 2, 0, 0, 0, 0]");
  const auto at = [&](int first) { return Must(memory.Slice(0, first, first + 2)); };
  const Tensor spaced = Must(Tensor::WrapOnDevice(gpu, kF32, at(2).device_data(), {2}, {2}));
  const std::vector<std::tuple<Tensor, Tensor, std::string>> cases = {
      {T("f32 [1, 2]"), at(2),
       R"(feed "x": expected a tensor on cuda:0, got one on the host; ToDevice copies it)"},
      {PinnedFor(gpu, "f32 [1, 2]"), at(2), "expected a tensor on cuda:0, got one on the host"},
      {On(other, "f32 [1, 2]"), at(2), R"("x": expected a tensor on cuda:0, got one on cuda:1)"},
      {Tensor(), at(2), R"(missing feed "x": expected f32[n])"},
      {On(gpu, "i32 [1, 2]"), at(2), R"(feed "x": expected f32[n])"},
      {On(gpu, "f32 [[1, 2]]"), at(2), "got f32[1,2]"},
      {at(0), T("f32 [0, 0]"), R"(output "y": expected a tensor on cuda:0, got one on the host)"},
      {at(0), On(other, "f32 [0, 0]"), R"("y": expected a tensor on cuda:0, got one on cuda:1)"},
      {at(0), On(gpu, "f32 [0]"), R"(output "y": the result is f32[2], but there is room for)"},
      {at(0), On(gpu, "i32 [0, 0]"), R"(output "y": expected f32[2], got i32[2])"},
      {at(0), spaced, R"(output "y": expected dense memory, got strides [2])"},
      {at(0), at(1), R"(output "y": overlaps feed "x")"},
      {at(0), at(3), R"(output "y": overlaps output "y")"},
  };
  for (const auto& [feed, output, words] : cases) {
    Tensor wrong[] = {output, at(4)}, right[] = {at(2), at(4)};
    for (const absl::Status& status :
         {context.Run({feed}, wrong), context.Run({feed}, wrong, stream)}) {
      EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
      EXPECT_TRUE(Fails(status, words));
    }
    EXPECT_EQ(CudaDouble().Queued(), 0);
    EXPECT_TRUE(Holds(memory, "f32 [1, 2, 0, 0, 0, 0]"));
    ASSERT_OK(context.Run({at(0)}, right));
    EXPECT_TRUE(Holds(memory, "f32 [1, 2, 3, 5, 3, 5]"));
    ASSERT_OK(Filled(4, 0).CopyTo(Must(memory.Slice(0, 2, 6))));
  }
}

TEST_F(Mismatch, TheHostsDevicesRefuseWhatIsOnAGpu) {
  const Device gpu = Gpu();
  for (const Device& device : {Device::Cpu(), Device::Reference()}) {
    Context context(Must(Compile(Affine(), device, {.feeds = {"x"}})));
    EXPECT_TRUE(Holds(Must(RunOne(context, PinnedFor(gpu, "f32 [1]"))), "f32 [3]"));
    EXPECT_TRUE(Fails(RunOne(context, On(gpu, "f32 [1]")),
                      R"(feed "x": expected a tensor on the host, got one on cuda:0)"));
    Tensor output = On(gpu, "f32 [0]");
    EXPECT_TRUE(Fails(context.Run({T("f32 [1]")}, {&output, 1}),
                      R"(output "y": expected a tensor on the host, got one on cuda:0)"));
    EXPECT_TRUE(Fails(RunOne(context, T("f32 [1]"), Must(Stream::Create(gpu))),
                      "expected a stream of " + device.name() + ", got one of cuda:0"));
    EXPECT_TRUE(Holds(Must(RunOne(context, T("f32 [2]"))), "f32 [5]"));
  }
}

TEST_F(Mismatch, AStreamMustBeOfTheSameGpuButNotOfTheSameHandle) {
  Context context(Must(Compile(Affine(), Gpu(1), {.feeds = {"x"}})));
  const Tensor x = On(Gpu(1), "f32 [1]");
  for (const Device& device : {Gpu(0), Device::Cpu()}) {
    EXPECT_TRUE(Fails(RunOne(context, x, Must(Stream::Create(device))),
                      "expected a stream of cuda:1, got one of " + device.name()));
  }
  const Stream stream = Must(Stream::Create(Gpu(1)));
  Tensor y = On(Gpu(1), "f32 [0]");
  ASSERT_OK(context.Run({x}, {&y, 1}, stream));
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Holds(y, "f32 [3]"));
}

TEST_F(Mismatch, AnOutputOfMeasuredSizeIsCheckedToo) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Positives(), gpu)));
  const Tensor x = On(gpu, "f32 [1, -1, 2]");
  Tensor on_host = T("f32 [0, 0]"), small = On(gpu, "f32 [0]"), roomy = On(gpu, "f32 [0, 0, 0]");
  EXPECT_TRUE(Fails(context.Run({x}, {&on_host, 1}), "expected a tensor on cuda:0"));
  EXPECT_TRUE(Fails(context.Run({x}, {&small, 1}), "there is room for only 1 element"));
  ASSERT_OK(context.Run({x}, {&roomy, 1}));
  EXPECT_TRUE(Holds(roomy, "f32 [2, 4]"));
}

TEST_F(Mismatch, ADefaultIsOnTheDeviceAlready) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Affine(), gpu)));
  const Tensor x = On(gpu, "f32 [1, 2]"), offset = On(gpu, "f32 10");
  Tensor y;
  Restart();
  ASSERT_OK(context.Run({x, offset}, {&y, 1}));
  EXPECT_EQ(y.place(), "cuda:0");
  EXPECT_TRUE(Holds(y, "f32 [12, 14]"));
  ASSERT_OK(context.Run({x, Tensor()}, {&y, 1}));
  EXPECT_TRUE(Holds(y, "f32 [3, 5]"));
  EXPECT_EQ(CallsOf("cuMemcpyHtoDAsync_v2"), 0);
}

TEST_F(DeviceExecutor, CopiesFeedsFromAnywhereAndResultsToTheHost) {
  const Graph graph = Affine();
  for (const Device& device : {Gpu(), Device::Cpu()}) {
    Executor executor(device);
    const float memory[] = {2, 0, 1};
    for (const Tensor& x :
         {T("f32 [1, 2]"), Must(Tensor::Wrap(memory + 2, {2}, {-2})), On(Gpu(0), "f32 [1, 2]"),
          On(Gpu(1), "f32 [1, 2]"), PinnedFor(Gpu(), "f32 [1, 2]")}) {
      const Tensor y = Must(executor.Run(graph, {{"x", x}}))["y"];
      ASSERT_TRUE(y.on_host());
      EXPECT_TRUE(Same(y, T("f32 [3, 5]")));
    }
    EXPECT_TRUE(Fails(executor.Run(graph, {{"x", T("i32 [1]")}}), R"(feed "x": expected f32[n])"));
    EXPECT_TRUE(Holds(Must(executor.Run(graph, {{"x", T("f32[0]")}}))["y"], "f32[0]"));
  }
}

TEST_F(DeviceExecutor, ChainsRunsWithoutTouchingTheHost) {
  const Graph graph = Affine();
  Executor executor(Gpu(), {.keep_on_device = true});
  const Tensor first = Must(executor.Run(graph, {{"x", T("f32 [0, 1]")}}))["y"];
  Restart();
  Tensor x = first;
  for (int i = 0; i < 3; ++i) x = Must(executor.Run(graph, {{"x", x}}))["y"];
  EXPECT_EQ(x.place(), "cuda:0");
  for (const std::string& call : CudaDouble().Calls()) EXPECT_FALSE(call.starts_with("cuMemcpy"));
  EXPECT_TRUE(Holds(x, "f32 [15, 31]"));
  EXPECT_TRUE(Holds(first, "f32 [1, 3]"));
}

TEST_F(DeviceExecutor, EvalGivesItsResultOnTheHost) {
  Builder b;
  const Tensor y = Must(Eval(b.Constant(T("f32 [1, 2]")) * 2, Gpu()));
  ASSERT_TRUE(y.on_host());
  EXPECT_TRUE(Same(y, T("f32 [2, 4]")));
}

TEST_F(Interruption, BeforeARunLaunchesNothing) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Running(), gpu)));
  const Tensor x = On(gpu, "f32 [1, 2, 3]");
  std::stop_source source;
  source.request_stop();
  Tensor y;
  EXPECT_TRUE(absl::IsCancelled(context.Run({x}, {&y, 1}, {.stop = source.get_token()})));
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(context.Run({x}, {&y, 1}, {.deadline = steady_clock::now()})));
  EXPECT_TRUE(y.is_null());
  EXPECT_EQ(CallsOf("cuLaunchKernel"), 0);
  EXPECT_TRUE(Holds(Must(RunOne(context, x)), "f32 [2, 6, 12]"));
}

// Otherwise all would be queued at once, and a later request could take none of it back.
TEST_F(Interruption, IfPossibleMakesARunWaitBetweenSegmentsOfSteps) {
  Builder b;
  Value value = b.Placeholder("x", kF32, {"n"});
  for (int i = 0; i < 40; ++i) value = CumulativeSum(value);
  b.Fetch("y", value);
  const Device gpu = Gpu();
  Context context(Must(Compile(Must(b.Build()), gpu)));
  const Tensor x = On(gpu, "f32 [1, 0, 0]");
  const std::stop_source source;
  Tensor y;
  for (const char* launch : {"cuLaunchKernel", "cuGraphLaunch", "cuGraphLaunch"}) {
    Restart();
    ASSERT_OK(context.Run({x}, {&y, 1}, {.stop = source.get_token()}));
    const Strings calls = CudaDouble().Calls();
    const auto wait =
        std::find(std::ranges::find(calls, launch), calls.end(), "cuStreamSynchronize");
    EXPECT_GT(std::count(wait, calls.end(), launch), 0);
    EXPECT_TRUE(Holds(y, "f32 [1, 40, 820]"));
  }
}

TEST_F(Interruption, PartWayLeavesNothingQueuedAndTheContextUsable) {
  Builder b;
  Value value = b.Placeholder("x", kF32, {"n"});
  for (int i = 0; i < 40; ++i) value = CumulativeSum(value);
  b.Fetch("y", value);
  const Device gpu = Gpu();
  Context context(Must(Compile(Must(b.Build()), gpu)));
  const Tensor x = On(gpu, "f32 [1, 0, 0]");
  // However fast the machine is, one of these deadlines falls within the run.
  int ended_part_way = 0;
  for (std::chrono::microseconds allowed(10);; allowed += allowed / 4) {
    Restart();
    Tensor y;
    const absl::Status status =
        context.Run({x}, {&y, 1}, {.deadline = steady_clock::now() + allowed});
    EXPECT_EQ(CudaDouble().Queued(), 0);
    if (status.ok()) {
      EXPECT_TRUE(Holds(y, "f32 [1, 40, 820]"));
      break;
    }
    ASSERT_TRUE(absl::IsDeadlineExceeded(status)) << status;
    EXPECT_TRUE(y.is_null());
    ended_part_way += !CudaDouble().KernelsRun().empty();
  }
  EXPECT_GT(ended_part_way, 0);
}

}  // namespace
}  // namespace stillgraph::test
