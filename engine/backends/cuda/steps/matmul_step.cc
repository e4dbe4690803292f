// A MatMul, as one call of cuBLAS or one kernel, whatever its batch.
#include <optional>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/cuda/steps/matmul_kernels.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

// cuBLAS cannot see the addresses in a list, and takes them to be aligned to this many bytes.
constexpr int64_t kListedAlignment = 16;
// This bounds the scratch. Matrices that are more numerous are small, and suit our own kernels.
constexpr int64_t kMaxListed = 1 << 20;

// How cuBLAS sees these matrices, if it can.
std::optional<BlasLayout> LayoutOf(const Matrices& all, int64_t rows, int64_t columns) {
  const int64_t apart = all.batch.outer_stride;
  if ((columns == 1 || all.column_stride == 1) && (rows == 1 || all.row_stride >= columns))
    return BlasLayout{false, rows == 1 ? columns : all.row_stride, apart};
  if ((rows == 1 || all.row_stride == 1) && (columns == 1 || all.column_stride >= rows))
    return BlasLayout{true, columns == 1 ? rows : all.column_stride, apart};
  return std::nullopt;
}

bool AreEvenlySpaced(const AnyWalk& batch) {
  return batch.inner_axes == 0 && batch.outer_stride >= 0;
}

bool CanBeListed(const AnyWalk& batch, DType dtype) {
  uint64_t strides = batch.outer_stride;
  for (int axis = 0; axis < batch.inner_axes; ++axis) strides |= batch.inner[axis].stride;
  return (OnDevice(batch.first) | strides * ByteSize(dtype)) % kListedAlignment == 0;
}

class MatMulStep : public Step {
 public:
  MatMulStep(const KernelCall& call, Products* products, MatMulKernels own, const Kernel* list)
      : call_(call), products_(products), own_(own), list_(list) {}

  int64_t Bind(DimSizer& size_of) override {
    x_ = {call_.inputs[0].access, size_of};
    y_ = {call_.inputs[1].access, size_of};
    result_ = {call_.result.access, size_of};
    const Sizes sizes = size_of(call_.result.shape);
    const int64_t elements = CountOf(sizes);
    batch_ = 0;
    if (elements > 0) BindMatrices(sizes, size_of);
    if (products_ == nullptr) return 0;
    Offsets scratch(kAlignment);
    workspace_bytes_ = Products::WorkspaceBytes(elements);
    scratch.Take(workspace_bytes_);
    const int64_t matrices = CountOf(absl::MakeConstSpan(sizes).first(sizes.size() - 2));
    for (int64_t& list : lists_)
      list = scratch.Take(std::min(matrices, kMaxListed) * int64_t{sizeof(void*)});
    return scratch.bytes();
  }

  absl::Status Run(Launcher& launcher) override {
    if (batch_ == 0) return absl::OkStatus();
    MatMulArguments& a = arguments_;
    a.x.batch.first = x_.In(launcher);
    a.y.batch.first = y_.In(launcher);
    a.result.batch.first = result_.In(launcher);
    if (!product_) return RunOwnKernel(launcher);
    return MultiplyEitherWay(
        *product_, a.x.batch.first, a.y.batch.first, [&] { return RunCublas(launcher); },
        [&] { return RunOwnKernel(launcher); });
  }

 private:
  absl::Status RunCublas(Launcher& launcher) {
    MatMulArguments& a = arguments_;
    const absl::Span workspace(launcher.scratch, workspace_bytes_);
    if (AreEvenlySpaced(a.x.batch) && AreEvenlySpaced(a.y.batch) &&
        AreEvenlySpaced(a.result.batch)) {
      ++launcher.launches;
      return products_->Multiply(*product_, a.x.batch.first, a.y.batch.first, a.result.batch.first,
                                 workspace, launcher.stream);
    }
    if (batch_ > kMaxListed || !CanBeListed(a.x.batch, product_->operands) ||
        !CanBeListed(a.y.batch, product_->operands) ||
        !CanBeListed(a.result.batch, product_->results)) {
      return RunOwnKernel(launcher);
    }
    a.pieces = batch_;
    const auto list = [&](int i) { return reinterpret_cast<void**>(launcher.scratch + lists_[i]); };
    a.lists = {list(0), list(1), list(2)};
    SG_RETURN_IF_ERROR(launcher.Launch(list_, BlocksFor(batch_), &a));
    ++launcher.launches;
    return products_->MultiplyListed(*product_, a.lists, workspace, launcher.stream);
  }

  void BindMatrices(Sizes batch, DimSizer& size_of) {
    MatMulArguments& a = arguments_;
    const Sizes x = size_of(call_.inputs[0].access.strides),
                y = size_of(call_.inputs[1].access.strides),
                result = size_of(call_.result.access.strides);
    const size_t rows = batch.size() - 2;
    a.m = batch[rows];
    a.n = batch.back();
    a.k = size_of(call_.inputs[0].shape.back());
    a.x.row_stride = x[rows];
    a.x.column_stride = x.back();
    a.y.row_stride = y[rows + 1];
    a.y.column_stride = y.back();
    a.result.row_stride = result[rows];
    a.result.column_stride = 1;
    batch.resize(rows);
    // Matrices that share their second operand, and whose rows follow on, are one tall matrix.
    for (; !batch.empty(); batch.pop_back()) {
      const size_t axis = batch.size() - 1;
      if (batch[axis] == 1) continue;
      if (y[axis] != 0) break;
      if (a.m == 1) {
        a.x.row_stride = x[axis];
        a.result.row_stride = result[axis];
      } else if (x[axis] != __int128_t{a.m} * a.x.row_stride ||
                 result[axis] != a.m * a.result.row_stride) {
        break;
      }
      a.m *= batch[axis];
    }
    batch_ = CountOf(batch);
    SetWalk(a.x.batch, batch, x);
    SetWalk(a.y.batch, batch, y);
    SetWalk(a.result.batch, batch, result);

    product_.reset();
    const auto of_x = LayoutOf(a.x, a.m, a.k), of_y = LayoutOf(a.y, a.k, a.n);
    if (products_ == nullptr || a.k == 0 || !of_x || !of_y) return;
    product_ = {.operands = call_.inputs[0].access.dtype,
                .results = call_.result.access.dtype,
                .batch = batch_,
                .m = a.m,
                .k = a.k,
                .n = a.n,
                .x = *of_x,
                .y = *of_y,
                .result = *LayoutOf(a.result, a.m, a.n)};
  }

  absl::Status RunOwnKernel(Launcher& launcher) {
    return own_.Launch(arguments_, batch_, launcher);
  }

  const KernelCall& call_;
  Products* const products_;
  const MatMulKernels own_;
  const Kernel* const list_;
  Origin x_, y_, result_;
  MatMulArguments arguments_{};
  int64_t batch_ = 0;                            // 0 if the result is empty.
  std::optional<Product> product_;               // Empty if cuBLAS cannot describe the matrices.
  int64_t workspace_bytes_ = 0, lists_[3] = {};  // The scratch has the workspace, then the lists.
};

}  // namespace

absl::StatusOr<StepMaker> CompileMatMul(const KernelCall& call, Products& products,
                                        KernelSet& kernels) {
  const DType operands = call.inputs[0].access.dtype, results = call.result.access.dtype;
  SG_ASSIGN_OR_RETURN(Products* const cublas, ProductsFor(operands, products));
  const MatMulKernels own(operands, results, kernels);
  const Kernel* const list = kernels.AddStock(
      {"matmul.cuh"}, "ListMatrices", absl::StrCat(operands, ", ", results), "MatMulArguments");
  return StepMaker(
      [&call, cublas, own, list] { return std::make_unique<MatMulStep>(call, cublas, own, list); });
}

}  // namespace stillgraph::internal::cuda
