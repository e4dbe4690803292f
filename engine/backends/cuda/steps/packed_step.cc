// The composite "matmul_quantized". A few rows read the packed weights as they are. Many rows repay
// unpacking them for cuBLAS, some columns at a time, so that the scratch has a bound.
#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/cuda/steps/cublas.h"
#include "stillgraph/engine/backends/cuda/steps/step.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

// Each band reads the weights again. Unpacking writes four bytes for each and reads them back, so
// up to here even weights of 8 bits move half as many bytes if they stay packed.
constexpr int64_t kMaxFewRows = int64_t{4} * kPackedBand;
constexpr int64_t kMaxUnpackedBytes = 32 << 20;

bool IsByColumns(const KernelCall& call) { return call.inputs[1].shape.size() == 3; }

class PackedStep : public Step {
 public:
  PackedStep(const KernelCall& call, const prim::Composite& composite, Products& products,
             const Kernel* multiply, const Kernel* unpack)
      : call_(call),
        products_(products),
        multiply_(multiply),
        unpack_(unpack),
        by_columns_(IsByColumns(call)) {
    const int64_t block = composite.Get<int64_t>("block_size");
    const int64_t in_word = 32 / composite.Get<int64_t>("bits");
    arguments_.block = DivideBy(block);
    arguments_.words_in_block = DivideBy(DivideUp(block, in_word));
    line_columns_ = by_columns_ ? 1 : in_word;
  }

  int64_t Bind(DimSizer& size_of) override {
    PackedArguments& a = arguments_;
    for (size_t i = 0; i < call_.inputs.size(); ++i) inputs_[i] = {call_.inputs[i].access, size_of};
    result_ = {call_.result.access, size_of};
    const Sizes result = size_of(call_.result.shape);
    a.columns = result.back();
    a.rows = a.columns == 0 ? 0 : CountOf(result) / a.columns;
    a.depth = size_of(call_.inputs[0].shape.back());
    const Sizes strides = size_of(call_.inputs[1].access.strides);
    a.line_stride = strides.front();
    a.block_stride = strides[1];
    a.byte_stride = strides.back();
    for (size_t i = 2; i < call_.inputs.size(); ++i) {
      const Sizes apart = size_of(call_.inputs[i].access.strides);
      (i == 2 ? a.scales : a.zeros) = {nullptr, apart[by_columns_ ? 0 : 1],
                                       apart[by_columns_ ? 1 : 0]};
    }
    a.positions =
        DivideBy(by_columns_ ? DivideUp(a.depth, a.block.by) * a.words_in_block.by : a.depth);
    lines_ = DivideUp(a.columns, line_columns_);
    if (a.rows <= kMaxFewRows) return 0;

    const int64_t line_bytes = line_columns_ * a.depth * int64_t{sizeof(float)};
    const int64_t room =
        std::max(line_bytes, std::min(CappedProduct(lines_, line_bytes), kMaxUnpackedBytes));
    lines_at_once_ = line_bytes == 0 ? lines_ : room / line_bytes;
    Offsets scratch(kAlignment);
    workspace_bytes_ = Products::WorkspaceBytes(CountOf(result));
    scratch.Take(workspace_bytes_);
    unpacked_ = scratch.Take(room);
    return scratch.bytes();
  }

  absl::Status Run(Launcher& launcher) override {
    PackedArguments& a = arguments_;
    if (a.rows == 0) return absl::OkStatus();
    float* const result = reinterpret_cast<float*>(result_.In(launcher));
    if (a.depth == 0) {
      return launcher.driver.cuMemsetD8Async(OnDevice(result), 0,
                                             a.rows * a.columns * sizeof(float), launcher.stream);
    }
    a.x = reinterpret_cast<const float*>(inputs_[0].In(launcher));
    a.weights = inputs_[1].In(launcher);
    a.scales.first = inputs_[2].In(launcher);
    if (call_.inputs.size() > 3) a.zeros.first = inputs_[3].In(launcher);
    if (a.rows > kMaxFewRows) return UnpackAndMultiply(result, launcher);
    a.to = result;
    a.lines = DivideBy(lines_);
    a.pieces = DivideUp(a.rows, kPackedBand) * lines_;
    return launcher.Launch(multiply_, BlocksFor(a.pieces * kWarp), &a);
  }

 private:
  absl::Status UnpackAndMultiply(float* result, Launcher& launcher) {
    PackedArguments& a = arguments_;
    a.to = reinterpret_cast<float*>(launcher.scratch + unpacked_);
    for (a.first_line = 0; a.first_line < lines_; a.first_line += lines_at_once_) {
      a.lines = DivideBy(std::min<int64_t>(lines_at_once_, lines_ - a.first_line));
      a.leading = by_columns_ ? a.depth : a.lines.by * line_columns_;
      a.pieces = a.lines.by * a.positions.by;
      SG_RETURN_IF_ERROR(launcher.Launch(unpack_, BlocksFor(a.pieces), &a));
      const int64_t first = a.first_line * line_columns_;
      const Product product{.operands = DType::kF32,
                            .results = DType::kF32,
                            .batch = 1,
                            .m = a.rows,
                            .k = a.depth,
                            .n = std::min<int64_t>(a.lines.by * line_columns_, a.columns - first),
                            .x = {false, a.depth, 0},
                            .y = {by_columns_, a.leading, 0},
                            .result = {false, a.columns, 0}};
      ++launcher.launches;
      SG_RETURN_IF_ERROR(products_.Multiply(product, a.x, a.to, result + first,
                                            absl::Span(launcher.scratch, workspace_bytes_),
                                            launcher.stream));
    }
    return absl::OkStatus();
  }

  const KernelCall& call_;
  Products& products_;
  const Kernel *const multiply_, *const unpack_;
  const bool by_columns_;
  Origin inputs_[4], result_;
  PackedArguments arguments_{};
  int64_t line_columns_ = 1, lines_ = 0, lines_at_once_ = 0;
  int64_t workspace_bytes_ = 0, unpacked_ = 0;  // The scratch has the workspace, then the floats.
};

}  // namespace

absl::StatusOr<StepMaker> CompilePackedMatMul(const KernelCall& call,
                                              const prim::Composite& composite, Products& products,
                                              KernelSet& kernels) {
  SG_RETURN_IF_ERROR(products.Prepare());
  std::string parameters =
      absl::StrCat(IsByColumns(call) ? "true" : "false", ", ", composite.Get<int64_t>("bits"));
  for (size_t i = 1; i < 4; ++i) {
    absl::StrAppend(&parameters, ", ",
                    i < call.inputs.size() ? DTypeName(call.inputs[i].access.dtype) : "void");
  }
  const auto add = [&](std::string_view function) {
    return kernels.AddStock({"packed.cuh"}, function, parameters, "PackedArguments");
  };
  return StepMaker([&, multiply = add("MultiplyPacked"), unpack = add("UnpackWeights")] {
    return std::make_unique<PackedStep>(call, composite, products, multiply, unpack);
  });
}

}  // namespace stillgraph::internal::cuda
