// A program that an NPU can run, with its constants in the NPU's memory. Each instance lowers it
// when it learns the sizes.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "stillgraph/engine/backends/ascend/lowering/script_writer.h"
#include "stillgraph/engine/backends/ascend/npu.h"
#include "stillgraph/engine/runtime/backend/backend.h"
#include "stillgraph/engine/runtime/backend/device_constants.h"

namespace stillgraph::internal::ascend {

struct Services {
  std::shared_ptr<const Npu> npu;
  std::shared_ptr<Accelerator> accelerator;
  Target target;
};

struct AscendModule : Module {
  AscendModule(const Services& services, Blame blame)
      : services(services), blame(std::move(blame)) {}
  std::unique_ptr<Instance> NewInstance() const override;

  const Services& services;
  const Blame blame;
  Program program;
  std::vector<std::byte*> constants;  // For each primitive, its address if it has been uploaded.
};

}  // namespace stillgraph::internal::ascend
