// A MatMul, as one call of cuBLAS or one kernel, whatever its batch.
#include <optional>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/cuda/steps/cublas.h"
#include "stillgraph/engine/backends/cuda/steps/step.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"
#include "stillgraph/engine/core/device_failure.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

// A shorter side leaves most of a tile's threads idle.
constexpr int64_t kMinTiledSide = 8;
// cuBLAS cannot see the addresses in a list, and takes them to be aligned to this many bytes.
constexpr int64_t kListedAlignment = 16;
// This bounds the scratch. Matrices that are more numerous are small, and suit our own kernels.
constexpr int64_t kMaxListed = 1 << 20;

struct MatMulKernels {
  const Kernel *thin, *tiled, *list;
};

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

// cuBLAS multiplies bytes four at a time, and wants both operands to run along the depth. It does
// not say whether a sum wraps or saturates, so ours stay too short to do either.
bool SuitsBytes(const Product& p) {
  constexpr int64_t kMaxDepth = (1 << 17) - 1;
  const int64_t counts = p.k | p.n | p.x.leading | p.y.leading | p.result.leading | p.x.apart |
                         p.y.apart | p.result.apart;
  return !p.x.by_columns && p.y.by_columns && counts % 4 == 0 && p.k <= kMaxDepth;
}

class MatMulStep : public Step {
 public:
  MatMulStep(const KernelCall& call, Products* products, MatMulKernels kernels)
      : call_(call), products_(products), kernels_(kernels) {}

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
    if (product_->operands != DType::kI8) return RunCublas(launcher);
    if (!SuitsBytes(*product_) || (OnDevice(a.x.batch.first) | OnDevice(a.y.batch.first)) % 4 != 0)
      return RunOwnKernel(launcher);
    // Which shapes of bytes cuBLAS takes depends on the card, and our kernel gives the same sums.
    const absl::Status status = RunCublas(launcher);
    const std::optional<DeviceFailure> failure = DeviceFailureOf(status);
    return failure && failure->code == kBlasNotSupported ? RunOwnKernel(launcher) : status;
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
    SG_RETURN_IF_ERROR(launcher.Launch(kernels_.list, BlocksFor(batch_), &a));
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
    MatMulArguments& a = arguments_;
    const bool tiled = std::min(a.m, a.n) >= kMinTiledSide;
    const int64_t side = tiled ? kMatMulTile : 1;
    a.down = DivideBy(DivideUp(a.m, side));
    a.across = DivideBy(DivideUp(a.n, side));
    a.pieces = batch_ * a.down.by * a.across.by;
    return tiled ? launcher.Launch(kernels_.tiled, BlocksFor(a.pieces * kBlock), &a)
                 : launcher.Launch(kernels_.thin, BlocksFor(a.pieces), &a);
  }

  const KernelCall& call_;
  Products* const products_;
  const MatMulKernels kernels_;
  Origin x_, y_, result_;
  MatMulArguments arguments_{};
  int64_t batch_ = 0;                            // 0 if the result is empty.
  std::optional<Product> product_;               // Empty if cuBLAS cannot describe the matrices.
  int64_t workspace_bytes_ = 0, lists_[3] = {};  // The scratch has the workspace, then the lists.
};

}  // namespace

StepMaker CompileMatMul(const KernelCall& call, Products* products, KernelSet& kernels) {
  const std::string dtypes =
      absl::StrCat(call.inputs[0].access.dtype, ", ", call.result.access.dtype);
  const auto add = [&](std::string_view function) {
    return kernels.AddStock({"matmul.cuh"}, function, dtypes, "MatMulArguments");
  };
  const MatMulKernels own{add("ThinMatMul"), add("TiledMatMul"), add("ListMatrices")};
  return [&call, products, own] { return std::make_unique<MatMulStep>(call, products, own); };
}

}  // namespace stillgraph::internal::cuda
