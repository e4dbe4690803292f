// cuBLAS's calls. Its headers may be missing, so the types and constants are the engine's.
#include <algorithm>
#include <cstring>

#include "stillgraph/engine/backends/cuda/driver/api.h"
#include "stillgraph/tests/fakes/cuda/api/device_range.h"
#include "stillgraph/tests/fakes/cuda/api/state.h"
#include "stillgraph/tests/fakes/cuda/api/stream.h"
#include "stillgraph/tests/fakes/cuda/device/gemm.h"

namespace stillgraph::test::cuda {
namespace {

namespace api = internal::cuda;

constexpr int kNotInitialized = 1, kInvalidValue = 7, kExecutionFailed = 13, kNotSupported = 15;

struct Status {
  int code;
  const char* name;
  const char* text;
};

constexpr Status kStatuses[] = {
    {0, "CUBLAS_STATUS_SUCCESS", "success"},
    {kNotInitialized, "CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
    {api::kBlasOutOfMemory, "CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"},
    {kInvalidValue, "CUBLAS_STATUS_INVALID_VALUE",
     "an unsupported value or parameter was passed to the function"},
    {kExecutionFailed, "CUBLAS_STATUS_EXECUTION_FAILED",
     "the function failed to launch on the GPU"},
    {14, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"},
    {kNotSupported, "CUBLAS_STATUS_NOT_SUPPORTED", "the requested functionality is not supported"},
};

Status Describe(int code) {
  const Status* found = std::ranges::find(kStatuses, code, &Status::code);
  return found != std::end(kStatuses) ? *found : Status{code, "<unknown>", "<unknown>"};
}

struct Blas : Object {
  static constexpr char kNoun[] = "cuBLAS handle";
  static constexpr bool kInContext = true;
  CUstream stream = nullptr;
  std::optional<DeviceRange> workspace;
};

Blas& FindBlas(api::BlasHandle handle) { return *Find<Blas>(handle, kNotInitialized); }

template <class Body>
int ServeBlas(const char* symbol, int context_code, const Body& body, int traits = kNeedsContext) {
  const auto translated = [&](bool) {
    try {
      body();
    } catch (Error& error) {
      // Streams and captures fail with the driver's codes.
      if (error.code > kNotSupported) error.code = context_code;
      throw;
    }
  };
  return Call(symbol, traits, translated, context_code);
}

// The matrices of a batch, each `rows` by `columns` once transposed.
class Operand {
 public:
  Operand(const char* name, const void* start, MatrixLayout layout, int64_t rows, int64_t columns,
          int64_t stride, int64_t batches, size_t element) {
    Require(layout.leading >= std::max<int64_t>(1, layout.transposed ? columns : rows),
            kInvalidValue, name, " has too small a leading dimension");
    Require(AddressOf(start) % element == 0, kInvalidValue, name, " is misaligned");
    const bool empty = rows == 0 || columns == 0;
    const size_t bytes = empty ? 0 : (layout.Index(rows - 1, columns - 1) + 1) * element;
    matrices_.reserve(batches);
    for (int64_t i = 0; i < batches; ++i) {
      matrices_.emplace_back(name, AddressOf(start) + i * stride * element, bytes, kInvalidValue);
    }
  }

  template <class T>
  T* Open(int64_t batch) const {
    return reinterpret_cast<T*>(matrices_[batch].Open());
  }

 private:
  std::vector<DeviceRange> matrices_;
};

double Scalar(const void* pointer, bool f64) {
  Require(pointer != nullptr && TheState().memory.Find(AddressOf(pointer)) == nullptr,
          kInvalidValue, "alpha and beta must be on the host");
  return f64 ? *static_cast<const double*>(pointer) : *static_cast<const float*>(pointer);
}

bool IsTransposed(int operation) {
  Require(operation == api::kAsItIs || operation == api::kTransposed, kInvalidValue,
          "unknown operation ", operation);
  return operation == api::kTransposed;
}

}  // namespace

extern "C" const char* cublasGetStatusName(int code) { return Describe(code).name; }
extern "C" const char* cublasGetStatusString(int code) { return Describe(code).text; }

extern "C" int cublasCreate_v2(api::BlasHandle* handle) {
  return ServeBlas(__func__, kNotInitialized, [&] {
    ForbidDuringCapture();
    Out(handle, kInvalidValue);
    *handle = Register<api::BlasHandle>(std::make_shared<Blas>());
  });
}

extern "C" int cublasDestroy_v2(api::BlasHandle handle) {
  const auto destroy = [&] {
    ForbidDuringCapture();
    FindBlas(handle);
    Unregister(handle);
  };
  return ServeBlas(__func__, kNotInitialized, destroy, kNeedsContext | kReleases);
}

extern "C" int cublasSetStream_v2(api::BlasHandle handle, CUstream stream) {
  return ServeBlas(__func__, kNotInitialized, [&] {
    Blas& blas = FindBlas(handle);
    FindStream(stream);
    blas.stream = stream;
    blas.workspace.reset();
  });
}

extern "C" int cublasSetWorkspace_v2(api::BlasHandle handle, void* start, size_t bytes) {
  return ServeBlas(__func__, kNotInitialized, [&] {
    Blas& blas = FindBlas(handle);
    Require(AddressOf(start) % 256 == 0, kInvalidValue, "the workspace is misaligned");
    blas.workspace = DeviceRange("cuBLAS's workspace", AddressOf(start), bytes, kInvalidValue);
  });
}

extern "C" int cublasGemmStridedBatchedEx_64(api::BlasHandle handle, int a_operation,
                                             int b_operation, int64_t m, int64_t n, int64_t k,
                                             const void* alpha, const void* a, int a_type,
                                             int64_t a_leading, long long a_stride, const void* b,
                                             int b_type, int64_t b_leading, long long b_stride,
                                             const void* beta, void* c, int c_type,
                                             int64_t c_leading, long long c_stride, int64_t batches,
                                             int compute, int algorithm) {
  return ServeBlas(__func__, kExecutionFailed, [&] {
    const Blas& blas = FindBlas(handle);
    const bool f64 = compute == api::kComputeF64, tf32 = compute == api::kComputeTf32;
    const int type = f64 ? api::kRealF64 : api::kRealF32;
    Require((f64 || tf32 || compute == api::kComputeF32) && a_type == type && b_type == type &&
                c_type == type && algorithm == api::kAnyAlgorithm,
            kNotSupported, "these types and this algorithm do not go together");
    Require(std::min({m, n, k, batches}) >= 0, kInvalidValue, "a size is negative");
    const Gemm gemm = {.m = m,
                       .n = n,
                       .k = k,
                       .a = {IsTransposed(a_operation), a_leading},
                       .b = {IsTransposed(b_operation), b_leading},
                       .c = {false, c_leading},
                       .alpha = Scalar(alpha, f64),
                       .beta = Scalar(beta, f64),
                       .tf32 = tf32};
    const size_t element = f64 ? sizeof(double) : sizeof(float);
    const int64_t count = m == 0 || n == 0 ? 0 : batches;
    const Operand as("a product's A", a, gemm.a, m, k, a_stride, count, element);
    const Operand bs("a product's B", b, gemm.b, k, n, b_stride, count, element);
    const Operand cs("a product's C", c, gemm.c, m, n, c_stride, count, element);
    if (count == 0) return;
    Require(count == 1 || std::abs(c_stride) >= (c_leading == m ? m * n : m), kInvalidValue,
            "the matrices of C overlap");
    Enqueue(FindStream(blas.stream), [=, workspace = blas.workspace] {
      TheState().compute_types.push_back(compute);
      if (workspace && workspace->size() != 0) {
        std::memset(workspace->Open(), kPoison, workspace->size());
      }
      for (int64_t i = 0; i < count; ++i) {
        if (f64) {
          Multiply(gemm, as.Open<double>(i), bs.Open<double>(i), cs.Open<double>(i));
        } else {
          Multiply(gemm, as.Open<float>(i), bs.Open<float>(i), cs.Open<float>(i));
        }
      }
    });
  });
}

}  // namespace stillgraph::test::cuda
