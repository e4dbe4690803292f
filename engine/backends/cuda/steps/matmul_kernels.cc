#include "stillgraph/engine/backends/cuda/steps/matmul_kernels.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"
#include "stillgraph/engine/core/device_failure.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

// A shorter side leaves most of a tile's threads idle.
constexpr int64_t kMinTiledSide = 8;

// cuBLAS multiplies bytes four at a time, and wants both operands to run along the depth. It does
// not say whether a sum wraps or saturates, so ours stay too short to do either.
bool SuitsBytes(const Product& p) {
  constexpr int64_t kMaxDepth = (1 << 17) - 1;
  const int64_t counts = p.k | p.n | p.x.leading | p.y.leading | p.result.leading | p.x.apart |
                         p.y.apart | p.result.apart;
  return !p.x.by_columns && p.y.by_columns && counts % 4 == 0 && p.k <= kMaxDepth;
}

Matrices MatricesAt(const void* first, const BlasLayout& layout) {
  return {.batch = {.first = const_cast<void*>(first), .outer_stride = layout.apart},
          .row_stride = layout.by_columns ? 1 : layout.leading,
          .column_stride = layout.by_columns ? layout.leading : 1};
}

}  // namespace

MatMulKernels::MatMulKernels(DType operands, DType results, KernelSet& kernels) {
  const std::string dtypes = absl::StrCat(operands, ", ", results);
  thin_ = kernels.AddStock({"matmul.cuh"}, "ThinMatMul", dtypes, "MatMulArguments");
  tiled_ = kernels.AddStock({"matmul.cuh"}, "TiledMatMul", dtypes, "MatMulArguments");
}

absl::Status MatMulKernels::Launch(MatMulArguments& a, int64_t batch, Launcher& launcher) const {
  const bool tiled = std::min(a.m, a.n) >= kMinTiledSide;
  const int64_t side = tiled ? kMatMulTile : 1;
  a.down = DivideBy(DivideUp(a.m, side));
  a.across = DivideBy(DivideUp(a.n, side));
  a.pieces = batch * a.down.by * a.across.by;
  return tiled ? launcher.Launch(tiled_, BlocksFor(a.pieces * kBlock), &a)
               : launcher.Launch(thin_, BlocksFor(a.pieces), &a);
}

absl::Status MatMulKernels::Launch(const Product& product, const void* x, const void* y,
                                   void* result, Launcher& launcher) const {
  MatMulArguments a{.x = MatricesAt(x, product.x),
                    .y = MatricesAt(y, product.y),
                    .result = MatricesAt(result, product.result),
                    .m = product.m,
                    .k = product.k,
                    .n = product.n};
  return Launch(a, product.batch, launcher);
}

absl::Status MultiplyEitherWay(const Product& product, const void* x, const void* y,
                               absl::FunctionRef<absl::Status()> by_cublas,
                               absl::FunctionRef<absl::Status()> by_kernel) {
  if (product.operands != DType::kI8) return by_cublas();
  if (!SuitsBytes(product) || (OnDevice(x) | OnDevice(y)) % 4 != 0) return by_kernel();
  // Which shapes of bytes cuBLAS takes depends on the card.
  const absl::Status status = by_cublas();
  const std::optional<DeviceFailure> failure = DeviceFailureOf(status);
  return failure && failure->code == kBlasNotSupported ? by_kernel() : status;
}

absl::StatusOr<Products*> ProductsFor(DType operands, Products& products) {
  if (IsInteger(operands))
    return operands == DType::kI8 && products.Prepare().ok() ? &products : nullptr;
  SG_RETURN_IF_ERROR(products.Prepare());
  return &products;
}

}  // namespace stillgraph::internal::cuda
