// One step of a plan, as one caller queues it on a GPU.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/backends/cuda/kernel_set.h"
#include "stillgraph/engine/backends/cuda/kernels/arguments.h"
#include "stillgraph/engine/runtime/plan_memory.h"

namespace stillgraph::internal::cuda {

inline constexpr int64_t kAlignment = 256;  // Of the arena's parts; cuBLAS asks for this.

// For a kernel that loops until its work is done. This many fill the largest GPU several times.
inline int64_t BlocksFor(int64_t threads) {
  return std::min<int64_t>(DivideUp(threads, kBlock), 1 << 14);
}

// Where a run's steps go. The context is current.
struct Launcher {
  // No blocks is no launch.
  absl::Status Launch(const Kernel* kernel, int64_t blocks, const void* arguments) {
    if (blocks == 0) return absl::OkStatus();
    ++launches;
    void* pointers[] = {const_cast<void*>(arguments)};
    return driver.cuLaunchKernel(kernel->function, blocks, 1, 1, kBlock, 1, 1, 0, stream, pointers,
                                 nullptr);
  }

  const Driver& driver;
  StreamHandle stream;
  absl::Span<std::byte*> buffers;
  std::byte* scratch;
  u64* record;
  int64_t launches = 0;
};

class Step {
 public:
  virtual ~Step() = default;
  // Gives the bytes of scratch that it needs, which for larger sizes are never fewer.
  virtual int64_t Bind(DimSizer& size_of) = 0;
  virtual absl::Status Run(Launcher& launcher) = 0;
};

// Holds what the steps of all callers share.
using StepMaker = std::function<std::unique_ptr<Step>()>;

// Where a tensor begins, as numbers.
struct Origin {
  Origin() = default;
  Origin(const Access& access, DimSizer& size_of)
      : buffer(access.buffer),
        offset(static_cast<uint64_t>(size_of(access.offset)) * ByteSize(access.dtype)) {}

  std::byte* In(const Launcher& launcher) const { return launcher.buffers[buffer] + offset; }

  int buffer = -1;
  int64_t offset = 0;  // In bytes.
};

// For the primitives that run by themselves. Each adds its kernels to the set.
class Products;
StepMaker CompileMatMul(const Call& call, Products* products, KernelSet& kernels);
StepMaker CompilePositions(const Call& call, KernelSet& kernels);
// Without `standardise`, a Softmax.
StepMaker CompileRows(const Call& call, const prim::Standardise* standardise, KernelSet& kernels);
StepMaker CompileScan(const Call& call, const prim::Scan& scan, KernelSet& kernels);
StepMaker CompileScatter(const Call& call, const prim::Scatter& scatter, KernelSet& kernels);
StepMaker CompileSearch(const Call& call, const prim::Search& search, KernelSet& kernels);
StepMaker CompileSort(const Call& call, const prim::Sort& sort, KernelSet& kernels);
StepMaker CompileSuppress(const Call& call, KernelSet& kernels);

}  // namespace stillgraph::internal::cuda
