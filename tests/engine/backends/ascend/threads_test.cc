// Many threads on two NPUs.
#include "absl/strings/str_cat.h"
#include "stillgraph/tests/engine/backends/ascend/fixture.h"

namespace stillgraph::test {
namespace {

using AscendThreads = AscendTest;

TEST_F(AscendThreads, ShareExecutablesAndKeepContextsOfTheirOwn) {
  const Device npus[] = {Npu(0, {}), Npu(1, {})};
  const Executable executables[] = {AffineFor(npus[0]), AffineFor(npus[1])};
  OnFourThreads([&](int thread) {
    const Caller caller(thread / 2, Caller::kCreatedContext);
    const Device& npu = npus[thread % 2];
    Context context(executables[thread % 2]);
    const Stream stream = Must(Stream::Create(npu));
    const Tensor x = On(npu, "f32 [0, 0]"), out = PinnedFor(npu, "f32 [0, 0]");
    for (int i = 0; i < 30; ++i) {
      ASSERT_OK(Filled(2, 4 * i + thread).CopyTo(x, stream));
      ASSERT_OK(Must(RunOne(context, x, stream)).CopyTo(out, stream));
      ASSERT_OK(stream.Synchronize());
      const Tensor expected = Filled(2, 8 * i + 2 * thread + 1);
      EXPECT_TRUE(Same(out, expected));
      EXPECT_TRUE(Same(Must(Must(RunOne(context, x)).ToHost()), expected));
      EXPECT_EQ(CurrentContext(), caller.context());
    }
  });
}

TEST_F(AscendThreads, ShareExecutorsOnBothDevices) {
  const Graph affine = Affine(), lookup = Lookup();
  Executor first(Npu(0), {.keep_on_device = true}), second(Npu(1));
  OnFourThreads([&](int thread) {
    for (int i = 0; i < 15; ++i) {
      const Tensor between = Must(first.Run(affine, {{"x", Filled(i + 1, thread)}}))["y"];
      EXPECT_TRUE(
          Same(Must(second.Run(affine, {{"x", between}}))["y"], Filled(i + 1, 4 * thread + 3)));
      const int index = (thread + i) % 6;
      const auto fetched = second.Run(lookup, {{"x", Tensor::Of<int32_t>({index})}});
      EXPECT_TRUE(index < 4 ? Same(Must(fetched)["y"], Filled(1, 10 * index))
                            : Fails(fetched, absl::StrCat("index ", index)));
    }
  });
}

// A thread is left with a context, which another thread destroys by closing the last Device.
TEST_F(AscendThreads, OpenAndCloseTheirOwnDevices) {
  OnFourThreads([](int thread) {
    for (int i = 0; i < 1500; ++i) {
      const int number = (thread + i / 3) % 2;
      const absl::StatusOr<Device> npu = Device::Ascend(number, {.pool_bytes = 0});
      ASSERT_OK(npu.status());
      ASSERT_EQ(npu->name(), absl::StrCat("ascend:", number));
    }
  });
}

}  // namespace
}  // namespace stillgraph::test
