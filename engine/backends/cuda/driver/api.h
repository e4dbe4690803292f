// The parts of NVIDIA's driver, NVRTC and cuBLAS that we call. They are declared here so that the
// build needs no SDK; tests/fakes/cuda holds them against NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillgraph::internal::cuda {

using DevicePointer = unsigned long long;  // NOLINT(google-runtime-int): CUdeviceptr.
using ContextHandle = struct OpaqueContext*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using GraphHandle = struct OpaqueGraph*;
using GraphExecHandle = struct OpaqueGraphExec*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using ProgramHandle = struct OpaqueProgram*;
using BlasHandle = struct OpaqueBlas*;

// Each function returns an int that is 0 for success, and takes an int for an enum.
// clang-format off
#define SG_CUDA_DRIVER_FUNCTIONS(F)                                                               \
  F(cuGetErrorName, int, const char**)                                                            \
  F(cuGetErrorString, int, const char**)                                                          \
  F(cuInit, unsigned)                                                                             \
  F(cuDriverGetVersion, int*)                                                                     \
  F(cuDeviceGetCount, int*)                                                                       \
  F(cuDeviceGet, int*, int)                                                                       \
  F(cuDeviceGetName, char*, int, int)                                                             \
  F(cuDeviceGetAttribute, int*, int, int)                                                         \
  F(cuDeviceTotalMem_v2, size_t*, int)                                                            \
  F(cuDevicePrimaryCtxRetain, ContextHandle*, int)                                                \
  F(cuDevicePrimaryCtxRelease_v2, int)                                                            \
  F(cuCtxPushCurrent_v2, ContextHandle)                                                           \
  F(cuCtxPopCurrent_v2, ContextHandle*)                                                           \
  F(cuMemAlloc_v2, DevicePointer*, size_t)                                                        \
  F(cuMemFree_v2, DevicePointer)                                                                  \
  F(cuMemHostAlloc, void**, size_t, unsigned)                                                     \
  F(cuMemFreeHost, void*)                                                                         \
  F(cuPointerGetAttribute, void*, int, DevicePointer)                                             \
  F(cuMemcpyHtoDAsync_v2, DevicePointer, const void*, size_t, StreamHandle)                       \
  F(cuMemcpyDtoHAsync_v2, void*, DevicePointer, size_t, StreamHandle)                             \
  F(cuMemcpyDtoDAsync_v2, DevicePointer, DevicePointer, size_t, StreamHandle)                     \
  F(cuMemsetD8Async, DevicePointer, unsigned char, size_t, StreamHandle)                          \
  F(cuStreamCreate, StreamHandle*, unsigned)                                                      \
  F(cuStreamDestroy_v2, StreamHandle)                                                             \
  F(cuStreamSynchronize, StreamHandle)                                                            \
  F(cuStreamGetCtx, StreamHandle, ContextHandle*)                                                 \
  F(cuStreamWaitEvent, StreamHandle, EventHandle, unsigned)                                       \
  F(cuStreamIsCapturing, StreamHandle, int*)                                                      \
  F(cuStreamBeginCapture_v2, StreamHandle, int)                                                   \
  F(cuStreamEndCapture, StreamHandle, GraphHandle*)                                               \
  F(cuEventCreate, EventHandle*, unsigned)                                                        \
  F(cuEventDestroy_v2, EventHandle)                                                               \
  F(cuEventRecord, EventHandle, StreamHandle)                                                     \
  F(cuEventQuery, EventHandle)                                                                    \
  F(cuEventSynchronize, EventHandle)                                                              \
  F(cuGraphInstantiateWithFlags, GraphExecHandle*, GraphHandle, unsigned long long)               \
  F(cuGraphLaunch, GraphExecHandle, StreamHandle)                                                 \
  F(cuGraphDestroy, GraphHandle)                                                                  \
  F(cuGraphExecDestroy, GraphExecHandle)                                                          \
  F(cuModuleLoadData, ModuleHandle*, const void*)                                                 \
  F(cuModuleUnload, ModuleHandle)                                                                 \
  F(cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*)                              \
  F(cuLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,   \
    unsigned, StreamHandle, void**, void**)

// One more function returns a string, and so is not in the list above: `const char*
// nvrtcGetErrorString(int)`.
#define SG_NVRTC_FUNCTIONS(F)                                                                     \
  F(nvrtcVersion, int*, int*)                                                                     \
  F(nvrtcGetNumSupportedArchs, int*)                                                              \
  F(nvrtcGetSupportedArchs, int*)                                                                 \
  F(nvrtcCreateProgram, ProgramHandle*, const char*, const char*, int, const char* const*,        \
    const char* const*)                                                                           \
  F(nvrtcDestroyProgram, ProgramHandle*)                                                          \
  F(nvrtcCompileProgram, ProgramHandle, int, const char* const*)                                  \
  F(nvrtcGetProgramLogSize, ProgramHandle, size_t*)                                               \
  F(nvrtcGetProgramLog, ProgramHandle, char*)                                                     \
  F(nvrtcGetCUBINSize, ProgramHandle, size_t*)                                                    \
  F(nvrtcGetCUBIN, ProgramHandle, char*)                                                          \
  F(nvrtcGetPTXSize, ProgramHandle, size_t*)                                                      \
  F(nvrtcGetPTX, ProgramHandle, char*)

// Two more functions return strings: `const char* cublasGetStatusName(int)` and `const char*
// cublasGetStatusString(int)`.
#define SG_CUBLAS_FUNCTIONS(F)                                                                    \
  F(cublasCreate_v2, BlasHandle*)                                                                 \
  F(cublasDestroy_v2, BlasHandle)                                                                 \
  F(cublasSetStream_v2, BlasHandle, StreamHandle)                                                 \
  F(cublasSetWorkspace_v2, BlasHandle, void*, size_t)                                             \
  F(cublasSetMathMode, BlasHandle, int)                                                           \
  F(cublasGemmBatchedEx_64, BlasHandle, int, int, int64_t, int64_t, int64_t, const void*,         \
    const void* const*, int, int64_t, const void* const*, int, int64_t, const void*,              \
    void* const*, int, int64_t, int64_t, int, int)                                                \
  F(cublasGemmStridedBatchedEx_64, BlasHandle, int, int, int64_t, int64_t, int64_t, const void*,  \
    const void*, int, int64_t, long long, const void*, int, int64_t, long long, const void*,      \
    void*, int, int64_t, long long, int64_t, int, int)

// Our name, NVIDIA's, and the value.
#define SG_CUDA_DRIVER_CONSTANTS(C)                                                               \
  C(kInvalidValue, CUDA_ERROR_INVALID_VALUE, 1)                                                   \
  C(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                    \
  C(kNotReady, CUDA_ERROR_NOT_READY, 600)                                                         \
  C(kCaptureSpoilt, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)                                   \
  C(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                           \
  C(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                           \
  C(kPointerDevice, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                       \
  C(kPinnedForAllContexts, CU_MEMHOSTALLOC_PORTABLE, 1)                                           \
  C(kStreamAfterDefault, CU_STREAM_DEFAULT, 0)                                                    \
  C(kStreamIndependent, CU_STREAM_NON_BLOCKING, 1)                                                \
  C(kCaptureThisThread, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                                   \
  C(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING, 2)

#define SG_CUBLAS_CONSTANTS(C)                                                                    \
  C(kBlasOutOfMemory, CUBLAS_STATUS_ALLOC_FAILED, 3)                                              \
  C(kBlasNotSupported, CUBLAS_STATUS_NOT_SUPPORTED, 15)                                           \
  C(kAsItIs, CUBLAS_OP_N, 0)                                                                      \
  C(kTransposed, CUBLAS_OP_T, 1)                                                                  \
  C(kRealF32, CUDA_R_32F, 0)                                                                      \
  C(kRealF64, CUDA_R_64F, 1)                                                                      \
  C(kRealF16, CUDA_R_16F, 2)                                                                      \
  C(kRealBF16, CUDA_R_16BF, 14)                                                                   \
  C(kRealI8, CUDA_R_8I, 3)                                                                        \
  C(kRealI32, CUDA_R_32I, 10)                                                                     \
  C(kNoNarrowSums, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)                          \
  C(kComputeF32, CUBLAS_COMPUTE_32F, 68)                                                          \
  C(kComputeF64, CUBLAS_COMPUTE_64F, 70)                                                          \
  C(kComputeI32, CUBLAS_COMPUTE_32I, 72)                                                          \
  C(kComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                               \
  C(kAnyAlgorithm, CUBLAS_GEMM_DEFAULT, -1)
// clang-format on

#define SG_DEFINE_CONSTANT(name, theirs, value) inline constexpr int name = value;
SG_CUDA_DRIVER_CONSTANTS(SG_DEFINE_CONSTANT)
SG_CUBLAS_CONSTANTS(SG_DEFINE_CONSTANT)
#undef SG_DEFINE_CONSTANT

}  // namespace stillgraph::internal::cuda
