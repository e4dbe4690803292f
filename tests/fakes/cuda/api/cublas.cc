// cuBLAS's calls. Its headers may be missing, so the types and constants are the engine's.
#include <algorithm>
#include <array>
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
  int math_mode = 0;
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

double Scalar(const void* pointer, int compute) {
  Require(pointer != nullptr && TheState().memory.Find(AddressOf(pointer)) == nullptr,
          kInvalidValue, "alpha and beta must be on the host");
  if (compute == api::kComputeI32) return *static_cast<const int32_t*>(pointer);
  if (compute == api::kComputeF64) return *static_cast<const double*>(pointer);
  return *static_cast<const float*>(pointer);
}

bool IsTransposed(int operation) {
  Require(operation == api::kAsItIs || operation == api::kTransposed, kInvalidValue,
          "unknown operation ", operation);
  return operation == api::kTransposed;
}

size_t BytesOf(int type) {
  if (type == api::kRealF32 || type == api::kRealI32) return 4;
  return type == api::kRealF64 ? 8 : type == api::kRealI8 ? 1 : 2;
}

// A matrix of a product, as the caller describes it.
struct Operand {
  // The memory of one that starts there, and is `rows` by `columns` once transposed.
  DeviceRange At(const char* name, const void* start, int64_t rows, int64_t columns) const {
    Require(layout.leading >= std::max<int64_t>(1, layout.transposed ? columns : rows),
            kInvalidValue, name, " has too small a leading dimension");
    Require(AddressOf(start) % (type == api::kRealI8 ? 4 : BytesOf(type)) == 0, kInvalidValue, name,
            " is misaligned");
    const bool empty = rows == 0 || columns == 0;
    return {name, AddressOf(start),
            empty ? 0 : (layout.Index(rows - 1, columns - 1) + 1) * BytesOf(type), kInvalidValue};
  }

  int type;
  MatrixLayout layout;
};

// What the two batched calls share.
class Batch {
 public:
  using Memory = std::array<DeviceRange, 3>;

  Batch(const Blas& blas, int64_t m, int64_t n, int64_t k, const void* alpha, Operand a, Operand b,
        const void* beta, Operand c, int64_t batches, int compute, int algorithm)
      : a_(a),
        b_(b),
        c_(c),
        compute_(compute),
        count_(m == 0 || n == 0 ? 0 : batches),
        workspace_(blas.workspace) {
    // These are the rows of the manual's table for cublasGemmEx that have real floats or i32 sums.
    const bool f64 = compute == api::kComputeF64, tf32 = compute == api::kComputeTf32;
    const bool narrow = a.type == api::kRealF16 || a.type == api::kRealBF16;
    const bool fits =
        narrow ? compute == api::kComputeF32 && (c.type == a.type || c.type == api::kRealF32)
               : (f64 || tf32 || compute == api::kComputeF32) && c.type == a.type &&
                     a.type == (f64 ? api::kRealF64 : api::kRealF32);
    const bool bytes =
        compute == api::kComputeI32 && a.type == api::kRealI8 && c.type == api::kRealI32;
    // The manual asks this of integer tensor cores, and some cards have no other kernels.
    Require(!bytes || (a.layout.transposed && !b.layout.transposed &&
                       (m | k | a.layout.leading | b.layout.leading | c.layout.leading) % 4 == 0),
            kNotSupported, "bytes must be in the TN format, and in multiples of 4");
    Require((fits || bytes) && b.type == a.type && algorithm == api::kAnyAlgorithm, kNotSupported,
            "these types and this algorithm do not go together");
    Require(std::min({m, n, k, batches}) >= 0, kInvalidValue, "a size is negative");
    gemm_ = {m,
             n,
             k,
             a.layout,
             b.layout,
             c.layout,
             Scalar(alpha, compute),
             Scalar(beta, compute),
             tf32,
             (blas.math_mode & api::kNoNarrowSums) == 0};
  }

  int64_t count() const { return count_; }

  Memory Locate(const void* a, const void* b, const void* c) const {
    return {a_.At("a product's A", a, gemm_.m, gemm_.k),
            b_.At("a product's B", b, gemm_.k, gemm_.n),
            c_.At("a product's C", c, gemm_.m, gemm_.n)};
  }

  void Run(const std::vector<Memory>& all) const {
    TheState().compute_types.push_back(compute_);
    TheState().operand_types.push_back(a_.type);
    if (workspace_ && workspace_->size() != 0)
      std::memset(workspace_->Open(), kPoison, workspace_->size());
    const bool widens = c_.type != a_.type;
    for (const Memory& memory : all) {
      if (a_.type == api::kRealI8) RunOne<int8_t, int32_t>(memory);
      if (a_.type == api::kRealF64) RunOne<double, double>(memory);
      if (a_.type == api::kRealF32) RunOne<float, float>(memory);
      if (a_.type == api::kRealF16)
        widens ? RunOne<Half, float>(memory) : RunOne<Half, Half>(memory);
      if (a_.type == api::kRealBF16)
        widens ? RunOne<Brain, float>(memory) : RunOne<Brain, Brain>(memory);
    }
  }

 private:
  template <class T, class Result>
  void RunOne(const Memory& memory) const {
    Multiply(gemm_, reinterpret_cast<const T*>(memory[0].Open()),
             reinterpret_cast<const T*>(memory[1].Open()),
             reinterpret_cast<Result*>(memory[2].Open()));
  }

  Operand a_, b_, c_;
  int compute_;
  int64_t count_;
  std::optional<DeviceRange> workspace_;
  Gemm gemm_{};
};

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

extern "C" int cublasSetMathMode(api::BlasHandle handle, int mode) {
  return ServeBlas(__func__, kNotInitialized, [&] {
    Require((mode & ~api::kNoNarrowSums) == 0, kInvalidValue, "the double has no math mode ", mode);
    FindBlas(handle).math_mode = mode;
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
    const Batch batch(blas, m, n, k, alpha, {a_type, {IsTransposed(a_operation), a_leading}},
                      {b_type, {IsTransposed(b_operation), b_leading}}, beta,
                      {c_type, {false, c_leading}}, batches, compute, algorithm);
    if (batch.count() == 0) return;
    Require(batches == 1 || std::abs(c_stride) >= (c_leading == m ? m * n : m), kInvalidValue,
            "the matrices of C overlap");
    std::vector<Batch::Memory> all;
    for (int64_t i = 0; i < batches; ++i) {
      const auto nth = [&](const void* first, int64_t stride, int type) {
        return BytesAt(AddressOf(first) + i * stride * BytesOf(type));
      };
      all.push_back(batch.Locate(nth(a, a_stride, a_type), nth(b, b_stride, b_type),
                                 nth(c, c_stride, c_type)));
    }
    Enqueue(FindStream(blas.stream), [batch, all] { batch.Run(all); });
  });
}

// The lists are in device memory, and so are read only when the work runs.
extern "C" int cublasGemmBatchedEx_64(api::BlasHandle handle, int a_operation, int b_operation,
                                      int64_t m, int64_t n, int64_t k, const void* alpha,
                                      const void* const* a, int a_type, int64_t a_leading,
                                      const void* const* b, int b_type, int64_t b_leading,
                                      const void* beta, void* const* c, int c_type,
                                      int64_t c_leading, int64_t batches, int compute,
                                      int algorithm) {
  return ServeBlas(__func__, kExecutionFailed, [&] {
    const Blas& blas = FindBlas(handle);
    const Batch batch(blas, m, n, k, alpha, {a_type, {IsTransposed(a_operation), a_leading}},
                      {b_type, {IsTransposed(b_operation), b_leading}}, beta,
                      {c_type, {false, c_leading}}, batches, compute, algorithm);
    if (batch.count() == 0) return;
    const auto list = [&](const void* const* first) {
      const auto address = reinterpret_cast<uintptr_t>(first);
      // The manual does not ask for this, but some versions do.
      Require(address % 16 == 0, kNotSupported, "a list of matrices is misaligned");
      return DeviceRange("a list of matrices", address, batches * sizeof(void*), kInvalidValue);
    };
    Enqueue(FindStream(blas.stream), [batch, as = list(a), bs = list(b), cs = list(c)] {
      std::vector<Batch::Memory> all;
      for (int64_t i = 0; i < batch.count(); ++i) {
        const auto nth = [&](const DeviceRange& addresses) {
          const void* const address = reinterpret_cast<const void* const*>(addresses.Open())[i];
          Require(AddressOf(address) % 16 == 0, CUDA_ERROR_MISALIGNED_ADDRESS,
                  "a listed matrix is misaligned");
          return address;
        };
        all.push_back(batch.Locate(nth(as), nth(bs), nth(cs)));
      }
      batch.Run(all);
    });
  });
}

}  // namespace stillgraph::test::cuda
