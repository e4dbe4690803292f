#include "stillgraph/engine/backends/cuda/steps/cublas.h"

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

int TypeOf(DType dtype) {
  if (IsInteger(dtype)) return dtype == DType::kI8 ? kRealI8 : kRealI32;
  if (IsHalf(dtype)) return dtype == DType::kF16 ? kRealF16 : kRealBF16;
  return dtype == DType::kF64 ? kRealF64 : kRealF32;
}

int OperationFor(const BlasLayout& layout) { return layout.by_columns ? kTransposed : kAsItIs; }

// The address of 0 or 1, in the dtype of the product's sums.
const void* Factor(const Product& product, int value) {
  static constexpr float kFloats[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  static constexpr int32_t kIntegers[] = {0, 1};
  if (product.operands == DType::kI8) return kIntegers + value;
  if (product.operands == DType::kF64) return kDoubles + value;
  return kFloats + value;
}

}  // namespace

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

absl::Status Products::Direct(absl::Span<std::byte> workspace, StreamHandle stream) {
  // Without this, cuBLAS may add the parts of a long sum in the 16 bits of its result.
  SG_RETURN_IF_ERROR(blas_->cublasSetMathMode(handle_, kNoNarrowSums));
  // The order matters, because setting the stream resets the workspace.
  SG_RETURN_IF_ERROR(blas_->cublasSetStream_v2(handle_, stream));
  return blas_->cublasSetWorkspace_v2(handle_, workspace.data(), workspace.size());
}

int Products::ComputeType(const Product& product) const {
  if (product.operands == DType::kI8) return kComputeI32;
  if (product.operands == DType::kF64) return kComputeF64;
  return tf32_ && product.operands == DType::kF32 ? kComputeTf32 : kComputeF32;
}

// cuBLAS is column-major, so it sees each matrix transposed, and multiplies them the other way
// round.
absl::Status Products::Multiply(const Product& p, const void* x, const void* y, void* result,
                                absl::Span<std::byte> workspace, StreamHandle stream) {
  const std::lock_guard lock(mutex_);
  SG_RETURN_IF_ERROR(Direct(workspace, stream));
  const int type = TypeOf(p.operands);
  return blas_->cublasGemmStridedBatchedEx_64(
      handle_, OperationFor(p.y), OperationFor(p.x), p.n, p.m, p.k, Factor(p, 1), y, type,
      p.y.leading, p.y.apart, x, type, p.x.leading, p.x.apart, Factor(p, p.accumulates), result,
      TypeOf(p.results), p.result.leading, p.result.apart, p.batch, ComputeType(p), kAnyAlgorithm);
}

absl::Status Products::MultiplyListed(const Product& p, const MatrixLists& lists,
                                      absl::Span<std::byte> workspace, StreamHandle stream) {
  const std::lock_guard lock(mutex_);
  SG_RETURN_IF_ERROR(Direct(workspace, stream));
  const int type = TypeOf(p.operands);
  return blas_->cublasGemmBatchedEx_64(
      handle_, OperationFor(p.y), OperationFor(p.x), p.n, p.m, p.k, Factor(p, 1), lists.y, type,
      p.y.leading, lists.x, type, p.x.leading, Factor(p, p.accumulates), lists.result,
      TypeOf(p.results), p.result.leading, p.batch, ComputeType(p), kAnyAlgorithm);
}

}  // namespace stillgraph::internal::cuda
