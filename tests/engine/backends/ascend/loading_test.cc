// Finding CANN, and doing without what it lacks.
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "stillgraph/tests/engine/backends/ascend/fixture.h"

namespace stillgraph::test {
namespace {

namespace fs = std::filesystem;
using enum DType;
using Loading = AscendTest;

ScopedVariable UseFolder(const std::string& folder) { return {"STILLGRAPH_CANN", folder}; }

// A new folder with only these of the split layout's files.
std::string FolderWith(const std::string& name, const Strings& files) {
  const fs::path folder = fs::path(::testing::TempDir()) / name;
  fs::remove_all(folder);
  fs::create_directories(folder);
  for (const std::string& file : files)
    fs::create_symlink(fs::path(AscendDoubleFolder("split")) / file, folder / file);
  return folder;
}

AssertionResult IsUnavailable(const absl::Status& status, std::string_view words) {
  if (!absl::IsUnavailable(status)) return ::testing::AssertionFailure() << status;
  return Fails(status, words);
}

// It needs an operator from each of the split libraries.
AssertionResult Multiplies(const Device& npu) {
  return Same(Must(Executor(npu).Run(Product(), {{"x", T("f32 [[1, 1]]")}}))["y"],
              T("f32 [[5, 7]]"));
}

TEST_F(Loading, EveryLayoutWorks) {
  for (const char* layout : {"split", "single", "sparse"}) {
    const ScopedVariable folder = UseFolder(AscendDoubleFolder(layout));
    EXPECT_EQ(Must(Device::AscendCount()), 2) << layout;
    EXPECT_TRUE(Multiplies(Npu())) << layout;
  }
}

TEST_F(Loading, LooksUnderTheRootThatCannsScriptNames) {
  const std::string root = FolderWith("root", {});
  const ScopedVariable folder("STILLGRAPH_CANN", std::nullopt), home("ASCEND_HOME_PATH", root);
  EXPECT_TRUE(IsUnavailable(Device::Ascend(0).status(), "source its set_env.sh"));
  fs::create_directory_symlink(AscendDoubleFolder("single"), root + "/lib64");
  EXPECT_TRUE(Multiplies(Npu()));
}

// The program uses an operator of `file` before the engine looks. No library is ever unloaded, so
// this needs a new process.
[[noreturn]] void RunAfterTheProgramHasUsed(const std::string& file) {
  {
    const Caller caller;
    void* const library = dlopen((AscendDoubleFolder("split") + "/" + file).c_str(), RTLD_LAZY);
    const auto first_phase = reinterpret_cast<decltype(&aclnnAbsGetWorkspaceSize)>(
        dlsym(library, "aclnnAbsGetWorkspaceSize"));
    const int64_t one = 1;
    aclTensor* const tensor =
        SG_CANN(aclCreateTensor)(&one, 1, ACL_FLOAT, &one, 0, ACL_FORMAT_ND, &one, 1, nullptr);
    uint64_t bytes = 0;
    aclOpExecutor* executor = nullptr;
    if (first_phase(tensor, tensor, &bytes, &executor) != 0) std::_Exit(1);
    SG_CANN(aclDestroyAclOpExecutor)(executor);
    SG_CANN(aclDestroyTensor)(tensor);
    if (!Multiplies(Npu())) std::_Exit(2);
  }
  std::_Exit(AscendDouble().Complaints().empty() && AscendDouble().Live().empty() ? 0 : 3);
}

TEST_F(Loading, FollowsTheProgramsChoiceOfOperatorLibraries) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(RunAfterTheProgramHasUsed("libopapi.so"), ::testing::ExitedWithCode(0), "");
  EXPECT_EXIT(RunAfterTheProgramHasUsed("libopapi_math.so"), ::testing::ExitedWithCode(0), "");
}

TEST_F(Loading, DoesNotMakeUpForASplitLibraryWithTheSingleOne) {
  const ScopedVariable folder = UseFolder(
      FolderWith("no_nn", {"libacl_rt.so", "libnnopbase.so", "libopapi_math.so", "libopapi.so"}));
  const absl::Status status = Compile(Product(), Npu()).status();
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_TRUE(Fails(status, "aclnnMatmul"));
  EXPECT_TRUE(Same(Must(Executor(Npu()).Run(Affine(), {{"x", Filled(1, 2)}}))["y"], Filled(1, 5)));
}

TEST_F(Loading, AMissingOperatorOrPhaseRefusesOnlyTheNodesThatNeedIt) {
  const ScopedVariable folder = UseFolder(AscendDoubleFolder("sparse"));
  Builder b;
  const Value x = b.Placeholder("x", kF64, {"n"});
  b.Fetch("sine", Sin(x));
  b.Fetch("cosine", Cos(x));
  b.Fetch("root", Sqrt(x));
  const Graph graph = Must(b.Build());
  const Device npu = Npu();
  const absl::Status status = Compile(graph, npu).status();
  EXPECT_TRUE(absl::IsUnimplemented(status));
  for (const char* words : {": Sin: ", "aclnnSin", ": Cos: ", "aclnnCos"})
    EXPECT_TRUE(Fails(status, words));
  EXPECT_FALSE(Fails(status, "Sqrt"));
  EXPECT_EQ(FirstPhases(), 0);
  Context context(Must(Compile(graph, npu, {.fetches = {"root"}})));
  EXPECT_TRUE(Holds(Must(RunOne(context, On(npu, "f64 [9]"))), "f64 [3]"));
}

TEST_F(Loading, WithoutTheOptionalCallsTheCallerIsTakenAtItsWord) {
  const ScopedVariable folder = UseFolder(AscendDoubleFolder("sparse"));
  const Caller caller;
  const Device npu = Npu();
  const Tensor owner = On(npu, "f32 [1, 2]");
  const Tensor x = Must(Tensor::WrapOnDevice(npu, kF32, owner.device_data(), {2}));
  const Stream stream = Must(Stream::Wrap(npu, caller.stream()));
  Context context(AffineFor(npu));
  const Tensor y = Must(RunOne(context, x, stream));
  ASSERT_OK(stream.Synchronize());
  EXPECT_TRUE(Holds(y, "f32 [3, 5]"));
  EXPECT_EQ(CallsOf("aclrtPointerGetAttributes") + CallsOf("aclmdlRICaptureGetInfo"), 0);
}

TEST_F(Loading, NamesTheFileOrFunctionThatIsMissing) {
  const std::pair<std::string, const char*> cases[] = {
      {FolderWith("empty", {}), "libacl_rt.so: cannot open"},
      {FolderWith("runtime", {"libacl_rt.so"}), "libnnopbase.so: cannot open"},
      {FolderWith("base", {"libacl_rt.so", "libnnopbase.so"}), "libopapi_math.so: cannot open"},
      {AscendDoubleFolder("broken"), "libascendcl.so has no aclrtMalloc"}};
  for (const auto& [path, words] : cases) {
    const ScopedVariable folder = UseFolder(path);
    EXPECT_TRUE(IsUnavailable(Device::Ascend(0).status(), words));
    EXPECT_TRUE(IsUnavailable(Device::AscendCount().status(), words));
  }
  EXPECT_EQ(AscendDouble().Calls(), Strings());
}

TEST_F(Loading, AFileThatDoesNotLoadSaysMoreThanOneThatIsAbsent) {
  const std::string path = FolderWith("damaged", {});
  std::ofstream(path + "/libascendcl.so") << "no library";
  const ScopedVariable folder = UseFolder(path);
  EXPECT_TRUE(IsUnavailable(Device::Ascend(0).status(), "libascendcl.so: file too short"));
}

TEST_F(Loading, RefusesDevicesThatAreNotThere) {
  for (const int number : {-1, 2})
    EXPECT_TRUE(IsUnavailable(Device::Ascend(number).status(), "CANN has 2 NPUs, numbered from 0"));
  Restart({.devices = 0});
  EXPECT_EQ(Must(Device::AscendCount()), 0);
  EXPECT_TRUE(
      IsUnavailable(Device::Ascend(0).status(), "ascend:0 is unavailable: CANN has 0 NPUs"));
}

TEST_F(Loading, RefusesUnknownChipsWithoutStartingThem) {
  for (const char* soc : {"Ascend310B1", "Ascend910B", "Ascend910ProB", "Ascend950PR_9599", ""}) {
    Restart({.soc = soc});
    EXPECT_TRUE(IsUnavailable(Device::Ascend(0).status(), '"' + std::string(soc) + '"'));
    EXPECT_EQ(CallsOf("aclrtSetDevice"), 0);
  }
}

TEST_F(Loading, KnowsEachFamilyOfChips) {
  for (const char* soc : {"Ascend910B1", "Ascend910B2C", "Ascend910B4-1", "Ascend910_9382"}) {
    Restart({.soc = soc});
    EXPECT_TRUE(Multiplies(Npu())) << soc;
  }
  for (const char* soc : {"Ascend310P1", "Ascend310P3"}) {
    Restart({.soc = soc});
    EXPECT_TRUE(Fails(Compile(Product(), Npu()), "the Ascend 310P cannot run this in f32"));
    EXPECT_TRUE(Multiplies(Npu(0, {.f32_matmul_in_f16 = true}))) << soc;
  }
}

}  // namespace
}  // namespace stillgraph::test
