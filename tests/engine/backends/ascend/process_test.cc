// Sharing a process with a program that uses CANN itself.
#include <functional>
#include <optional>
#include <thread>

#include "stillgraph/tests/engine/backends/ascend/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Process = AscendTest;

// Hands `take` every way into the engine as a step, the destructors last.
void ForEachEntry(const std::function<void(const std::function<void()>&)>& take) {
  std::optional<Device> npu;
  std::optional<Context> context;
  std::optional<Stream> stream, wrapped;
  Tensor x, y, pinned;
  take([&] { npu = Npu(); });
  take([&] { x = On(*npu, "i32 [1, 3]"); });
  take([&] { pinned = PinnedFor(*npu, "f32 [0, 0]"); });
  take([&] { Must(Tensor::WrapOnDevice(*npu, kI32, x.device_data(), {2})); });
  take([&] { stream = Must(Stream::Create(*npu)); });
  take([&] { wrapped = Must(Stream::Wrap(*npu, nullptr)); });
  take([&] { context.emplace(Must(Compile(Lookup(), *npu))); });
  take([&] { EXPECT_OK(context->Reserve({{"n", 5}})); });
  take([&] { EXPECT_TRUE(Fails(RunOne(*context, On(*npu, "i32 [4]")), "index 4")); });
  take([&] { y = Must(RunOne(*context, x, *stream)); });
  take([&] { EXPECT_OK(y.CopyTo(pinned, *stream)); });
  take([&] { EXPECT_OK(stream->Synchronize()); });
  take([&] { y = Must(RunOne(*context, x, *wrapped)); });
  take([&] { wrapped.reset(); });
  EXPECT_TRUE(Same(pinned, T("f32 [10, 30]")));
  take([&] { context.reset(); });
  take([&] { stream.reset(); });
  take([&] { x = y = {}; });
  take([&] { npu.reset(); });
  take([&] { pinned = {}; });
}

TEST_F(Process, CannIsInitialisedByWhoeverComesFirstAndNeverFinalised) {
  Npu();
  ASSERT_EQ(SG_CANN(aclFinalize)(), 0);
  Restart();
  for (int opened = 1; opened <= 2; ++opened) {
    EXPECT_TRUE(Holds(On(Npu(), "i32 [1]"), "i32 [1]"));
    EXPECT_EQ(AscendDouble().InitCount(), opened);
  }
  EXPECT_EQ(CallsOf("aclFinalize") + CallsOf("aclFinalizeReference"), 0);
}

TEST_F(Process, TheDeviceIsHeldUntilItsLastObjectGoesAndNoLonger) {
  const Caller caller;
  Tensor tensor = On(Npu(), "i32 [1]"), pinned = PinnedFor(Npu(), "i32 [2]");
  EXPECT_EQ(LiveCount("device reference"), 3);
  tensor = {};
  pinned = {};
  EXPECT_EQ(AscendDouble().Live(), (Strings{"1 device reference", "1 stream"}));
}

TEST_F(Process, TheCallersContextIsKeptOnEveryEntry) {
  for (const int number : {0, 1}) {
    for (const Caller::Kind kind : {Caller::kDefaultContext, Caller::kCreatedContext}) {
      const Caller caller(number, kind);
      ForEachEntry([&](const auto& step) {
        step();
        EXPECT_EQ(CurrentContext(), caller.context()) << number << " " << kind;
      });
    }
  }
}

TEST_F(Process, EveryEntryWorksOnAThreadThatHasNoContext) {
  ForEachEntry([](const auto& step) { std::thread(step).join(); });
  EXPECT_EQ(CurrentContext(), nullptr);
}

TEST_F(Process, AThreadMayBeLeftWithTheContextOfADeviceThatHasGone) {
  const Device second = [] {
    const Device first = Npu(0);
    return Npu(1);
  }();
  EXPECT_TRUE(Holds(On(second, "i32 [1]"), "i32 [1]"));
  EXPECT_TRUE(Holds(On(Npu(0), "i32 [2]"), "i32 [2]"));
}

// CANN keeps a thread's messages until they are read, and they would head the next error.
TEST_F(Process, NoMessageIsLeftBehind) {
  Restart({.repeatable = false});
  for (const char* symbol : {"aclrtFree", "aclrtFreeHost", "aclrtDestroyEvent", "aclDestroyTensor",
                             "aclrtDestroyStream", "aclrtResetDevice", "aclmdlRICaptureGetInfo"}) {
    AscendDouble().Fail(symbol, 0, kDriverError);
  }
  ForEachEntry([](const auto& step) {
    std::thread([&] {
      step();
      EXPECT_STREQ(SG_CANN(aclGetRecentErrMsg)(), nullptr);
    }).join();
  });
}

TEST_F(Process, RunsTakeTheirTurnOnTheCallersStreams) {
  const Caller caller;
  const Device npu = Npu();
  Context context(Must(Compile(Lookup(), npu)));
  for (void* const handle : {caller.stream(), aclrtStream()}) {
    const Stream stream = Must(Stream::Wrap(npu, handle));
    EXPECT_EQ(stream.handle(), handle);
    const Tensor x = On(npu, "i32 [1, 3]");
    ASSERT_EQ(SG_CANN(aclrtMemsetAsync)(const_cast<void*>(x.device_data()), 4, 0, 4, handle), 0);
    const Tensor y = Must(RunOne(context, x, stream));
    ASSERT_EQ(SG_CANN(aclrtSynchronizeStream)(handle), 0);
    EXPECT_TRUE(Holds(y, "f32 [0, 30]"));
  }
}

TEST_F(Process, AStreamWaitsForTheCallersWorkBeforeItIsDestroyed) {
  const Device npu = Npu();
  const Tensor x = On(npu, "i32 [1, 3]");
  {
    const Stream stream = Must(Stream::Create(npu));
    void* const address = const_cast<void*>(x.device_data());
    ASSERT_EQ(SG_CANN(aclrtMemsetAsync)(address, 4, 0, 4, stream.handle()), 0);
  }
  EXPECT_TRUE(Holds(x, "i32 [0, 3]"));
}

TEST_F(Process, AStreamOfAnotherContextOrDeviceIsRefused) {
  const Caller created(0, Caller::kCreatedContext), other(1);
  for (const Caller* caller : {&created, &other}) {
    const absl::Status status = Stream::Wrap(Npu(), caller->stream()).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status));
    EXPECT_TRUE(Fails(status, "it is not of the default context of ascend:0"));
    EXPECT_STREQ(SG_CANN(aclGetRecentErrMsg)(), nullptr);
  }
}

TEST_F(Process, AStreamIsRefusedWhileItIsCaptured) {
  const Caller caller;
  const Device npu = Npu();
  Context context(AffineFor(npu));
  const Tensor x = On(npu, "f32 [1]");
  const Stream stream = Must(Stream::Wrap(npu, caller.stream()));
  ASSERT_EQ(SG_CANN(aclmdlRICaptureBegin)(caller.stream(), ACL_MODEL_RI_CAPTURE_MODE_GLOBAL), 0);
  Restart();
  for (const absl::Status& status :
       {Stream::Wrap(npu, caller.stream()).status(), RunOne(context, x, stream).status(),
        T("f32 [2]").CopyTo(x, stream), stream.Synchronize()}) {
    EXPECT_TRUE(absl::IsFailedPrecondition(status));
    EXPECT_TRUE(Fails(status, "being captured"));
  }
  EXPECT_EQ(SecondPhases() + CallsOf("aclrtRecordEvent") + CallsOf("aclrtMemcpyAsync"), 0);
  aclmdlRI model = nullptr;
  ASSERT_EQ(SG_CANN(aclmdlRICaptureEnd)(caller.stream(), &model), 0);
  ASSERT_EQ(SG_CANN(aclmdlRIDestroy)(model), 0);
  const Tensor y = Must(RunOne(context, x, stream));
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Holds(y, "f32 [3]"));
}

TEST_F(Process, TheCallersMemoryServesAsFeedAndOutput) {
  const Caller caller(0, Caller::kCreatedContext);
  void* address = nullptr;
  ASSERT_EQ(SG_CANN(aclrtMalloc)(&address, 16, ACL_MEM_MALLOC_HUGE_FIRST), 0);
  const std::shared_ptr<void> memory(address, SG_CANN(aclrtFree));
  float values[] = {1, 2, 0, 0};
  ASSERT_EQ(SG_CANN(aclrtMemcpy)(address, 16, values, 16, ACL_MEMCPY_DEFAULT), 0);
  const Device npu = Npu();
  const Tensor all = Must(Tensor::WrapOnDevice(npu, kF32, address, {4}));
  Tensor y = Must(all.Slice(0, 2, 4));
  ASSERT_OK(Context(AffineFor(npu)).Run({Must(all.Slice(0, 0, 2))}, {&y, 1}));
  ASSERT_EQ(SG_CANN(aclrtMemcpy)(values, 16, address, 16, ACL_MEMCPY_DEFAULT), 0);
  EXPECT_EQ(std::vector(values, values + 4), (std::vector<float>{1, 2, 3, 5}));
}

TEST_F(Process, MemoryThatIsNotTheDevicesIsNotWrapped) {
  const Device npu = Npu();
  const auto wrap = [&](const void* address, int64_t count) {
    return Tensor::WrapOnDevice(npu, kF32, address, {count});
  };
  const Tensor here = On(npu, "f32 [1]"), there = On(Npu(1), "f32 [1]");
  for (const Tensor& host : {T("f32 [1]"), PinnedFor(npu, "f32 [1]")})
    EXPECT_TRUE(Fails(wrap(host.data(), 1), "its first byte is not in the memory of any NPU"));
  EXPECT_TRUE(Fails(wrap(here.device_data(), 1000), "its last byte is not in the memory"));
  EXPECT_TRUE(Fails(wrap(there.device_data(), 1), "is on ascend:1, not ascend:0"));
}

}  // namespace
}  // namespace stillgraph::test
