// An Executable that Python's threads can share, with a Context for each that is in it at once.
#pragma once

#include <vector>

#include "stillgraph/engine/runtime/executable.h"
#include "stillgraph/tools/python/core/errors.h"

namespace stillgraph::python {

// Most calls have no more, and then allocate no list.
using Tensors = absl::InlinedVector<Tensor, 4>;

class BoundGraph {
 public:
  BoundGraph(const Executable& executable, const Device& device, bool keep_on_device)
      : executable_(executable), device_(device), keep_on_device_(keep_on_device) {}

  const Executable& executable() const { return executable_; }

  // As Context::Run, but that feeds are first copied to the device, and new outputs back. It is
  // called with the GIL, which guards the idle contexts, and lets go of that while it runs.
  absl::Status Run(Tensors& feeds, Tensors& outputs, const RunOptions* options = nullptr);

  // The same in a Context of the caller's.
  absl::Status Run(Context& context, Tensors& feeds, Tensors& outputs,
                   const RunOptions* options) const;
  const Device& device() const { return device_; }
  bool keeps_on_device() const { return keep_on_device_; }

  int64_t bytes() const;
  void FreeWorkingMemory() { idle_.clear(); }

 private:
  absl::Status RunWithCopies(Context& context, Tensors& feeds, Tensors& outputs,
                             const RunOptions* options) const;

  const Executable executable_;
  const Device device_;
  const bool keep_on_device_;
  std::vector<Context> idle_;
};

}  // namespace stillgraph::python
