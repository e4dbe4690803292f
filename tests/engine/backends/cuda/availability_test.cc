// What Device::Cuda says when something is missing or too old.
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/cuda/jit/source_loader.h"
#include "stillgraph/tests/engine/backends/cuda/fixture.h"

namespace stillgraph::test {
namespace {

using Availability = CudaTest;
namespace cuda = internal::cuda;

constexpr char kAbsent[] = "/absent/library.so";
constexpr char kUnrelated[] = "libm.so.6";

template <class Result>
AssertionResult IsUnavailable(const absl::StatusOr<Result>& result, std::string_view words) {
  if (!absl::IsUnavailable(result.status()))
    return ::testing::AssertionFailure() << result.status();
  return Fails(result, words);
}

TEST_F(Availability, CountsAndNamesTheGpus) {
  Restart({.devices = 3});
  EXPECT_EQ(Must(Device::CudaCount()), 3);
  EXPECT_EQ(CallsOf("cuDevicePrimaryCtxRetain"), 0);
  EXPECT_EQ(Gpu(2).name(), "cuda:2");
  for (const int number : {3, -1}) {
    EXPECT_TRUE(IsUnavailable(
        Device::Cuda(number),
        absl::StrCat("cuda:", number, " is unavailable: the driver has 3 GPUs, numbered from 0")));
  }
}

TEST_F(Availability, NeedsAGpu) {
  Restart({.devices = 0});
  constexpr char kWords[] = "cuInit failed with code 100 (CUDA_ERROR_NO_DEVICE: no CUDA-capable";
  EXPECT_TRUE(IsUnavailable(Device::Cuda(0), kWords));
  EXPECT_TRUE(IsUnavailable(Device::CudaCount(), kWords));
}

TEST_F(Availability, NeedsTheDriverAndNvrtc) {
  for (const auto& [variable, title, symbol] :
       {std::tuple("STILLGRAPH_CUDA_DRIVER", "the NVIDIA driver", "cuGetErrorName"),
        {"STILLGRAPH_NVRTC", "NVRTC", "nvrtcGetErrorString"}}) {
    const ScopedVariable absent(variable, kAbsent);
    EXPECT_TRUE(IsUnavailable(Device::Cuda(0), absl::StrCat("cannot load ", title, " (", kAbsent)));
    EXPECT_TRUE(IsUnavailable(Device::Cuda(0), absl::StrCat("; check ", variable)));
    const ScopedVariable unrelated(variable, kUnrelated);
    EXPECT_TRUE(IsUnavailable(Device::Cuda(0), absl::StrCat(kUnrelated, " has no ", symbol,
                                                            "; CUDA 12.1 or later is needed")));
  }
  EXPECT_OK(Device::Cuda(0).status());
}

TEST_F(Availability, OnlyAFloatMatMulNeedsCublas) {
  const Graph product = Product();
  const NamedTensors feeds = {{"x", T("f32 [[1, 1]]")}};
  std::optional<ScopedVariable> blas(std::in_place, "STILLGRAPH_CUBLAS", kAbsent);
  Executor executor(Gpu());
  EXPECT_TRUE(Holds(Must(executor.Run(Affine(), {{"x", T("f32 [1]")}}))["y"], "f32 [3]"));
  EXPECT_TRUE(IsUnavailable(executor.Run(product, feeds), "MatMul"));
  EXPECT_TRUE(IsUnavailable(executor.Run(product, feeds), "cannot load cuBLAS"));
  blas.emplace("STILLGRAPH_CUBLAS", kUnrelated);
  EXPECT_TRUE(IsUnavailable(executor.Run(product, feeds), "has no cublasGetStatusName"));
  blas.reset();
  EXPECT_TRUE(Holds(Must(executor.Run(product, feeds))["y"], "f32 [[5, 7]]"));
}

TEST_F(Availability, NeedsARecentDriver) {
  Restart({.driver_version = 12000});
  EXPECT_TRUE(IsUnavailable(Device::Cuda(0),
                            "the NVIDIA driver is of CUDA 12.0, but 12.1 or later is needed"));
  Restart({.driver_version = 12010});
  EXPECT_TRUE(IsUnavailable(Device::Cuda(0),
                            "is of CUDA 13.0, whose code a driver for CUDA 12.1 cannot run"));
}

TEST_F(Availability, NeedsARecentCard) {
  Restart({.capability = 61});
  EXPECT_TRUE(IsUnavailable(
      Device::Cuda(0), "CUDA test double has compute capability 6.1, but 7.0 or later is needed"));
  EXPECT_TRUE(
      IsUnavailable(cuda::Target::For(*Must(cuda::Nvrtc::Load(13000, 20)),
                                      {.model = "Antique", .capability = 20}),
                    "no longer compiles for Antique; set STILLGRAPH_NVRTC to an older one"));
}

TEST_F(Availability, ACardThatNvrtcDoesNotKnowGetsPtx) {
  for (const auto& [capability, known] : {std::pair(80, true), {90, true}, {990, false}}) {
    Restart({.capability = capability});
    EXPECT_TRUE(Holds(Must(Executor(Gpu()).Run(Affine(), {{"x", T("f32 [1]")}}))["y"], "f32 [3]"));
    EXPECT_EQ(CallsOf("nvrtcGetCUBIN"), known ? 1 : 0);
    EXPECT_EQ(CallsOf("nvrtcGetPTX"), known ? 0 : 1);
  }
}

}  // namespace
}  // namespace stillgraph::test
