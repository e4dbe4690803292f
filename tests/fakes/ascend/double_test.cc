// The double's libraries, and the rules of CANN's runtime that it enforces.
#include "tests/fakes/ascend/double_test.h"

#include <cstdlib>
#include <thread>

namespace stillgraph::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr aclrtMemcpyKind kAnyWay = ACL_MEMCPY_DEFAULT;
constexpr aclrtMemMallocPolicy kPolicy = ACL_MEM_MALLOC_HUGE_FIRST;
constexpr uint32_t kSyncFlag = 1;

TEST_F(DoubleTest, EachLibraryExportsOnlyItsOwn) {
  EXPECT_EQ(std::getenv("STILLGRAPH_CANN"), AscendDoubleFolder("split"));
  const struct {
    const char *layout, *file;
    std::vector<std::string> has, lacks;
  } libraries[] = {
      {"split",
       "libacl_rt.so",
       {"aclInit", "aclsysGetVersionStr"},
       {"aclCreateTensor", "aclnnAdd"}},
      {"split", "libnnopbase.so", {"aclCreateTensor"}, {"aclInit", "aclnnAdd"}},
      {"split", "libopapi_math.so", {"aclnnAdd"}, {"aclnnMatmul", "aclnnSigmoid", "aclInit"}},
      {"split", "libopapi_nn.so", {"aclnnMatmul", "aclnnIndexSelect"}, {"aclnnAdd"}},
      {"single", "libascendcl.so", {"aclrtMalloc", "aclFinalizeReference"}, {"aclnnAdd"}},
      {"single", "libopapi.so", {"aclnnSin", "aclnnMatmul"}, {"aclnnIsNan"}},
      {"single", "libacl_rt.so", {}, {"aclInit"}},
      {"sparse", "libascendcl.so", {"aclFinalize"}, {"aclFinalizeReference", "aclmdlRIDestroy"}},
      {"sparse", "libopapi.so", {"aclnnCosGetWorkspaceSize"}, {"aclnnCos", "aclnnSin"}},
      {"broken", "libascendcl.so", {"aclrtMallocHost"}, {"aclrtMalloc"}},
  };
  for (const auto& [layout, file, has, lacks] : libraries) {
    for (const auto& name : has) EXPECT_NE(Symbol(layout, file, name), nullptr) << file << name;
    for (const auto& name : lacks) EXPECT_EQ(Symbol(layout, file, name), nullptr) << file << name;
  }
}

TEST_F(DoubleTest, LayoutsShareOneStateButOperatorLibrariesDoNotMix) {
  const Tensor self = Of<int>({-1}), out = New(ACL_INT32, {1});
  const auto run_abs_of = [&](const char* layout) {
    const auto first = reinterpret_cast<decltype(&aclnnAbsGetWorkspaceSize)>(
        Symbol(layout, "libopapi.so", "aclnnAbsGetWorkspaceSize"));
    return Launch(first(self, out, &asked, &executor),
                  reinterpret_cast<decltype(&aclnnAbs)>(Symbol(layout, "libopapi.so", "aclnnAbs")));
  };
  SG_OK(run_abs_of("single"));
  Expect<int>(out, {1});
  SG_OK(run_abs_of("split"));
  EXPECT_THAT(control.Complaints(), IsEmpty());
  ExpectRefusal(SG_RUN(Abs, self, out), 0, "mixed");
}

TEST_F(DoubleTest, CountsReferences) {
  EXPECT_EQ(SG_CALL(aclInit)(nullptr), 100002);
  EXPECT_EQ(control.InitCount(), 2);
  uint64_t left = 0;
  SG_OK(SG_CALL(aclFinalizeReference)(&left));
  EXPECT_EQ(left, 1);
  SG_OK(SG_CALL(aclrtSetDevice)(0));
  EXPECT_THAT(control.Live(), ElementsAre("2 device references", "1 stream"));
  SG_OK(SG_CALL(aclrtResetDevice)(0));
  ExpectRefusal(SG_CALL(aclrtResetDevice)(1), 107002, "more often");
  ExpectRefusal(SG_CALL(aclrtSetDevice)(2), 107001, "no device 2");
  EXPECT_EQ(SG_CALL(aclInit)(nullptr), 100002);
  SG_OK(SG_CALL(aclFinalize)());
  ExpectRefusal(Synchronize(), 100001, "not initialized");
  SG_OK(SG_CALL(aclInit)(nullptr));
}

TEST_F(DoubleTest, EachThreadHasItsOwnContextAndMessages) {
  aclrtContext context = nullptr;
  SG_OK(SG_CALL(aclrtGetCurrentContext)(&context));
  std::thread([&] {
    aclrtContext none = nullptr;
    EXPECT_EQ(SG_CALL(aclrtGetCurrentContext)(&none), 107002);
    ExpectRefusal(Synchronize(), 107002, "no current context");
    SG_OK(SG_CALL(aclrtSetCurrentContext)(context));
    SG_OK(Synchronize());
    EXPECT_NE(SG_CALL(aclrtSetDevice)(-1), 0);
  }).join();
  EXPECT_EQ(SG_CALL(aclGetRecentErrMsg)(), nullptr);
  control.Reset({});
}

TEST_F(DoubleTest, StreamsAndMemoryBelongToTheirContext) {
  char* on_first_device = Allocate(8);
  aclrtContext other = nullptr;
  aclrtEvent event = nullptr;
  SG_OK(SG_CALL(aclrtCreateContext)(&other, 1));
  SG_OK(SG_CALL(aclrtCreateEventExWithFlag)(&event, kSyncFlag));
  EXPECT_EQ(SG_CALL(aclrtRecordEvent)(event, stream), 107003);
  ExpectRefusal(SG_CALL(aclrtDestroyStream)(stream), 107003, "another context");
  ExpectRefusal(SG_CALL(aclrtMemsetAsync)(on_first_device, 8, 0, 8, nullptr), 107000,
                "another device");
  SG_OK(SG_CALL(aclrtDestroyEvent)(event));
  SG_OK(SG_CALL(aclrtDestroyContext)(other));
  ExpectRefusal(SG_CALL(aclrtSetCurrentContext)(other), 107002, "destroyed");
  SG_OK(SG_CALL(aclrtSetDevice)(0));
  SG_OK(SG_CALL(aclrtResetDevice)(0));
}

TEST_F(DoubleTest, NewMemoryIsJunkThatTheHostCannotTouch) {
  char* memory = Allocate(1 << 20);
  EXPECT_THAT(Read<char>(memory + 999'999, 2), ElementsAre(kJunk, kJunk));
  EXPECT_DEATH(*static_cast<volatile char*>(memory) = 0, "");
  aclrtPtrAttributes attributes;
  SG_OK(SG_CALL(aclrtPointerGetAttributes)(memory + 5, &attributes));
  EXPECT_EQ(attributes.location.type, 1);
  SG_OK(SG_CALL(aclrtPointerGetAttributes)(&attributes, &attributes));
  EXPECT_EQ(attributes.location.type, 2);
}

TEST_F(DoubleTest, RefusesBadSizesAndAddresses) {
  void* pointer = nullptr;
  char *device = Allocate(128), *host = Pin(256);
  const auto copy = SG_CALL(aclrtMemcpyAsync);
  ExpectRefusal(SG_CALL(aclrtMalloc)(&pointer, 0, kPolicy), 100000, "size is 0");
  ExpectRefusal(SG_CALL(aclrtMallocHost)(&pointer, 0), 100000, "size is 0");
  ExpectRefusal(SG_CALL(aclrtFree)(nullptr), 107000, "null");
  ExpectRefusal(SG_CALL(aclrtFree)(host), 107000, "no live allocation");
  ExpectRefusal(copy(device, 8, host, 0, kAnyWay, stream), 107000, "length is 0");
  ExpectRefusal(copy(device, 8, host, 9, kAnyWay, stream), 107000, "maximum");
  ExpectRefusal(copy(device, 256, host, 128 + 33, kAnyWay, stream), 107000, "out of bounds");
  ExpectRefusal(copy(device + 32, 8, host, 8, kAnyWay, stream), 107008, "aligned");
  ExpectRefusal(copy(device, 8, host + 32, 8, kAnyWay, stream), 107008, "aligned");
  ExpectRefusal(copy(host + 64, 8, host, 8, kAnyWay, stream), 207000, "on the host");
}

TEST_F(DoubleTest, RunsOutOfMemory) {
  Use({.memory_bytes = 1024});
  Allocate(1);
  size_t free = 0, total = 0;
  SG_OK(SG_CALL(aclrtGetMemInfo)(ACL_HBM_MEM, &free, &total));
  EXPECT_EQ(free, total - 64);
  void* pointer = nullptr;
  EXPECT_EQ(SG_CALL(aclrtMalloc)(&pointer, free, kPolicy), 207001);
  EXPECT_EQ(SG_CALL(aclrtMalloc)(&pointer, SIZE_MAX, kPolicy), 207001);
}

TEST_F(DoubleTest, WorkRunsOnlyWhenAwaited) {
  char *device = Allocate(1), *host = Pin(1);
  aclrtStream reader = nullptr;
  aclrtEvent event = nullptr;
  aclrtEventRecordedStatus status;
  SG_OK(SG_CALL(aclrtCreateStream)(&reader));
  SG_OK(SG_CALL(aclrtCreateEventExWithFlag)(&event, kSyncFlag));
  SG_OK(SG_CALL(aclrtMemsetAsync)(device, 1, 5, 1, stream));
  SG_OK(SG_CALL(aclrtRecordEvent)(event, stream));
  SG_OK(SG_CALL(aclrtMemsetAsync)(device, 1, 6, 1, stream));
  SG_OK(SG_CALL(aclrtQueryEventStatus)(event, &status));
  EXPECT_EQ(status, 0);
  EXPECT_EQ(control.Queued(), 2);
  ExpectRefusal(SG_CALL(aclrtMemcpy)(host, 1, device, 1, kAnyWay), 0, "races");
  EXPECT_EQ(*host, kJunk);
  SG_OK(SG_CALL(aclrtStreamWaitEvent)(reader, event));
  SG_OK(SG_CALL(aclrtMemcpyAsync)(host, 1, device, 1, kAnyWay, reader));
  SG_OK(SG_CALL(aclrtSynchronizeStream)(reader));
  EXPECT_EQ(*host, 5);
  SG_OK(SG_CALL(aclrtQueryEventStatus)(event, &status));
  EXPECT_EQ(status, 1);
  alignas(64) char pageable = 0;
  SG_OK(SG_CALL(aclrtMemcpyAsync)(&pageable, 1, device, 1, kAnyWay, stream));
  EXPECT_EQ(pageable, 6);
  SG_OK(SG_CALL(aclrtDestroyEvent)(event));
  SG_OK(SG_CALL(aclrtMemsetAsync)(device, 1, 7, 1, reader));
  ExpectRefusal(SG_CALL(aclrtDestroyStream)(reader), 0, "not synchronized");
}

TEST_F(DoubleTest, CatchesAnEarlyFree) {
  void *device = nullptr, *host = nullptr;
  SG_OK(SG_CALL(aclrtMalloc)(&device, 8, kPolicy));
  SG_OK(SG_CALL(aclrtMallocHost)(&host, 8));
  SG_OK(SG_CALL(aclrtMemcpyAsync)(device, 8, host, 8, kAnyWay, stream));
  ExpectRefusal(SG_CALL(aclrtFree)(device), 0, "queued aclrtMemcpyAsync");
  ExpectRefusal(SG_CALL(aclrtFreeHost)(host), 0, "queued aclrtMemcpyAsync");
  ExpectRefusal(Synchronize(), kFault, "freed before it ran");
}

TEST_F(DoubleTest, ACapturedStreamNeitherRunsNorWaits) {
  char* device = Allocate(1);
  aclmdlRICaptureStatus status;
  aclmdlRI model = nullptr;
  SG_OK(SG_CALL(aclmdlRICaptureBegin)(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  SG_OK(SG_CALL(aclmdlRICaptureGetInfo)(stream, &status, &model));
  EXPECT_EQ(status, 1);
  SG_OK(SG_CALL(aclrtMemsetAsync)(device, 1, 5, 1, stream));
  ExpectRefusal(Synchronize(), 107027, "captured");
  ExpectRefusal(SG_CALL(aclrtMemcpy)(&status, 1, device, 1, kAnyWay), 107030, "global mode");
  SG_OK(SG_CALL(aclmdlRICaptureEnd)(stream, &model));
  SG_OK(SG_CALL(aclmdlRIDestroy)(model));
  EXPECT_THAT(Read<char>(device, 1), ElementsAre(kJunk));
}

TEST_F(DoubleTest, InjectsFailuresAndClearsTheMessageWhenRead) {
  control.Reset({});
  control.Fail("aclrtMalloc", 1, 207001);
  control.Fail("aclrtFree", 0, 507899);
  control.Fail("aclrtSynchronizeStream", 0, 507046);
  control.Fail("aclrtGetSocName", 0, 1);
  void *first = nullptr, *second = nullptr;
  SG_OK(SG_CALL(aclrtMalloc)(&first, 8, kPolicy));
  EXPECT_EQ(SG_CALL(aclrtMalloc)(&second, 8, kPolicy), 207001);
  EXPECT_EQ(SG_CALL(aclrtFree)(first), 507899);
  EXPECT_THAT(control.Calls(), ElementsAre("aclrtMalloc", "aclrtMalloc", "aclrtFree"));
  EXPECT_THAT(SG_CALL(aclGetRecentErrMsg)(), testing::ContainsRegex("aclrtMalloc.*aclrtFree"));
  EXPECT_EQ(SG_CALL(aclGetRecentErrMsg)(), nullptr);
  EXPECT_EQ(Synchronize(), 507046);
  EXPECT_EQ(SG_CALL(aclrtGetSocName)(), nullptr);
  EXPECT_STREQ(SG_CALL(aclrtGetSocName)(), "Ascend910B4");
  control.Ignore("aclrtMemsetAsync");
  SG_OK(SG_CALL(aclrtMemsetAsync)(nullptr, 0, 0, 0, stream));
}

TEST_F(DoubleTest, AFaultDropsTheRestOfTheStream) {
  const Tensor self = Of<int8_t>({-1});
  const Tensor before = New(ACL_INT8, {1}), after = New(ACL_INT8, {1});
  control.FailOnDevice(1, 507035);
  for (const Tensor& out : {before, after, after}) SG_OK(SG_RUN(Abs, self, out));
  EXPECT_EQ(Synchronize(), 507035);
  EXPECT_THAT(SG_CALL(aclGetRecentErrMsg)(), HasSubstr("aclnnAbs"));
  Expect<int8_t>(before, {1});
  Expect<int8_t>(after, {kJunk});
}

// Outside the fixture, so that the child process never calls Reset.
TEST(DoubleDeathTest, ASubprocessTakesSettingsFromItsEnvironment) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [] {
    setenv("STILLGRAPH_DOUBLE_SOC", "Ascend310P3", 1);
    setenv("STILLGRAPH_DOUBLE_DEVICES", "3", 1);
    setenv("STILLGRAPH_DOUBLE_FAIL", "aclrtSetDevice:0:507033", 1);
    SG_CALL(aclInit)(nullptr);
    const bool as_set = SG_CALL(aclrtGetSocName)() == std::string("Ascend310P3") &&
                        SG_CALL(aclrtSetDevice)(2) == 507033 && SG_CALL(aclrtSetDevice)(2) == 0;
    SG_CALL(aclrtFree)(nullptr);
    std::_Exit(as_set ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "complains: aclrtFree");
}

}  // namespace
}  // namespace stillgraph::test
