// Two NPUs, a GPU and the host in one process.
#include "absl/strings/str_cat.h"
#include "stillgraph/tests/engine/backends/ascend/fixture.h"
#include "stillgraph/tests/fakes/cuda/double.h"

namespace stillgraph::test {
namespace {

class Places : public AscendTest {
 protected:
  void SetUp() override {
    AscendTest::SetUp();
    CudaDouble().Reset({});
  }

  void TearDown() override {
    AscendTest::TearDown();
    EXPECT_EQ(CudaDouble().Complaints(), Strings());
    EXPECT_EQ(CudaDouble().Live(), Strings());
  }
};

Device Gpu() { return Must(Device::Cuda(0, {.pool_bytes = 0, .kernel_cache = ""})); }

TEST_F(Places, TensorsAndStreamsOfAnyOtherAreRefused) {
  const Device npu = Npu();
  Context context(AffineFor(npu));
  const Tensor x = On(npu, "f32 [1]");
  const Stream stream = Must(Stream::Create(npu));
  for (const auto& [other, place] :
       {std::pair(Npu(1), "ascend:1"), {Gpu(), "cuda:0"}, {Device::Reference(), "the host"}}) {
    Tensor foreign = On(other, "f32 [1]");
    const Stream foreign_stream = Must(Stream::Create(other));
    const std::string words = absl::StrCat("expected a tensor on ascend:0, got one on ", place);
    EXPECT_TRUE(Fails(RunOne(context, foreign), words));
    EXPECT_TRUE(Fails(context.Run({x}, {&foreign, 1}, stream), words));
    EXPECT_TRUE(Fails(RunOne(context, x, foreign_stream), "expected a stream of ascend:0"));
    EXPECT_TRUE(Fails(T("f32 [1]").CopyTo(x, foreign_stream), "on a stream of " + other.name()));
    if (!foreign.on_host())
      EXPECT_TRUE(Fails(foreign.CopyTo(x, stream), "on a stream of ascend:0"));
  }
  EXPECT_EQ(FirstPhases(), 0);
}

TEST_F(Places, TensorsAndStreamsServeAnyDeviceOfTheirNumber) {
  Context context(AffineFor(Npu()));
  const Stream stream = Must(Stream::Create(Npu()));
  const Tensor y = Must(RunOne(context, On(Npu(), "f32 [1]"), stream));
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Holds(y, "f32 [3]"));
}

TEST_F(Places, CopiesGoBetweenAnyTwo) {
  const Device devices[] = {Npu(0), Npu(1), Gpu()};
  for (const Device& from : devices) {
    for (const Device& to : devices) {
      const Tensor target = On(to, "i32 [0, 0, 0]");
      ASSERT_OK(On(from, "i32 [1, 2]").CopyTo(Must(target.Slice(0, 1, 3))));
      EXPECT_TRUE(Holds(target, "i32 [0, 1, 2]")) << from.name() << " to " << to.name();
    }
  }
}

TEST_F(Places, MemoryPinnedForOneServesAnyOther) {
  const Device devices[] = {Npu(0), Npu(1), Gpu()};
  for (const Device& pinner : devices) {
    for (const Device& device : devices) {
      SCOPED_TRACE(pinner.name() + " for " + device.name());
      const Tensor in = PinnedFor(pinner, "i32 [1, 2]"), out = PinnedFor(pinner, "i32 [0, 0]");
      const Stream stream = Must(Stream::Create(device));
      const Tensor x = On(device, "i32 [0, 0]"), copy = On(device, "i32 [0, 0]");
      ASSERT_OK(in.CopyTo(x, stream));
      ASSERT_OK(x.CopyTo(copy, stream));
      ASSERT_OK(copy.CopyTo(out, stream));
      ASSERT_OK(stream.Synchronize());
      EXPECT_TRUE(Same(out, T("i32 [1, 2]")));
    }
  }
}

}  // namespace
}  // namespace stillgraph::test
