// The composites "conv" and "conv_bytes": by cuDNN if it can, and else as a matrix product with a
// row for each pixel of the result. The windows are copied out (im2col) for a block of pixels at a
// time, so the scratch has a bound.
#include <optional>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/cuda/steps/cudnn.h"
#include "stillgraph/engine/backends/cuda/steps/matmul_kernels.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

// A block of windows should stay in the L2 cache, and yet give cuBLAS enough rows to fill the GPU.
constexpr int64_t kMaxWindowBytes = 32 << 20, kMaxWorkspaceBytes = 4 << 20;
// With so few filters in each of several groups, a matrix product is mostly idle.
constexpr int64_t kMaxDirectFilters = 4;
constexpr int64_t kWideWord = 16;

struct ConvKernels {
  const Kernel* direct = nullptr;  // If set, the only one.
  const Kernel *copy_elements = nullptr, *copy_wide_words = nullptr, *spread_bias = nullptr;
  std::optional<MatMulKernels> multiply_bytes;
};

class ConvStep : public Step {
 public:
  ConvStep(const KernelCall& call, const prim::Composite& composite, Products* products,
           Convolutions* cudnn, ConvKernels kernels)
      : call_(call),
        composite_(composite),
        products_(products),
        cudnn_(cudnn),
        kernels_(kernels),
        width_(ByteSize(call.inputs[0].access.dtype)) {
    if (composite.name == "conv_bytes")
      arguments_.padding_value = static_cast<int>(composite.Get<int64_t>("padding_value"));
  }

  int64_t Bind(DimSizer& size_of) override {
    image_ = {call_.inputs[0].access, size_of};
    weights_ = {call_.inputs[1].access, size_of};
    result_ = {call_.result.access, size_of};
    const Sizes image = size_of(call_.inputs[0].shape), weights = size_of(call_.inputs[1].shape),
                result = size_of(call_.result.shape);
    const int64_t groups = composite_.Get<int64_t>("groups");
    ConvArguments& a = arguments_;
    is_pointwise_ = true;
    a.taps = 1;
    for (size_t axis = 1; axis + 1 < image.size(); ++axis) {
      const auto of = [&](std::string_view name) { return composite_.Get<Sizes>(name)[axis - 1]; };
      is_pointwise_ &= weights[axis] == 1 && of("stride") == 1 && of("before") == 0 &&
                       result[axis] == image[axis];
      a.axes[axis - 1] = {DivideBy(result[axis]), DivideBy(weights[axis]), image[axis],
                          of("stride"),           of("dilation"),          of("before")};
      a.taps *= weights[axis];
    }
    a.groups = DivideBy(groups);
    a.filters = DivideBy(weights[0] / groups);
    channels_ = weights.back();
    pixels_ = CountOf(result) / weights[0];
    if (has_bias()) {
      bias_ = {call_.inputs[2].access, size_of};
      a.bias_stride = size_of(call_.inputs[2].access.strides.back());
    }
    return std::max(cudnn_ != nullptr ? BindCudnn(image, weights, result) : 0,
                    kernels_.direct != nullptr ? 0 : BindProduct(weights));
  }

  absl::Status Run(Launcher& launcher) override {
    if (pixels_ == 0) return absl::OkStatus();
    ConvArguments& a = arguments_;
    std::byte* const result = result_.In(launcher);
    a.image = image_.In(launcher);
    a.weights = weights_.In(launcher);
    a.bias = has_bias() ? bias_.In(launcher) : nullptr;
    if (cudnn_ != nullptr && (!has_bias() || a.bias_stride == 1)) {
      const ConvAddresses addresses{a.image, a.weights, result, a.bias, launcher.scratch};
      SG_ASSIGN_OR_RETURN(plan_, cudnn_->Convolve(problem_, addresses, launcher.stream));
      launcher.launches += plan_ != nullptr;
      if (plan_ != nullptr) return absl::OkStatus();
    }
    a.channels = DivideBy(channels_);
    a.to = result;
    a.count = pixels_ * a.groups.by * a.filters.by;
    if (kernels_.direct != nullptr) return launcher.Launch(kernels_.direct, BlocksFor(a.count), &a);
    if (has_bias())
      SG_RETURN_IF_ERROR(launcher.Launch(kernels_.spread_bias, BlocksFor(a.count), &a));
    return RunProducts(launcher, result);
  }

  std::shared_ptr<const void> plan() const override { return plan_; }

 private:
  bool has_bias() const { return call_.inputs.size() > 2; }

  // These two give the bytes of scratch that they need.
  int64_t BindCudnn(const Sizes& image, const Sizes& weights, const Sizes& result) {
    problem_ = {.dtype = call_.result.access.dtype,
                .has_bias = has_bias(),
                .image = image,
                .weights = weights,
                .result = result,
                .stride = composite_.Get<Sizes>("stride"),
                .dilation = composite_.Get<Sizes>("dilation"),
                .before = composite_.Get<Sizes>("before"),
                .workspace_bytes = Products::WorkspaceBytes(CountOf(result))};
    if (image.size() == 3) {
      // cuDNN wants two axes or three, so an image of one becomes a single line.
      for (Sizes* shape : {&problem_.image, &problem_.weights, &problem_.result})
        shape->insert(shape->begin() + 1, 1);
      for (Sizes* steps : {&problem_.stride, &problem_.dilation}) steps->insert(steps->begin(), 1);
      problem_.before.insert(problem_.before.begin(), 0);
    }
    return problem_.workspace_bytes;
  }

  int64_t BindProduct(const Sizes& weights) {
    const ConvArguments& a = arguments_;
    const int64_t groups = a.groups.by;
    const int64_t depth = CountOf(weights) / weights[0], row_bytes = groups * depth * width_;
    product_ = {.operands = call_.inputs[0].access.dtype,
                .results = call_.result.access.dtype,
                .batch = groups,
                .k = depth,
                .n = a.filters.by,
                .x = {false, groups * depth, depth},
                .y = {true, depth, a.filters.by * depth},
                .result = {false, weights[0], a.filters.by},
                .accumulates = has_bias()};
    const int64_t most_pixels = std::max<int64_t>(kMaxWindowBytes / row_bytes, 1);
    const int64_t blocks = is_pointwise_ ? 1 : std::max<int64_t>(DivideUp(pixels_, most_pixels), 1);
    block_pixels_ = DivideUp(pixels_, blocks);
    Offsets scratch(kAlignment);
    workspace_bytes_ = std::min(Products::WorkspaceBytes(pixels_ * weights[0]), kMaxWorkspaceBytes);
    scratch.Take(workspace_bytes_);
    windows_ = scratch.Take(is_pointwise_ ? 0 : std::min(pixels_, most_pixels) * row_bytes);
    return scratch.bytes();
  }

  absl::Status RunProducts(Launcher& launcher, std::byte* result) {
    ConvArguments& a = arguments_;
    const bool wide = (OnDevice(a.image) | channels_ * width_) % kWideWord == 0;
    const int64_t word = wide ? kWideWord : width_;
    a.channels = DivideBy(channels_ * width_ / word);
    a.to = launcher.scratch + windows_;
    for (a.first_pixel = 0; a.first_pixel < pixels_; a.first_pixel += block_pixels_) {
      product_.m = std::min<int64_t>(block_pixels_, pixels_ - a.first_pixel);
      a.count = is_pointwise_ ? 0 : product_.m * product_.x.leading * width_ / word;
      SG_RETURN_IF_ERROR(launcher.Launch(wide ? kernels_.copy_wide_words : kernels_.copy_elements,
                                         BlocksFor(a.count), &a));
      SG_RETURN_IF_ERROR(
          Multiply(launcher, is_pointwise_ ? a.image : a.to,
                   result + a.first_pixel * product_.result.leading * ByteSize(product_.results)));
    }
    return absl::OkStatus();
  }

  absl::Status Multiply(Launcher& launcher, const void* windows, void* result) {
    const void* const weights = arguments_.weights;
    const auto by_cublas = [&] {
      ++launcher.launches;
      return products_->Multiply(product_, windows, weights, result,
                                 absl::Span(launcher.scratch, workspace_bytes_), launcher.stream);
    };
    if (!kernels_.multiply_bytes) return by_cublas();
    const auto by_kernel = [&, &own = *kernels_.multiply_bytes] {
      return own.Launch(product_, windows, weights, result, launcher);
    };
    if (products_ == nullptr) return by_kernel();
    return MultiplyEitherWay(product_, windows, weights, by_cublas, by_kernel);
  }

  const KernelCall& call_;
  const prim::Composite& composite_;
  Products* const products_;   // Null if the kernels do without it.
  Convolutions* const cudnn_;  // Null if it is missing, or does not suit.
  const ConvKernels kernels_;
  const int64_t width_;  // The bytes in an element of the image.
  Origin image_, weights_, bias_, result_;
  ConvArguments arguments_{};
  ConvProblem problem_{};
  std::shared_ptr<const Convolutions::Plan> plan_;
  Product product_{};
  bool is_pointwise_ = false;  // Whether the image is already the matrix of its windows.
  int64_t channels_ = 0, pixels_ = 0, block_pixels_ = 0;
  int64_t workspace_bytes_ = 0, windows_ = 0;  // The scratch has the workspace, then the windows.
};

}  // namespace

absl::StatusOr<StepMaker> CompileConv(const KernelCall& call, const prim::Composite& composite,
                                      Products& products, Convolutions& convolutions,
                                      KernelSet& kernels) {
  const DType dtype = call.inputs[0].access.dtype, results = call.result.access.dtype;
  const int64_t groups = composite.Get<int64_t>("groups");
  const size_t axes = call.result.shape.size() - 2;
  const auto add = [&](std::string_view function, const std::string& parameters) {
    return kernels.AddStock({"matmul.cuh", "conv.cuh"}, function, parameters, "ConvArguments");
  };
  ConvKernels chosen;
  Products* cublas = nullptr;
  if (groups > 1 && *call.inputs[1].shape[0].size() / groups <= kMaxDirectFilters) {
    chosen.direct = add("DirectConv", absl::StrCat(dtype, ", ", results, ", ", axes));
  } else {
    SG_ASSIGN_OR_RETURN(cublas, ProductsFor(dtype, products));
    if (dtype == DType::kI8) chosen.multiply_bytes.emplace(dtype, results, kernels);
    chosen.copy_elements = add("Im2Col", absl::StrCat("u", 8 * ByteSize(dtype), ", ", axes));
    chosen.copy_wide_words = add("Im2Col", absl::StrCat("uint4, ", axes));
    if (call.inputs.size() > 2) chosen.spread_bias = add("SpreadBias", "u16");
  }
  Convolutions* cudnn = nullptr;
  if (convolutions.Suits(dtype, results)) {
    SG_ASSIGN_OR_RETURN(const bool is_there, convolutions.Prepare());
    if (is_there) cudnn = &convolutions;
  }
  return StepMaker([&call, &composite, cublas, cudnn, chosen] {
    return std::make_unique<ConvStep>(call, composite, cublas, cudnn, chosen);
  });
}

}  // namespace stillgraph::internal::cuda
