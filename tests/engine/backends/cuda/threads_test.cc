// Many threads on two GPUs.
#include <thread>

#include "absl/strings/str_cat.h"
#include "stillgraph/tests/engine/backends/cuda/fixture.h"

namespace stillgraph::test {
namespace {

using CudaThreads = CudaTest;

Tensor Row(float first, float second) { return Must(Tensor::Of<float>({1, 2}, {first, second})); }

TEST_F(CudaThreads, ShareExecutablesWithContextsAndStreamsOfTheirOwn) {
  const Device gpus[] = {Gpu(0, {}), Gpu(1, {})};
  const Executable executables[] = {Must(Compile(Product(), gpus[0])),
                                    Must(Compile(Product(), gpus[1]))};
  OnFourThreads([&](int thread) {
    const Device& gpu = gpus[thread % 2];
    Context context(executables[thread % 2]);
    const Stream stream = Must(Stream::Create(gpu));
    const Tensor x = On(gpu, "f32 [[0, 0]]"), out = PinnedFor(gpu, "f32 [[0, 0]]");
    for (int i = 0; i < 30; ++i) {
      ASSERT_OK(Row(i, thread).CopyTo(x, stream));
      ASSERT_OK(Must(RunOne(context, x, stream)).CopyTo(out, stream));
      ASSERT_OK(stream.Synchronize());
      const Tensor expected = Row(i + 3 * thread + 1, 2 * i + 4 * thread + 1);
      EXPECT_TRUE(Same(out, expected));
      EXPECT_TRUE(Same(Must(Must(RunOne(context, x)).ToHost()), expected));
    }
  });
  EXPECT_GT(CallsOf("cuGraphLaunch"), 0);
}

TEST_F(CudaThreads, ShareExecutorsFromTheirFirstCompilation) {
  const Graph lookup = Lookup(), product = Product();
  const std::string folder = ::testing::TempDir() + "/shared_kernels";
  Executor first(Gpu(0, {.kernel_cache = folder}), {.keep_on_device = true});
  Executor second(Gpu(1, {.kernel_cache = folder}));
  OnFourThreads([&](int thread) {
    for (int i = 0; i < 15; ++i) {
      const Tensor between = Must(first.Run(product, {{"x", Row(thread, 0)}}))["y"];
      EXPECT_TRUE(Same(Must(second.Run(product, {{"x", between}}))["y"],
                       Row(7 * thread + 5, 10 * thread + 7)));
      const int index = (thread + i) % 6;
      const auto fetched = second.Run(lookup, {{"x", Tensor::Of<int32_t>({index})}});
      EXPECT_TRUE(index < 4 ? Same(Must(fetched)["y"], Filled(1, 10 * index))
                            : Fails(fetched, absl::StrCat("index ", index)));
    }
  });
}

TEST_F(CudaThreads, OpenAndCloseTheirOwnDevices) {
  OnFourThreads([](int thread) {
    for (int i = 0; i < 10; ++i) EXPECT_TRUE(Holds(On(Gpu(thread % 2), "i32 [1]"), "i32 [1]"));
  });
}

TEST_F(CudaThreads, HandQueuedWorkToAnother) {
  const Device gpu = Gpu();
  Context context(Must(Compile(Running(), gpu)));
  const Stream stream = Must(Stream::Create(gpu));
  Tensor y;
  std::thread([&] { y = Must(RunOne(context, On(gpu, "f32 [1, 2]"), stream)); }).join();
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Holds(y, "f32 [2, 6]"));
}

}  // namespace
}  // namespace stillgraph::test
