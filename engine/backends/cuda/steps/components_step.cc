#include "stillgraph/engine/backends/cuda/steps/step.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

struct Kernels {
  const Kernel *separate, *join, *finish;
};

class ComponentsStep : public Step {
 public:
  ComponentsStep(const KernelCall& call, const Kernels& kernels) : call_(call), kernels_(kernels) {}

  int64_t Bind(DimSizer& size_of) override {
    links_ = {call_.inputs[0].access, size_of};
    result_ = {call_.result.access, size_of};
    arguments_.nodes = size_of(call_.result.shape[0]);
    arguments_.link_count = size_of(call_.inputs[0].shape[0]) * arguments_.nodes;
    return 0;
  }

  absl::Status Run(Launcher& launcher) override {
    ComponentArguments& a = arguments_;
    a.links = reinterpret_cast<const i64*>(links_.In(launcher));
    a.parents = reinterpret_cast<u64*>(result_.In(launcher));
    SG_RETURN_IF_ERROR(launcher.Launch(kernels_.separate, BlocksFor(a.nodes), &a));
    SG_RETURN_IF_ERROR(launcher.Launch(kernels_.join, BlocksFor(a.link_count), &a));
    return launcher.Launch(kernels_.finish, BlocksFor(a.nodes), &a);
  }

 private:
  const KernelCall& call_;
  const Kernels kernels_;
  Origin links_, result_;
  ComponentArguments arguments_{};
};

}  // namespace

StepMaker CompileComponents(const KernelCall& call, KernelSet& kernels) {
  const auto add = [&](std::string_view name) {
    return kernels.AddStock({"components.cuh"}, name, "u64", "ComponentArguments");
  };
  const Kernels own{add("SeparateNodes"), add("JoinNodes"), add("PointAtRoots")};
  return [&call, own] { return std::make_unique<ComponentsStep>(call, own); };
}

}  // namespace stillgraph::internal::cuda
