// Holds the engine's declarations against NVIDIA's headers, at compile time.
#include <cuda.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <nvrtc.h>

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#endif
#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>
#endif

#include <cstdlib>
#include <string_view>

#include "stillgraph/engine/backends/cuda/driver/api.h"
#include "stillgraph/engine/backends/cuda/driver/cudnn_api.h"
#include "stillgraph/tests/fakes/cuda/double.h"
#include "stillgraph/tests/fakes/prototypes.h"

namespace stillgraph::internal {

// Which of NVIDIA's opaque structs each of ours stands for.
template <>
constexpr bool kSameHandle<cuda::ContextHandle, CUcontext> = true;
template <>
constexpr bool kSameHandle<cuda::StreamHandle, CUstream> = true;
template <>
constexpr bool kSameHandle<cuda::EventHandle, CUevent> = true;
template <>
constexpr bool kSameHandle<cuda::GraphHandle, CUgraph> = true;
template <>
constexpr bool kSameHandle<cuda::GraphExecHandle, CUgraphExec> = true;
template <>
constexpr bool kSameHandle<cuda::ModuleHandle, CUmodule> = true;
template <>
constexpr bool kSameHandle<cuda::FunctionHandle, CUfunction> = true;
template <>
constexpr bool kSameHandle<cuda::ProgramHandle, nvrtcProgram> = true;
#ifdef CUBLAS_VER_MAJOR
template <>
constexpr bool kSameHandle<cuda::BlasHandle, cublasHandle_t> = true;
#endif
#ifdef CUDNN_MAJOR
template <>
constexpr bool kSameHandle<cuda::dnn::Handle, cudnnHandle_t> = true;
#endif

namespace cuda {
namespace {

// An argument that is pasted or quoted is not expanded, so the checks see the name as written.
#define SG_QUOTE(text) #text
#define SG_EXPANDED(text) SG_QUOTE(text)
#define SG_CHECK_FUNCTION(name, ...)                                                   \
  static_assert(kAgree<int(__VA_ARGS__), decltype(::name)>, #name " has other types"); \
  static_assert(std::string_view(#name) == SG_EXPANDED(name), #name " has a newer version");

SG_CUDA_DRIVER_FUNCTIONS(SG_CHECK_FUNCTION)
SG_NVRTC_FUNCTIONS(SG_CHECK_FUNCTION)
SG_CUDA_DRIVER_CONSTANTS(SG_CHECK_CONSTANT)
static_assert(kAgree<const char*(int), decltype(nvrtcGetErrorString)>);

// The headers declare only the version that the plain name maps to. So an outdated suffix fails
// to compile, and a missing one fails the comparison of names.
TEST(Declarations, WrongOnesAreRejected) {
  using Theirs = decltype(cuMemAlloc);
  EXPECT_TRUE((kAgree<int(DevicePointer*, size_t), Theirs>));
  EXPECT_FALSE((kAgree<int(DevicePointer*), Theirs>));
  EXPECT_FALSE((kAgree<int(DevicePointer*, unsigned), Theirs>));
  EXPECT_FALSE((kAgree<int(DevicePointer*, double), Theirs>));
  EXPECT_FALSE((kAgree<int(DevicePointer, size_t), Theirs>));
  EXPECT_FALSE((kAgree<int(DevicePointer**, size_t), Theirs>));
  EXPECT_FALSE((kAgree<void(DevicePointer*, size_t), Theirs>));
  EXPECT_FALSE((kAgree<int(StreamHandle, EventHandle), decltype(cuEventRecord)>));
  EXPECT_STRNE("cuMemAlloc", SG_EXPANDED(cuMemAlloc));
}

TEST(Declarations, AgreeWithCublas) {
#ifdef CUBLAS_VER_MAJOR
  SG_CUBLAS_FUNCTIONS(SG_CHECK_FUNCTION)
  SG_CUBLAS_CONSTANTS(SG_CHECK_CONSTANT)
  EXPECT_TRUE((kAgree<const char*(int), decltype(cublasGetStatusName)>));
  EXPECT_TRUE((kAgree<const char*(int), decltype(cublasGetStatusString)>));
#else
  GTEST_SKIP() << "no CUDA toolkit is installed";
#endif
}

TEST(Declarations, AgreeWithCudnn) {
#ifdef CUDNN_MAJOR
  using namespace dnn;  // NOLINT(google-build-using-namespace): the list has bare names.
  SG_CUDNN_FUNCTIONS(SG_CHECK_FUNCTION)
  SG_CUDNN_CONSTANTS(SG_CHECK_CONSTANT)
  EXPECT_TRUE((kAgree<const char*(int), decltype(cudnnGetErrorString)>));
  EXPECT_TRUE((kAgree<size_t(), decltype(cudnnGetCudartVersion)>));
#else
  GTEST_SKIP() << "no CUDA toolkit with cuDNN is installed";
#endif
}

TEST(Declarations, AreAllInTheDouble) {
  test::CudaDouble();
  void* library = dlopen(std::getenv("STILLGRAPH_CUDA_DRIVER"), RTLD_NOW);
#define SG_EXPECT_SYMBOL(name, ...) EXPECT_NE(dlsym(library, #name), nullptr) << #name;
  SG_CUDA_DRIVER_FUNCTIONS(SG_EXPECT_SYMBOL)
  SG_NVRTC_FUNCTIONS(SG_EXPECT_SYMBOL)
  SG_CUBLAS_FUNCTIONS(SG_EXPECT_SYMBOL)
  SG_CUDNN_FUNCTIONS(SG_EXPECT_SYMBOL)
}

}  // namespace
}  // namespace cuda
}  // namespace stillgraph::internal
