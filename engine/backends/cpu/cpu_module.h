// A program compiled for the CPU: its plan, and for each step what all callers share.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

struct CpuModule : Module {
  static absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& program,
                                                         const Backend& backend, ThreadPool& pool,
                                                         Weights& weights, const Blame& blame);

  CpuModule(const Program& program, const TargetDescription& target, ThreadPool& pool)
      : program(program), plan(MakePlan(program, target)), pool(pool) {}
  std::unique_ptr<Instance> NewInstance() const override;

  const Program& program;
  const Plan plan;
  ThreadPool& pool;
  std::vector<bool> is_output;  // For each of the plan's buffers.
  // For each buffer, its address if it is a constant that some step reads, or else null.
  std::vector<std::byte*> constants;
  std::vector<StepMaker> steps;
};

}  // namespace stillgraph::internal
