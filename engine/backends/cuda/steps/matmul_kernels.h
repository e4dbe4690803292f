// Our own kernels for products of matrices, and when they stand in for cuBLAS.
#pragma once

#include "absl/functional/function_ref.h"
#include "stillgraph/engine/backends/cuda/steps/cublas.h"
#include "stillgraph/engine/backends/cuda/steps/step.h"

namespace stillgraph::internal::cuda {

class MatMulKernels {
 public:
  MatMulKernels(DType operands, DType results, KernelSet& kernels);

  // The matrices and their sizes must be set in `a`.
  absl::Status Launch(MatMulArguments& a, int64_t batch, Launcher& launcher) const;
  // The product must not accumulate.
  absl::Status Launch(const Product& product, const void* x, const void* y, void* result,
                      Launcher& launcher) const;

 private:
  const Kernel *thin_, *tiled_;
};

// Calls `by_cublas`, and `by_kernel` instead if the operands are bytes that cuBLAS does not take.
absl::Status MultiplyEitherWay(const Product& product, const void* x, const void* y,
                               absl::FunctionRef<absl::Status()> by_cublas,
                               absl::FunctionRef<absl::Status()> by_kernel);

// Gives `products` once it is prepared, or null if the dtype must do without it. Sums of integers
// are exact, so for those our own kernels give the same answer.
absl::StatusOr<Products*> ProductsFor(DType operands, Products& products);

}  // namespace stillgraph::internal::cuda
