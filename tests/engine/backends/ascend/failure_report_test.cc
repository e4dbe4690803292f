// What particular failures say, and what they leave behind.
#include "stillgraph/tests/engine/backends/ascend/fixture.h"
#include "stillgraph/tests/engine/backends/scenario_steps.h"

namespace stillgraph::test {
namespace {

using enum DType;
using FailureReport = AscendTest;

AssertionResult HadNoRoomFor(const absl::Status& status, std::string_view subject) {
  if (!absl::IsResourceExhausted(status)) return ::testing::AssertionFailure() << status;
  const AssertionResult has_call = IsFailureOf(status, "aclrtMalloc", kOutOfMemory);
  return has_call ? Fails(status, subject) : has_call;
}

TEST_F(FailureReport, OtherErrorsAreNoDeviceFailures) {
  const auto refused = Executor(Npu()).Run(Lookup(), {{"x", T("i32 [4]")}});
  EXPECT_TRUE(Fails(refused, "index 4"));
  for (const absl::Status& status :
       {absl::OkStatus(), refused.status(), Device::Ascend(2).status()})
    EXPECT_FALSE(DeviceFailureOf(status)) << status;
}

TEST_F(FailureReport, HasItsCodeEvenIfCannHasNoWords) {
  const Device npu = Npu();
  AscendDouble().Fail("aclrtCreateStream", 0, kDriverError);
  AscendDouble().Fail("aclGetRecentErrMsg", 0, kDriverError);
  EXPECT_EQ(Stream::Create(npu).status().message(), "aclrtCreateStream failed with code 507899");
}

TEST_F(FailureReport, ExplainsCodesWhoseWordsMislead) {
  AscendDouble().Fail("aclInit", 0, 100039);
  EXPECT_TRUE(Fails(Device::Ascend(0), "a link-time stub was loaded"));
  AscendDouble().Fail("aclnnMulGetWorkspaceSize", 0, 561103);
  EXPECT_TRUE(Fails(Executor(Npu()).Run(Affine(), {{"x", T("f32 [1]")}}), "package of kernels"));
}

TEST_F(FailureReport, AFirstPhaseThatGivesNoExecutorHasFailed) {
  AscendDouble().Ignore("aclnnMulGetWorkspaceSize");
  EXPECT_TRUE(Fails(Executor(Npu()).Run(Affine(), {{"x", T("f32 [1]")}}),
                    "aclnnMulGetWorkspaceSize failed"));
}

TEST_F(FailureReport, AChipThatLacksAnOperatorRefusesItsNode) {
  Restart({.soc = "Ascend310P3", .believe_pages = true});
  const Device npu = Npu(0, {.pool_bytes = 0, .saturate_floats = true});
  Context context(AffineFor(npu));
  const Tensor x = On(npu, "f32 [1]");
  const Stream stream = Must(Stream::Create(npu));
  for (const auto& result : {RunOne(context, x), RunOne(context, x, stream)}) {
    EXPECT_TRUE(IsFailureOf(result.status(), "aclnnAddGetWorkspaceSize", 161002));
    EXPECT_TRUE(Fails(result, ": Add: "));
    EXPECT_TRUE(Fails(result, "this chip does not have the operator"));
  }
  Restart({.soc = "Ascend310P3"});
  EXPECT_TRUE(Holds(Must(RunOne(context, x)), "f32 [3]"));
}

TEST_F(FailureReport, ARunThatAFaultHasDroppedFailsNoCheck) {
  const Device npu = Npu();
  Context context(Must(Compile(Lookup(), npu)));
  const Stream stream = Must(Stream::Create(npu));
  AscendDouble().FailOnDevice(0, kCoreException);
  Must(RunOne(context, On(npu, "i32 [1]"), stream));
  EXPECT_TRUE(IsFailureOf(stream.Synchronize(), "aclrtSynchronizeStream", kCoreException));
  EXPECT_OK(stream.Synchronize());
}

TEST_F(FailureReport, AContextRecoversFromAnotherOnesFaultOnItsStream) {
  const Device npu = Npu();
  const Executable executable = AffineFor(npu);
  Context faulty(executable), bystander(executable);
  const Stream stream = Must(Stream::Create(npu));
  const Tensor x = On(npu, "f32 [1]");
  AscendDouble().FailOnDevice(0, kCoreException);
  Must(RunOne(faulty, x, stream));
  // This uploads the graph's numbers, and that is dropped.
  Must(RunOne(bystander, x, stream));
  EXPECT_TRUE(IsFailureOf(stream.Synchronize(), "aclrtSynchronizeStream", kCoreException));
  EXPECT_TRUE(Holds(Must(RunOne(bystander, x)), "f32 [3]"));
}

TEST_F(FailureReport, ARunSaysWhatItHadNoRoomFor) {
  const Device npu = Npu();
  const Executable executable = Must(Compile(Ordered(), npu));
  const Stream stream = Must(Stream::Create(npu));
  const Tensor x = On(npu, "i64 [3, 1, 2]");
  for (int nth = 0; const char* subject : {"working memory", "output \"y\"", "workspace"}) {
    for (const bool on_stream : {false, true}) {
      Context context(executable);
      AscendDouble().Fail("aclrtMalloc", nth, kOutOfMemory);
      const auto result = on_stream ? RunOne(context, x, stream) : RunOne(context, x);
      EXPECT_TRUE(HadNoRoomFor(result.status(), subject));
      EXPECT_TRUE(Holds(Must(RunOne(context, x)), "i64 [1, 2, 3]"));
    }
    ++nth;
  }
}

TEST_F(FailureReport, ConstantsFeedsAndPinnedMemoryMayNotFitEither) {
  Restart({.memory_bytes = 0});
  const Device npu = Npu();
  EXPECT_TRUE(HadNoRoomFor(Compile(Lookup(), npu).status(), "the graph's constants"));
  Restart({.memory_bytes = 1000});
  EXPECT_TRUE(HadNoRoomFor(Executor(npu).Run(Affine(), {{"x", Filled(1000, 1)}}).status(),
                           R"(feed "x": f32[1000]: cannot allocate 4000 bytes)"));
  const absl::Status status = Tensor::Pinned(kU8, {int64_t{1} << 40}, npu).status();
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_TRUE(IsFailureOf(status, "aclrtMallocHost", kOutOfMemory));
}

}  // namespace
}  // namespace stillgraph::test
