#include "stillgraph/engine/backends/cuda/steps/cublas.h"
#include "stillgraph/engine/backends/cuda/steps/step.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

// cuBLAS takes one batch axis. Any before it are a loop of at most this many calls.
constexpr int64_t kMaxCalls = 256;

class MatMulStep : public Step {
 public:
  MatMulStep(const KernelCall& call, Products* products, const Kernel* kernel)
      : call_(call), products_(products), kernel_(kernel) {}

  int64_t Bind(DimSizer& size_of) override {
    x_ = {call_.inputs[0].access, size_of};
    y_ = {call_.inputs[1].access, size_of};
    result_ = {call_.result.access, size_of};
    const Sizes sizes = size_of(call_.result.shape);
    // Both along the axes of the result, once the depth is taken out.
    Sizes x_strides = size_of(call_.inputs[0].access.strides),
          y_strides = size_of(call_.inputs[1].access.strides);
    MatMulArguments& a = arguments_;
    a.elements = CountOf(sizes);
    a.depth = size_of(call_.inputs[0].shape.back());
    a.x_stride = std::exchange(x_strides.back(), 0);
    a.y_stride = y_strides[y_strides.size() - 2];
    y_strides.erase(y_strides.end() - 2);
    SetWalk(a.x, sizes, x_strides);
    SetWalk(a.y, sizes, y_strides);
    if (products_ == nullptr) return 0;
    outer_ = MergeAxes(absl::MakeConstSpan(sizes).first(sizes.size() - 1), x_strides, y_strides);
    by_blas_ = a.elements > 0 && a.depth > 0 && BindProduct(sizes.back(), y_strides.back());
    return Products::WorkspaceBytes(a.elements);
  }

  absl::Status Run(Launcher& launcher) override {
    std::byte *const x = x_.In(launcher), *const y = y_.In(launcher),
                     *const result = result_.In(launcher);
    if (!by_blas_) {
      arguments_.x.first = x;
      arguments_.y.first = y;
      arguments_.result = result;
      return launcher.Launch(kernel_, BlocksFor(arguments_.elements), &arguments_);
    }
    const int64_t width = ByteSize(call_.result.access.dtype),
                  each = product_.batch * product_.m * product_.n;
    const absl::Span workspace(launcher.scratch, Products::WorkspaceBytes(arguments_.elements));
    for (int64_t call = 0; call * each < arguments_.elements; ++call) {
      int64_t x_offset = 0, y_offset = 0, rest = call;
      for (auto axis = outer_.rbegin(); axis != outer_.rend(); rest /= axis++->size) {
        x_offset += rest % axis->size * axis->first;
        y_offset += rest % axis->size * axis->second;
      }
      ++launcher.launches;
      SG_RETURN_IF_ERROR(products_->Multiply(product_, x + x_offset * width, y + y_offset * width,
                                             result + call * each * width, workspace,
                                             launcher.stream));
    }
    return absl::OkStatus();
  }

 private:
  // Takes the rows and the batch off `outer_`. Returns whether cuBLAS can describe the operands.
  bool BindProduct(int64_t columns, int64_t column_stride) {
    const int64_t depth = arguments_.depth, depth_stride = arguments_.y_stride;
    const auto take_if = [&](bool suits, PairedAxis otherwise) {
      if (!suits) return otherwise;
      const PairedAxis axis = outer_.back();
      outer_.pop_back();
      return axis;
    };
    // Matrices that share their second operand are one tall matrix.
    const PairedAxis rows = take_if(!outer_.empty() && outer_.back().second == 0, {1, depth, 0});
    const PairedAxis batch = take_if(!outer_.empty(), {1, 0, 0});
    const bool by_rows =
        (columns == 1 || column_stride == 1) && (depth == 1 || depth_stride >= columns);
    const bool by_columns =
        (depth == 1 || depth_stride == 1) && (columns == 1 || column_stride >= depth);
    product_ = {.is_f64 = call_.result.access.dtype == DType::kF64,
                .batch = batch.size,
                .m = rows.size,
                .k = depth,
                .n = columns,
                .x_batch_stride = batch.first,
                .x_row_stride = rows.first,
                .y_is_transposed = !by_rows,
                .y_batch_stride = batch.second,
                .y_line_stride = by_rows ? (depth == 1 ? columns : depth_stride)
                                         : (columns == 1 ? depth : column_stride)};
    return (by_rows || by_columns) && rows.first >= depth && batch.first >= 0 &&
           batch.second >= 0 &&
           arguments_.elements / (batch.size * rows.size * columns) <= kMaxCalls;
  }

  const KernelCall& call_;
  Products* const products_;
  const Kernel* const kernel_;
  Origin x_, y_, result_;
  MatMulArguments arguments_{};
  bool by_blas_ = false;
  Product product_{};
  PairedAxes outer_;
};

}  // namespace

StepMaker CompileMatMul(const KernelCall& call, Products* products, KernelSet& kernels) {
  const Kernel* kernel = kernels.AddStock("matmul.cuh", "MatMul",
                                          DTypeName(call.result.access.dtype), "MatMulArguments");
  return [&call, products, kernel] { return std::make_unique<MatMulStep>(call, products, kernel); };
}

}  // namespace stillgraph::internal::cuda
