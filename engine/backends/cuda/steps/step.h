// One step of a plan, as one caller queues it on a GPU.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/backends/cuda/jit/kernel_set.h"
#include "stillgraph/engine/backends/cuda/kernels/arguments.h"
#include "stillgraph/engine/runtime/backend/plan_memory.h"

namespace stillgraph::internal::cuda {

// The alignment of the arena's parts, which cuBLAS asks for.
inline constexpr int64_t kAlignment = 256;

// For a kernel that loops until its work is done. This many fill the largest GPU several times.
inline int64_t BlocksFor(int64_t threads) {
  return std::min<int64_t>(DivideUp(threads, kBlock), 1 << 14);
}

// Where a run's steps go. The context is current.
struct Launcher {
  // Does nothing if `blocks` is 0.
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
  // Before each run, even one that is replayed: lets a buffer stand for another.
  virtual void Redirect(Launcher& /*launcher*/) const {}
  virtual absl::Status Run(Launcher& launcher) = 0;
  // A library's plan, if the latest Run used one. A CUDA graph of that work must keep it alive.
  virtual std::shared_ptr<const void> plan() const { return nullptr; }
};

// Makes a Step for each Context. It owns what those steps share.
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

// These compile the primitives that are kernel calls. Each adds its kernels to the set.
class Convolutions;
class Products;
absl::StatusOr<StepMaker> CompileMatMul(const KernelCall& call, Products& products,
                                        KernelSet& kernels);
StepMaker CompileNonZero(const KernelCall& call, KernelSet& kernels);
absl::StatusOr<StepMaker> CompileConv(const KernelCall& call, const prim::Composite& composite,
                                      Products& products, Convolutions& convolutions,
                                      KernelSet& kernels);
absl::StatusOr<StepMaker> CompilePackedMatMul(const KernelCall& call,
                                              const prim::Composite& composite, Products& products,
                                              KernelSet& kernels);
bool HasAttentionKernel(const prim::Composite& composite, const Shape& shape);
StepMaker CompileAttention(const KernelCall& call, const prim::Composite& composite,
                           KernelSet& kernels);
StepMaker CompileCumulative(const KernelCall& call, const prim::Cumulative& scan,
                            KernelSet& kernels);
StepMaker CompileScatter(const KernelCall& call, const prim::Scatter& scatter, KernelSet& kernels);
StepMaker CompileSearch(const KernelCall& call, const prim::Search& search, KernelSet& kernels);
StepMaker CompileSort(const KernelCall& call, const prim::Sort& sort, KernelSet& kernels);
StepMaker CompileNms(const KernelCall& call, KernelSet& kernels);
StepMaker CompileComponents(const KernelCall& call, KernelSet& kernels);

}  // namespace stillgraph::internal::cuda
