// Matrix products of floats and of bytes, through cuBLAS.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/backends/cuda/driver/gpu.h"
#include "stillgraph/engine/backends/cuda/kernels/arguments.h"
#include "stillgraph/engine/core/dtype.h"
#include "stillgraph/engine/core/internal/memory.h"

namespace stillgraph::internal::cuda {

// How the matrices of a batch lie. Strides count elements.
struct BlasLayout {
  bool by_columns;
  int64_t leading;  // The stride between rows, or between columns.
  int64_t apart;    // The stride between matrices.
};

// [batch, m, k] by [batch, k, n]. The result lies by rows. That of 16-bit operands may be f32, and
// that of i8 is i32.
struct Product {
  DType operands, results;
  int64_t batch, m, k, n;
  BlasLayout x, y, result;
  bool accumulates = false;  // Whether it is added to what the result holds.
};

// Any number of threads may use one.
class Products {
 public:
  // Each caller brings its own workspace, so that streams and captured graphs share none. NVIDIA
  // advises 32 MiB for the newest cards, but a small product has no use for that.
  static int64_t WorkspaceBytes(int64_t result_elements) {
    return std::clamp<int64_t>(CappedProduct(result_elements, 256), 256 << 10, 32 << 20);
  }

  Products(std::shared_ptr<const Gpu> gpu, bool tf32) : gpu_(std::move(gpu)), tf32_(tf32) {}
  ~Products();

  // cuBLAS is large, so it is loaded only for a program that needs it.
  absl::Status Prepare();
  // After Prepare, and with the context current.
  absl::Status Multiply(const Product& product, const void* x, const void* y, void* result,
                        absl::Span<std::byte> workspace, StreamHandle stream);
  // Likewise for matrices that are not evenly spaced.
  absl::Status MultiplyListed(const Product& product, const MatrixLists& lists,
                              absl::Span<std::byte> workspace, StreamHandle stream);

 private:
  // With the mutex held.
  absl::Status Direct(absl::Span<std::byte> workspace, StreamHandle stream);
  int ComputeType(const Product& product) const;

  const std::shared_ptr<const Gpu> gpu_;
  const bool tf32_;
  std::mutex mutex_;
  std::unique_ptr<const Blas> blas_;
  BlasHandle handle_ = nullptr;
};

}  // namespace stillgraph::internal::cuda
