// Softmax and Standardise, each as one kernel.
#include <bit>

#include "stillgraph/engine/backends/cuda/step.h"
#include "stillgraph/engine/backends/cuda/walks.h"

namespace stillgraph::internal::cuda {
namespace {

// A row gets a thread for so many elements, up to a warp. A long one gets a whole block.
constexpr int64_t kElementsForThread = 4, kLongestForWarp = 1024;

class RowsStep : public Step {
 public:
  RowsStep(const Call& call, const Kernel* kernel, double epsilon) : call_(call), kernel_(kernel) {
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
  const Call& call_;
  const Kernel* kernel_;
  Origin x_, result_;
  RowArguments arguments_{};
};

}  // namespace

StepMaker CompileRows(const Call& call, const prim::Standardise* standardise, KernelSet& kernels) {
  const std::string_view body = standardise == nullptr  ? "  Softmax(a);\n"
                                : standardise->stepwise ? "  Standardise<true>(a);\n"
                                                        : "  Standardise<false>(a);\n";
  const Kernel* kernel = kernels.AddGenerated({"bounded.cuh", "rows.cuh"}, "RowArguments", body);
  return [&call, kernel, epsilon = standardise ? standardise->epsilon : 0] {
    return std::make_unique<RowsStep>(call, kernel, epsilon);
  };
}

}  // namespace stillgraph::internal::cuda
