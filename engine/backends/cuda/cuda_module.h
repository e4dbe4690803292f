// A program compiled for a GPU: its plan, its kernels, and its constants in the GPU's memory.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cuda/steps/cublas.h"
#include "stillgraph/engine/backends/cuda/steps/cudnn.h"
#include "stillgraph/engine/backends/cuda/steps/step.h"

namespace stillgraph::internal::cuda {

// What all the programs of one Device share.
struct Services {
  std::shared_ptr<const Gpu> gpu;
  std::shared_ptr<Accelerator> accelerator;
  std::unique_ptr<SourceLoader> loader;
  std::unique_ptr<Products> products;
  std::unique_ptr<Convolutions> convolutions;
  bool replay;
};

struct CudaModule : Module {
  static TargetDescription DescribeTarget(const Services& services);
  static absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& program,
                                                         const Services& services, Weights& weights,
                                                         const Blame& blame);

  CudaModule(Program program, const Services& services);
  std::unique_ptr<Instance> NewInstance() const override;

  const Services& services;
  // This copy of the program has compact constants, with no gaps between their elements.
  const Program program;
  const Plan plan;
  const std::vector<PrimitiveId> checks;
  KernelSet kernels;
  const Kernel* fill = nullptr;  // The kernel that fills symbolic buffers, if the plan has any.
  std::vector<StepMaker> steps;
  std::vector<std::byte*>
      constants;  // For each buffer; null but for constants that some step reads.
};

}  // namespace stillgraph::internal::cuda
