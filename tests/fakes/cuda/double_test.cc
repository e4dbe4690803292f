// The double's rules for memory, streams, contexts, captures and products.
#include "tests/fakes/cuda/double_test.h"

#include <bit>
#include <cmath>
#include <functional>
#include <thread>

#include "stillgraph/engine/backends/cuda/driver/api.h"

namespace stillgraph::test {
namespace {

namespace api = internal::cuda;
using testing::Contains;
using testing::ElementsAre;

using api::BlasHandle, api::StreamHandle;

#define SG_DECLARE(name, ...) [[maybe_unused]] int (*name##Pointer)(__VA_ARGS__);
SG_CUBLAS_FUNCTIONS(SG_DECLARE)
#undef SG_DECLARE
#define SG_BLAS(name) reinterpret_cast<decltype(name##Pointer)>(DoubleSymbol(#name))

void* Pointer(CUdeviceptr address) { return std::bit_cast<void*>(address); }

CUevent Record(CUstream stream) {
  CUevent event = nullptr;
  SG_OK(SG_CALL(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING));
  SG_OK(SG_CALL(cuEventRecord)(event, stream));
  return event;
}

TEST_F(DoubleTest, PoisonsMemoryAndKeepsHugeAllocationsLazy) {
  constexpr size_t kHuge = size_t{15} << 30;
  const CUdeviceptr huge = Allocate(kHuge);
  EXPECT_EQ(huge % 256, 0);
  EXPECT_THAT(Download(huge + kHuge - 4, 1), ElementsAre(kPoison));
  EXPECT_EQ(*Pin(1), kPoison);
  CUdeviceptr more = 0;
  EXPECT_EQ(SG_CALL(cuMemAlloc)(&more, kHuge), CUDA_ERROR_OUT_OF_MEMORY);
  SG_OK(SG_CALL(cuMemFree)(huge));
}

TEST_F(DoubleTest, KeepsTheHostOutOfDeviceMemory) {
  const CUdeviceptr x = Upload<unsigned>({1});
  SG_OK(Synchronize());
  EXPECT_DEATH(*static_cast<volatile int*>(Pointer(x)) = 2, "");
}

TEST_F(DoubleTest, ChecksCopies) {
  const CUdeviceptr x = Allocate(8);
  unsigned pageable = 0;
  const auto upload = SG_CALL(cuMemcpyHtoDAsync);
  ExpectRefusal(upload(x, &pageable, 4, stream), CUDA_ERROR_INVALID_VALUE, "pageable");
  ExpectRefusal(upload(x, Pin(1), 8, stream), CUDA_ERROR_INVALID_VALUE, "bounds in pinned");
  ExpectRefusal(upload(x + 1, Pin(2), 8, stream), CUDA_ERROR_INVALID_VALUE, "out of bounds");
  unsigned* staged = Pin(1);
  SG_OK(upload(x, staged, 4, stream));
  SG_OK(SG_CALL(cuMemFreeHost)(staged));
  ExpectRefusal(Synchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "has been freed");
  SG_OK(SG_CALL(cuMemFree)(x));
  ExpectRefusal(SG_CALL(cuMemFree)(x), CUDA_ERROR_INVALID_VALUE, "unknown or destroyed");
  int device = 0;
  EXPECT_EQ(SG_CALL(cuPointerGetAttribute)(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, x),
            CUDA_ERROR_INVALID_VALUE);
}

TEST_F(DoubleTest, RunsOnlyWhatIsWaitedFor) {
  const CUdeviceptr x = Allocate(4);
  CUstream other = NewStream();
  SG_OK(SG_CALL(cuMemsetD8Async)(x, 1, 4, other));
  CUevent event = Record(other);
  SG_OK(SG_CALL(cuMemsetD8Async)(x, 2, 4, other));
  SG_OK(SG_CALL(cuStreamDestroy)(other));
  EXPECT_THAT(Download(x, 1), ElementsAre(kPoison));
  EXPECT_EQ(SG_CALL(cuEventQuery)(event), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(control.Queued(), 2);
  SG_OK(SG_CALL(cuStreamWaitEvent)(stream, event, 0));
  EXPECT_THAT(Download(x, 1), ElementsAre(0x01010101));
  SG_OK(SG_CALL(cuEventQuery)(event));
  EXPECT_EQ(control.Queued(), 1);
}

TEST_F(DoubleTest, OrdersOnlyBlockingStreamsWithTheNullStream) {
  SG_OK(SG_CALL(cuMemsetD8Async)(Allocate(4), 1, 4, nullptr));
  SG_OK(Synchronize());
  EXPECT_EQ(control.Queued(), 1);
  CUstream blocking = NewStream(CU_STREAM_DEFAULT);
  SG_OK(SG_CALL(cuMemsetD8Async)(Allocate(4), 1, 4, blocking));
  SG_OK(SG_CALL(cuEventSynchronize)(Record(blocking)));
  EXPECT_EQ(control.Queued(), 0);
}

TEST_F(DoubleTest, EnforcesContexts) {
  std::thread([&] {
    ExpectRefusal(Synchronize(), CUDA_ERROR_INVALID_CONTEXT, "no current context");
  }).join();
  Push(1);
  ExpectRefusal(Synchronize(), CUDA_ERROR_INVALID_HANDLE, "belongs to another context");
  CUstream orphan = NewStream();
  Pop(1);
  Push(1);
  ExpectRefusal(SG_CALL(cuStreamSynchronize)(orphan), CUDA_ERROR_INVALID_HANDLE, "outlived");
  Pop(1);
  control.Reset({.devices = 0});
  EXPECT_EQ(SG_CALL(cuInit)(0), CUDA_ERROR_NO_DEVICE);
}

TEST_F(DoubleTest, ReplaysACapture) {
  const CUdeviceptr x = Allocate(4);
  CUgraph graph = nullptr;
  CUgraphExec exec = nullptr;
  SG_OK(SG_CALL(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  SG_OK(SG_CALL(cuMemsetD8Async)(x, 1, 4, stream));
  SG_OK(SG_CALL(cuStreamEndCapture)(stream, &graph));
  EXPECT_THAT(Download(x, 1), ElementsAre(kPoison));
  SG_OK(SG_CALL(cuGraphInstantiateWithFlags)(&exec, graph, 0));
  EXPECT_THAT(control.Live(), Contains("1 graph exec"));
  SG_OK(SG_CALL(cuGraphDestroy)(graph));
  SG_OK(SG_CALL(cuGraphLaunch)(exec, stream));
  SG_OK(SG_CALL(cuGraphExecDestroy)(exec));
  EXPECT_THAT(Download(x, 1), ElementsAre(0x01010101));
}

TEST_F(DoubleTest, EnforcesCaptureRules) {
  constexpr int kCode = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  const auto begin = [](CUstream on) {
    return SG_CALL(cuStreamBeginCapture)(on, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  };
  ExpectRefusal(begin(nullptr), kCode, "null stream");
  CUdeviceptr x = Allocate(4);
  CUevent event = Record(stream);
  const std::function<CUresult()> forbidden[] = {
      [&] { return Synchronize(); },
      [&] { return SG_CALL(cuMemAlloc)(&x, 4); },
      [&] { return SG_CALL(cuMemFree)(x); },
      [&] { return SG_CALL(cuEventQuery)(event); },
  };
  for (const auto& call : forbidden) {
    SG_OK(begin(stream));
    ExpectRefusal(call(), kCode, "captur");
    CUgraph graph = nullptr;
    EXPECT_EQ(SG_CALL(cuStreamEndCapture)(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  }
}

TEST_F(DoubleTest, InjectsFailures) {
  const std::vector<std::string> live = control.Live();
  control.Fail("cuMemAlloc_v2", 1, CUDA_ERROR_UNKNOWN);
  control.Fail("cuMemFree_v2", 0, CUDA_ERROR_UNKNOWN);
  CUdeviceptr x = Allocate(4);
  EXPECT_EQ(SG_CALL(cuMemAlloc)(&x, 4), CUDA_ERROR_UNKNOWN);
  EXPECT_EQ(SG_CALL(cuMemFree)(x), CUDA_ERROR_UNKNOWN);
  EXPECT_EQ(control.Live(), live);
  EXPECT_EQ(control.Calls().back(), "cuMemFree_v2");
  control.Ignore("cuStreamSynchronize");
  EXPECT_THAT(Download(Upload<unsigned>({1}), 1), ElementsAre(kPoison));
}

class ProductTest : public DoubleTest {
 protected:
  ProductTest() {
    SG_OK(SG_BLAS(cublasCreate_v2)(&blas));
    SG_OK(SG_BLAS(cublasSetStream_v2)(blas, reinterpret_cast<api::StreamHandle>(stream)));
  }

  // Batches of [2, 3] times [3, 1], where A is stored transposed and B is shared.
  int Multiply(CUdeviceptr a, CUdeviceptr b, CUdeviceptr c, int batches = 1, int a_leading = 3,
               int compute = api::kComputeF32) {
    const float alpha = 2, beta = 0;
    return SG_BLAS(cublasGemmStridedBatchedEx_64)(
        blas, api::kTransposed, api::kAsItIs, 2, 1, 3, &alpha, Pointer(a), api::kRealF32, a_leading,
        6, Pointer(b), api::kRealF32, 3, 0, &beta, Pointer(c), api::kRealF32, 2, 2, batches,
        compute, api::kAnyAlgorithm);
  }

  api::BlasHandle blas = nullptr;
};

TEST_F(ProductTest, MultipliesAndScribblesOnItsWorkspace) {
  const CUdeviceptr c = Upload<float>({NAN, NAN, NAN, NAN}), workspace = Upload<unsigned>({0});
  SG_OK(SG_BLAS(cublasSetWorkspace_v2)(blas, Pointer(workspace), 4));
  SG_OK(Multiply(Upload<float>({1, 2, 3, 4, 5, 6, 1, 0, 0, 0, 0, 1}), Upload<float>({1, 10, 100}),
                 c, 2));
  SG_OK(SG_BLAS(cublasDestroy_v2)(blas));
  EXPECT_THAT(Download<float>(c, 4), ElementsAre(642, 1308, 2, 200));
  EXPECT_THAT(Download(workspace, 1), ElementsAre(kPoison));
}

TEST_F(ProductTest, RoundsForTf32) {
  const CUdeviceptr c = Allocate(8);
  SG_OK(Multiply(Upload<float>({4097, 0, 0, 4099, 0, 0}), Upload<float>({1, 0, 0}), c, 1, 3,
                 api::kComputeTf32));
  EXPECT_THAT(Download<float>(c, 2), ElementsAre(8192, 8200));
  EXPECT_THAT(control.ComputeTypes(), ElementsAre(api::kComputeTf32));
}

TEST_F(ProductTest, ChecksItsArguments) {
  constexpr int kInvalidValue = 7, kNotSupported = 15;
  const CUdeviceptr a = Allocate(24), b = Allocate(16), c = Allocate(16);
  ExpectRefusal(Multiply(a, b, c, 1, 2), kInvalidValue, "leading dimension");
  ExpectRefusal(Multiply(a, b, c, 2), kInvalidValue, "out of bounds");
  ExpectRefusal(Multiply(a, b + 1, c), kInvalidValue, "misaligned");
  ExpectRefusal(Multiply(a, b, c, 1, 3, api::kComputeF64), kNotSupported, "types");
  ExpectRefusal(SG_BLAS(cublasSetWorkspace_v2)(blas, Pointer(a + 4), 4), kInvalidValue,
                "misaligned");
}

}  // namespace
}  // namespace stillgraph::test
