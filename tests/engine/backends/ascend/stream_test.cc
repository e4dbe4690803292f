// The order of work on streams, and the waits that keep it.
#include <chrono>

#include "stillgraph/tests/engine/backends/ascend/fixture.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Streams = AscendTest;

TEST_F(Streams, RunsAndPinnedCopiesReturnBeforeTheyAreDone) {
  const Device npu = Npu();
  Context context(Must(Compile(Lookup(), npu)));
  const Stream stream = Must(Stream::Create(npu));
  const Tensor in = PinnedFor(npu, "i32 [1, 3]"), out = PinnedFor(npu, "f32 [0, 0]");
  const Tensor x = On(npu, "i32 [0, 0]");
  Restart();
  for (int i = 0; i < 5; ++i) {
    ASSERT_OK(in.CopyTo(x, stream));
    ASSERT_OK(Must(RunOne(context, x, stream)).CopyTo(out, stream));
  }
  EXPECT_EQ(AscendDouble().Queued(), SecondPhases() + CallsOf("aclrtMemcpyAsync"));
  EXPECT_TRUE(Same(out, T("f32 [0, 0]")));
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Same(out, T("f32 [10, 30]")));
}

TEST_F(Streams, UnalignedAndEmptyCopiesKeepTheirPlace) {
  const Device npu = Npu();
  const Stream stream = Must(Stream::Create(npu));
  const Tensor x = On(npu, "u8 [0, 0, 0, 0]"), first = PinnedFor(npu, "u8 [1, 2, 3, 4]");
  const Tensor last = PinnedFor(npu, "u8 [9]"), out = PinnedFor(npu, "u8 [0, 0, 0, 0, 0]");
  const auto part = [](const Tensor& all, int from, int to) {
    return Must(all.Slice(0, from, to));
  };
  ASSERT_OK(first.CopyTo(x, stream));
  ASSERT_OK(T("u8[0]").CopyTo(part(x, 1, 1), stream));
  ASSERT_OK(part(x, 0, 1).CopyTo(part(x, 3, 4), stream));
  ASSERT_OK(last.CopyTo(part(x, 0, 1), stream));
  ASSERT_OK(x.CopyTo(part(out, 1, 5), stream));
  ASSERT_OK(first.CopyTo(x, stream));
  ASSERT_OK(T("u8 [7]").CopyTo(part(x, 1, 2), stream));
  ASSERT_OK(part(x, 2, 2).CopyTo(part(out, 0, 0), stream));
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Same(out, T("u8 [0, 9, 2, 3, 1]")));
  EXPECT_TRUE(Holds(x, "u8 [1, 7, 3, 4]"));
}

TEST_F(Streams, EmptyTensorsAskCannForNoEmptyAllocationOrCopy) {
  const Device npu = Npu();
  EXPECT_TRUE(Holds(PinnedFor(npu, "f32[0]"), "f32[0]"));
  Context context(Must(Compile(Lookup(), npu)));
  EXPECT_TRUE(Holds(Must(RunOne(context, On(npu, "i32[0]"))), "f32[0]"));
}

TEST_F(Streams, LargeUnalignedCopiesComeThroughWhole) {
  Random random(1);
  constexpr int64_t kBytes = (9 << 20) + 5;
  const Tensor values = Repeated(RandomTensor(kU8, {100003}, random), kBytes);
  const Tensor there = Must(Must(Tensor::Empty(kU8, {kBytes + 1}, Npu())).Slice(0, 1, kBytes + 1));
  ASSERT_OK(values.CopyTo(there));
  EXPECT_TRUE(Same(Must(there.ToHost()), values));
}

TEST_F(Streams, TheFirstFailedCheckIsReportedOnce) {
  const Device npu = Npu();
  Context context(Must(Compile(Lookup(), npu)));
  const Stream stream = Must(Stream::Create(npu));
  Tensor y;
  for (const char* feed : {"i32 [0, 1]", "i32 [1, 7]", "i32 [8, 0]", "i32 [2, 3]"})
    y = Must(RunOne(context, On(npu, feed), stream));
  EXPECT_TRUE(Fails(stream.Synchronize(), "index 7 at indices[1]"));
  EXPECT_OK(stream.Synchronize());
  EXPECT_TRUE(Holds(y, "f32 [20, 30]"));
}

TEST_F(Streams, ARunIsEndedBetweenTheRoundsOfALoop) {
  const Device npu = Npu();
  Context context(Must(Compile(Tally(), npu)));
  constexpr int64_t kRounds = 30000;
  const Tensor x = Must(Repeated(T("i32 [1]"), kRounds).ToDevice(npu));
  Tensor y;
  const auto start = std::chrono::steady_clock::now();
  EXPECT_OK(context.Run({x}, {&y, 1}));
  const auto now = std::chrono::steady_clock::now(), soon = now + (now - start) / 8;
  const int64_t before = CallsOf("aclnnIndexSelect");
  EXPECT_TRUE(absl::IsDeadlineExceeded(context.Run({x}, {&y, 1}, {.deadline = soon})));
  EXPECT_LT(CallsOf("aclnnIndexSelect") - before, kRounds);
  EXPECT_EQ(AscendDouble().Queued(), 0);
  EXPECT_TRUE(Holds(Must(RunOne(context, On(npu, "i32 [1, 1]"))), "f32 [0, 2, 0]"));
}

// Two runs of one Context on two streams, and a copy that CANN does not order with them.
bool ComesOutRight() {
  const Device npu = Npu();
  Context context(AffineFor(npu));
  const Stream first = Must(Stream::Create(npu)), second = Must(Stream::Create(npu));
  const Tensor x = On(npu, "f32 [1, 2]"), out = PinnedFor(npu, "f32 [0, 0, 0]");
  Tensor y, z;
  absl::Status status = context.Run({x}, {&y, 1}, first);
  status.Update(context.Run({y}, {&z, 1}, second));
  status.Update(z.CopyTo(Must(out.Slice(0, 1, 3)), second));
  status.Update(second.Synchronize());
  return status.ok() && Same(out, T("f32 [0, 7, 11]")) && Holds(z, "f32 [7, 11]");
}

TEST_F(Streams, NoKindOfWaitCanBeLeftOut) {
  EXPECT_TRUE(ComesOutRight());
  Restart();
  for (const char* symbol :
       {"aclrtSynchronizeStream", "aclrtSynchronizeEvent", "aclrtStreamWaitEvent"}) {
    AscendDouble().Ignore(symbol);
    EXPECT_FALSE(ComesOutRight()) << symbol;
    AscendDouble().Reset({});
  }
}

}  // namespace
}  // namespace stillgraph::test
