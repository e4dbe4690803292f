// The row-wise composites, each as one kernel.
#include <bit>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/backends/cuda/steps/step.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"

namespace stillgraph::internal::cuda {
namespace {

// A row gets a thread for this many elements, up to a warp. A long one gets a whole block.
constexpr int64_t kElementsForThread = 4, kLongestForWarp = 1024;

// The composites that this back end has kernels for, and their functions in kernels/rows.cuh.
constexpr std::pair<std::string_view, std::string_view> kRowKernels[] = {
    {"layer_norm", "LayerNorm<false>"},
    {"layer_norm_f32", "LayerNorm<true>"},
    {"softmax", "Softmax"},
};

std::string_view FunctionFor(std::string_view composite) {
  for (const auto& [name, function] : kRowKernels) {
    if (name == composite) return function;
  }
  return "";
}

class RowsStep : public Step {
 public:
  RowsStep(const KernelCall& call, const Kernel* kernel, double epsilon)
      : call_(call), kernel_(kernel) {
    arguments_.epsilon = epsilon;
  }

  int64_t Bind(DimSizer& size_of) override {
    x_ = {call_.inputs[0].access, size_of};
    result_ = {call_.result.access, size_of};
    Sizes sizes = size_of(call_.result.shape), strides = size_of(call_.inputs[0].access.strides);
    RowArguments& a = arguments_;
    a.length = sizes.back();
    a.stride = strides.back();
    a.rows = a.length == 0 ? 0 : CountOf(sizes) / a.length;
    if (a.rows == 0) return 0;
    sizes.pop_back();
    strides.pop_back();
    SetWalk(a.starts, sizes, strides);
    const uint64_t wanted = std::min<int64_t>(DivideUp(a.length, kElementsForThread), kWarp);
    a.group = a.length > kLongestForWarp ? kBlock : static_cast<int>(std::bit_ceil(wanted));
    return 0;
  }

  absl::Status Run(Launcher& launcher) override {
    RowArguments& a = arguments_;
    a.starts.first = x_.In(launcher);
    a.result = result_.In(launcher);
    return launcher.Launch(kernel_, BlocksFor(a.rows * a.group), &a);
  }

 private:
  const KernelCall& call_;
  const Kernel* kernel_;
  Origin x_, result_;
  RowArguments arguments_{};
};

}  // namespace

bool HasRowKernel(const prim::Composite& composite, const Shape& /*shape*/) {
  return !FunctionFor(composite.name).empty();
}

StepMaker CompileRows(const KernelCall& call, const prim::Composite& composite,
                      KernelSet& kernels) {
  const Kernel* kernel =
      kernels.AddGenerated({"transcendental.cuh", "rows.cuh"}, "RowArguments",
                           absl::StrCat("  ", FunctionFor(composite.name), "(a);\n"));
  const double epsilon = composite.attributes.empty() ? 0 : composite.Get<double>("epsilon");
  return [&call, kernel, epsilon] { return std::make_unique<RowsStep>(call, kernel, epsilon); };
}

}  // namespace stillgraph::internal::cuda
