// Work on streams: its order, what it keeps alive, and streams of the caller's own.
#include "stillgraph/tests/engine/backends/cuda/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Streams = CudaTest;
using CallersStream = CudaTest;
namespace cuda = internal::cuda;

TEST_F(Streams, CopiesAndRunsReturnBeforeTheyAreDone) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Running(), gpu)));
  const Stream stream = Must(Stream::Create(gpu));
  const Tensor in = PinnedFor(gpu, "f32 [1, 2, 3]"), out = PinnedFor(gpu, "f32 [0, 0, 0]");
  const Tensor x = Must(Tensor::Empty(kF32, {3}, gpu)), z = Must(Tensor::Empty(kF32, {3}, gpu));
  ASSERT_OK(in.CopyTo(x, stream));
  EXPECT_EQ(CudaDouble().Queued(), 1);
  ASSERT_OK(Must(RunOne(context, x, stream)).CopyTo(z, stream));
  ASSERT_OK(z.CopyTo(out, stream));
  EXPECT_GE(CudaDouble().Queued(), 5);
  EXPECT_EQ(CudaDouble().KernelsRun(), Strings());
  EXPECT_TRUE(Holds(out, "f32 [0, 0, 0]"));
  ASSERT_OK(stream.Synchronize());
  EXPECT_EQ(CudaDouble().Queued(), 0);
  EXPECT_TRUE(Holds(out, "f32 [2, 6, 12]"));
}

TEST_F(Streams, OrdinaryHostMemoryIsDoneWithWhenACopyReturns) {
  const Device gpu = Gpu();
  const Stream stream = Must(Stream::Create(gpu));
  const Tensor there = Must(Tensor::Empty(kI32, {5}, gpu)), one = T("i32 [0]");
  for (int i = 0; i < 5; ++i) {
    *one.mutable_data<int32_t>() = i;
    ASSERT_OK(one.CopyTo(Must(there.Slice(0, i, i + 1)), stream));
  }
  const Tensor back = T("i32 [9, 9, 9, 9, 9]");
  ASSERT_OK(there.CopyTo(back, stream));
  EXPECT_TRUE(Holds(back, "i32 [0, 1, 2, 3, 4]"));
}

TEST_F(Streams, CopiesOfViewsKeepTheirPlaceInTheOrder) {
  const Device gpu = Gpu();
  const Stream stream = Must(Stream::Create(gpu));
  const Tensor pinned = PinnedFor(gpu, "i32 [[0, 0], [0, 0]]"), square = Must(pinned.ToDevice(gpu));
  const Tensor left = On(gpu, "i32 [[0], [0]]"), right = Must(left.Copy());
  ASSERT_OK(On(gpu, "i32 [[1, 2], [3, 4]]").CopyTo(pinned, stream));
  ASSERT_OK(Must(pinned.Slice(1, 0, 1)).CopyTo(left, stream));
  ASSERT_OK(pinned.CopyTo(square, stream));
  ASSERT_OK(Must(square.Slice(1, 1, 2)).CopyTo(right, stream));
  ASSERT_OK(left.CopyTo(Must(pinned.Slice(1, 1, 2)), stream));
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Holds(left, "i32 [[1], [3]]"));
  EXPECT_TRUE(Holds(right, "i32 [[2], [4]]"));
  EXPECT_TRUE(Holds(pinned, "i32 [[1, 1], [3, 3]]"));
}

TEST_F(Streams, QueuedWorkKeepsAllThatItNeeds) {
  const Stream stream = Must(Stream::Create(Gpu()));
  const Tensor out = PinnedFor(stream.device(), "f32 [[0, 0]]");
  {
    const Device gpu = Gpu();
    Context context(Must(Compile(Product(), gpu)));
    ASSERT_OK(Must(RunOne(context, On(gpu, "f32 [[1, 10]]"), stream)).CopyTo(out, stream));
    // Nothing else refers to these.
    Must(RunOne(context, On(gpu, "f32 [[1, 10]]"), stream));
    ASSERT_OK(PinnedFor(gpu, "f32 [1]").CopyTo(On(gpu, "f32 [0]"), stream));
    ASSERT_OK(On(gpu, "f32 [1]").CopyTo(PinnedFor(gpu, "f32 [0]"), stream));
  }
  EXPECT_EQ(CudaDouble().KernelsRun(), Strings());
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Holds(out, "f32 [[32, 43]]"));
  EXPECT_EQ(LiveCount("allocation"), 0);
  EXPECT_EQ(LiveCount("module"), 0);
}

TEST_F(Streams, ThePoolLendsNoMemoryThatWorkStillNeeds) {
  const Device gpu = Gpu(0, {});
  Context context(Must(Compile(Running(), gpu)));
  const Stream stream = Must(Stream::Create(gpu));
  const Tensor y = Must(RunOne(context, On(gpu, "f32 [1, 2]"), stream));
  const Tensor next = On(gpu, "f32 [7, 7]");
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Holds(y, "f32 [2, 6]"));
}

TEST_F(Streams, TheLastHandleWaits) {
  const Tensor out = PinnedFor(Gpu(), "f32 [0]");
  std::optional<Stream> first = Must(Stream::Create(Gpu())), second = first;
  ASSERT_OK(On(Gpu(), "f32 [5]").CopyTo(out, *first));
  first.reset();
  EXPECT_EQ(CudaDouble().Queued(), 1);
  second = Must(Stream::Create(Device::Cpu()));
  EXPECT_TRUE(Holds(out, "f32 [5]"));
}

TEST_F(Streams, ARunOfAVariantFollowsTheContextsQueuedRun) {
  const Device gpu = Gpu();
  Builder b;
  b.Fetch("sum", b.Placeholder("x", kF32, {"n"}) + b.Placeholder("y", kF32, {"m"}));
  Context context(Must(Compile(Must(b.Build()), gpu, {.recompile = true})));
  const Stream stream = Must(Stream::Create(gpu));
  const Tensor pair = On(gpu, "f32 [1, 2]"), one = On(gpu, "f32 [10]");
  Tensor first = On(gpu, "f32 [0, 0]"), second = On(gpu, "f32 [0, 0]");
  ASSERT_OK(context.Run({first, one}, {&second, 1}));  // This compiles the variant for m = 1.
  ASSERT_OK(context.Run({pair, pair}, {&first, 1}, stream));
  ASSERT_OK(context.Run({first, one}, {&second, 1}));
  EXPECT_TRUE(Holds(second, "f32 [12, 14]"));
}

TEST_F(Streams, WorkingMemoryGrowsUnderQueuedRuns) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Running(), gpu)));
  const Stream stream = Must(Stream::Create(gpu));
  std::vector<Tensor> results;
  for (const int n : {2, 2, 300, 5000}) {
    results.push_back(Must(RunOne(context, Must(Filled(n, 1).ToDevice(gpu)), stream)));
  }
  ASSERT_OK(context.Reserve({{"n", 100000}}));
  EXPECT_EQ(CudaDouble().KernelsRun(), Strings());
  ASSERT_OK(stream.Synchronize());
  for (const Tensor& y : results) EXPECT_EQ(Must(y.ToVector<float>()).back(), 2 * y.sizes()[0]);
}

TEST_F(Streams, AContextsRunsKeepTheirOrderAcrossStreamsAndBlockingRuns) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Running(), gpu)));
  const Stream first = Must(Stream::Create(gpu)), second = Must(Stream::Create(gpu));
  const Tensor a = Must(RunOne(context, On(gpu, "f32 [1, 0]"), first));
  const Tensor b = Must(RunOne(context, a, second)), c = Must(RunOne(context, b, first));
  EXPECT_EQ(CudaDouble().KernelsRun(), Strings());
  EXPECT_TRUE(Holds(Must(RunOne(context, c)), "f32 [16, 64]"));
  // The stream of the last run may be gone.
  const Tensor d = Must(RunOne(context, a, Must(Stream::Create(gpu))));
  EXPECT_TRUE(Holds(Must(RunOne(context, d)), "f32 [8, 24]"));
}

TEST_F(Streams, OnlySoManyRunsAreInFlight) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Affine(), gpu, {.feeds = {"offset", "x"}})));
  const Stream stream = Must(Stream::Create(gpu));
  const Tensor offset = On(gpu, "f32 1");
  std::vector<Tensor> results(200);
  for (int i = 0; i < 200; ++i) {
    ASSERT_OK(context.Run({offset, Must(Filled(1, i).ToDevice(gpu))}, {&results[i], 1}, stream));
    ASSERT_EQ(CudaDouble().Queued(), std::min(i + 1, 64));
  }
  // The results, the feeds of the runs in flight, the offset and its default.
  EXPECT_LE(LiveCount("allocation"), 200 + 64 + 2);
  ASSERT_OK(stream.Synchronize());
  for (int i = 0; i < 200; ++i) EXPECT_EQ(Must(results[i].ToVector<float>())[0], 2 * i + 1);
}

TEST_F(Streams, ARunWaitsOnlyForTheSizeThatDependsOnValues) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Positives(), gpu)));
  const Stream stream = Must(Stream::Create(gpu));
  const Tensor x = Must(Tensor::Empty(kF32, {3}, gpu));
  const std::pair<const char*, const char*> runs[] = {{"f32 [1, -1, 2]", "f32 [2, 4]"},
                                                      {"f32 [0, 0, 0]", "f32[0]"},
                                                      {"f32 [0, 3, 4]", "f32 [6, 8]"},
                                                      {"f32 [5, 6, 7]", "f32 [10, 12, 14]"}};
  std::vector<Tensor> results;
  for (const auto& [values, expected] : runs) {
    ASSERT_OK(PinnedFor(gpu, values).CopyTo(x, stream));
    results.push_back(Must(RunOne(context, x, stream)));
    EXPECT_EQ(results.back().sizes(), T(expected).sizes());
  }
  EXPECT_GT(CudaDouble().Queued(), 0);
  ASSERT_OK(stream.Synchronize());
  for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(Holds(results[i], runs[i].second));
}

TEST_F(Streams, OnTheHostWorkIsDoneAtOnce) {
  for (const Device& device : {Device::Cpu(), Device::Reference()}) {
    const Stream stream = Must(Stream::Create(device));
    EXPECT_EQ(stream.handle(), nullptr);
    Context context(Must(Compile(Lookup(), device)));
    const Tensor x = T("i32 [0]");
    ASSERT_OK(T("i32 [2]").CopyTo(x, stream));
    EXPECT_TRUE(Holds(Must(RunOne(context, x, stream)), "f32 [20]"));
    EXPECT_TRUE(Fails(RunOne(context, T("i32 [4]"), stream), "index 4"));
    EXPECT_OK(stream.Synchronize());
    EXPECT_TRUE(Fails(Stream::Wrap(device, nullptr), device.name() + " has none"));
  }
  EXPECT_EQ(CudaDouble().Calls(), Strings());
}

TEST_F(CallersStream, IsInOrderWithTheCallersOwnWork) {
  const Caller caller;
  const auto own = caller.NewStream();
  const Device gpu = Gpu();
  for (const cuda::StreamHandle handle : {own->get(), cuda::StreamHandle()}) {
    Context context(Must(Compile(Lookup(), gpu)));
    const Stream stream = Must(Stream::Wrap(gpu, handle));
    EXPECT_EQ(stream.handle(), handle);
    const Tensor x = On(gpu, "i32 [1]"), out = PinnedFor(gpu, "f32 [9]");
    Tensor y;
    // Bytes of 255 are the last index. Later rounds are replays.
    for (const int byte : {255, 0, 255}) {
      ASSERT_OK(caller.driver().cuMemsetD8Async(cuda::OnDevice(x.device_data()), byte, 4, handle));
      ASSERT_OK(context.Run({x}, {&y, 1}, stream));
      ASSERT_OK(caller.driver().cuMemcpyDtoHAsync_v2(out.mutable_data(),
                                                     cuda::OnDevice(y.device_data()), 4, handle));
      ASSERT_OK(caller.driver().cuStreamSynchronize(handle));
      EXPECT_TRUE(Holds(out, byte == 0 ? "f32 [0]" : "f32 [30]"));
    }
  }
  EXPECT_OK(caller.driver().cuStreamSynchronize(own->get()));
}

TEST_F(CallersStream, BlockingCallsComeAfterTheDefaultStream) {
  const Caller caller;
  const Tensor x = On(Gpu(), "u8 [0, 0]");
  ASSERT_OK(caller.driver().cuMemsetD8Async(cuda::OnDevice(x.device_data()), 7, 2, nullptr));
  EXPECT_TRUE(Holds(x, "u8 [7, 7]"));
}

TEST_F(CallersStream, MayBeDestroyedOnceItsOwnerHasSynchronised) {
  const Caller caller;
  auto own = caller.NewStream();
  const Device gpu = Gpu();
  Context context(Must(Compile(Running(), gpu)));
  const Stream stream = Must(Stream::Wrap(gpu, own->get()));
  const Tensor y = Must(RunOne(context, On(gpu, "f32 [1, 2]"), stream));
  ASSERT_OK(caller.driver().cuStreamSynchronize(own->get()));
  own = nullptr;
  EXPECT_TRUE(Holds(Must(RunOne(context, y)), "f32 [4, 16]"));
}

TEST_F(CallersStream, MustBeOfThePrimaryContextOfTheGpu) {
  const Caller caller(1);
  EXPECT_TRUE(Fails(Stream::Wrap(Gpu(0), caller.NewStream()->get()),
                    "cannot wrap the stream: it is not of the primary context of cuda:0"));
}

TEST_F(CallersStream, IsRefusedDuringACaptureWhichStaysValid) {
  const Caller caller;
  const auto own = caller.NewStream();
  const Device gpu = Gpu();
  Context context(Must(Compile(Running(), gpu)));
  const Stream stream = Must(Stream::Wrap(gpu, own->get()));
  const Tensor x = On(gpu, "f32 [1, 2]"), here = T("f32 [0, 0]");
  ASSERT_OK(caller.driver().cuStreamBeginCapture_v2(own->get(), cuda::kCaptureThisThread));
  for (const absl::Status& status :
       {RunOne(context, x, stream).status(), x.CopyTo(here, stream), stream.Synchronize()}) {
    EXPECT_EQ(status,
              absl::FailedPreconditionError("the stream is being captured into a CUDA graph"));
  }
  cuda::GraphHandle graph = nullptr;
  ASSERT_OK(caller.driver().cuStreamEndCapture(own->get(), &graph));
  ASSERT_OK(caller.driver().cuGraphDestroy(graph));
  ASSERT_OK(Must(RunOne(context, x, stream)).CopyTo(here, stream));
  EXPECT_TRUE(Holds(here, "f32 [2, 6]"));
}

TEST_F(CallersStream, TheCurrentContextIsLeftAsItWas) {
  const Caller caller(1);
  const auto current = [&] {
    cuda::ContextHandle context = nullptr;
    EXPECT_OK(caller.driver().cuStreamGetCtx(nullptr, &context));
    return context;
  };
  const Graph graph = Product();
  Executor executor(Gpu(0));
  EXPECT_TRUE(Holds(Must(executor.Run(graph, {{"x", T("f32 [[1, 1]]")}}))["y"], "f32 [[5, 7]]"));
  EXPECT_EQ(current(), caller.context());
  CudaDouble().Fail("cuLaunchKernel", 0, kUnknownError);
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", T("f32 [[1, 1]]")}}), "cuLaunchKernel"));
  EXPECT_EQ(current(), caller.context());
}

}  // namespace
}  // namespace stillgraph::test
