#include "stillgraph/engine/backends/cuda/steps/cublas.h"

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {

Products::~Products() {
  if (handle_ != nullptr)
    gpu_->Release([&](const Driver&) { return blas_->cublasDestroy_v2(handle_); });
}

absl::Status Products::Prepare() {
  const std::lock_guard lock(mutex_);
  if (handle_ != nullptr) return absl::OkStatus();
  SG_ASSIGN_OR_RETURN(blas_, Blas::Load(gpu_->driver().version, gpu_->info().capability));
  return gpu_->With([&](const Driver&) { return blas_->cublasCreate_v2(&handle_); });
}

absl::Status Products::Multiply(const Product& p, const void* x, const void* y, void* result,
                                absl::Span<std::byte> workspace, StreamHandle stream) {
  static constexpr float kFloats[] = {1, 0};
  static constexpr double kDoubles[] = {1, 0};
  const auto factor = [&](int i) {
    return p.is_f64 ? static_cast<const void*>(kDoubles + i) : kFloats + i;
  };
  const int type = p.is_f64 ? kRealF64 : kRealF32;
  const int compute = p.is_f64 ? kComputeF64 : tf32_ ? kComputeTf32 : kComputeF32;

  const std::lock_guard lock(mutex_);
  // The order matters, because setting the stream resets the workspace.
  SG_RETURN_IF_ERROR(blas_->cublasSetStream_v2(handle_, stream));
  SG_RETURN_IF_ERROR(blas_->cublasSetWorkspace_v2(handle_, workspace.data(), workspace.size()));
  // cuBLAS is column-major, so it sees each matrix transposed, and multiplies them the other way
  // round.
  return blas_->cublasGemmStridedBatchedEx_64(
      handle_, p.y_is_transposed ? kTransposed : kAsItIs, kAsItIs, p.n, p.m, p.k, factor(0), y,
      type, p.y_line_stride, p.y_batch_stride, x, type, p.x_row_stride, p.x_batch_stride, factor(1),
      result, type, p.n, p.m * p.n, p.batch, compute, kAnyAlgorithm);
}

}  // namespace stillgraph::internal::cuda
