// One step of a plan, as one caller runs it on the CPU.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/types/span.h"
#include "stillgraph/engine/backends/cpu/threads/thread_pool.h"
#include "stillgraph/engine/compiler/plan/plan.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/runtime/backend/backend.h"
#include "stillgraph/engine/runtime/backend/plan_memory.h"

namespace stillgraph::internal {

class Sizer : public DimSizer {
 public:
  using DimSizer::DimSizer;

  // The part of a shape that a step works on at a time.
  Sizes Block(const Shape& shape) {
    Sizes sizes = (*this)(shape);
    std::ranges::copy(block, sizes.begin());
    return sizes;
  }

  // In a row loop: the sizes of a block's leading axes, and whether one thread has it to itself.
  absl::Span<const int64_t> block;
  bool alone = false;
};

// The scratch size and the cost of a step. Scratch is memory that a step uses only while it runs.
// For larger sizes a step never asks for less, so an arena that served the largest sizes serves
// them all.
struct ResourceUsage {
  int64_t scratch_per_worker = 0;
  int64_t shared = 0;
  // The step's cost, as the number of bytes that could be moved in the same time.
  int64_t work = 0;

  // Accounts for a step that runs after this one, and so can reuse its scratch.
  void Add(const ResourceUsage& next) {
    scratch_per_worker = std::max(scratch_per_worker, next.scratch_per_worker);
    shared = std::max(shared, next.shared);
    work = std::min(work + next.work, kMaxBytes);
  }
};

struct RunState {
  std::byte* ScratchOf(int worker) const { return worker_scratch + worker * worker_stride; }

  // Calls `run(begin, end, worker)` on ranges that make up `pieces`, on as many threads as the work
  // repays. After an interruption it leaves the remaining ranges out.
  template <class Run>
  void Share(int64_t work, int64_t pieces, const Run& run) const {
    if (work < 2 * ThreadPool::kMinTaskBytes) return run(0, pieces, 0);
    ShareInTasks(work, pieces, run);
  }
  void ShareInTasks(int64_t work, int64_t pieces,
                    absl::FunctionRef<void(int64_t, int64_t, int)> run) const;

  ThreadPool* pool;  // Null for a thread that works alone.
  Interruption& interruption;
  absl::Span<std::byte*> buffers;
  std::byte* shared_scratch;
  std::byte* worker_scratch;
  int64_t worker_stride;
  Fault* faults;          // One for each worker.
  int64_t first_row = 0;  // In a row loop, the first row of the current block.
  StepLog* log = nullptr;
};

// Within one long piece of work, a step looks for an interruption after this many elements.
inline constexpr int64_t kElementsBetweenPolls = 1 << 18;

struct Range {
  int64_t first, count;
};

// Takes the number of a block apart into its place on each axis, from the one that varies fastest.
class BlockIndex {
 public:
  explicit BlockIndex(int64_t index) : index_(index) {}

  // The block's part of an axis of `total` that is cut into lengths of `block`.
  Range Take(int64_t total, int64_t block) {
    const int64_t blocks = DivideUp(total, block), first = index_ % blocks * block;
    index_ /= blocks;
    return {first, std::min(block, total - first)};
  }

 private:
  int64_t index_;
};

class Step {
 public:
  virtual ~Step() = default;
  virtual ResourceUsage Bind(Sizer& size_of) = 0;
  virtual void Run(const RunState& state) const = 0;
};

// Makes a Step for each Context. It owns what those steps share, such as packed weights.
using StepMaker = std::function<std::unique_ptr<Step>()>;

// An operand of a KernelCall, with its sizes and strides as numbers.
struct BoundOperand {
  explicit BoundOperand(const KernelCall::Operand& operand)
      : operand(operand), dtype(operand.access.dtype), width(ByteSize(dtype)) {}

  void Bind(Sizer& size_of) {
    sizes = size_of.Block(operand.shape);
    strides = size_of(operand.access.strides);
    offset = size_of(operand.access.offset);
  }
  template <class T = std::byte>
  T* At(const RunState& state, int64_t element = 0) const {
    return reinterpret_cast<T*>(state.buffers[operand.access.buffer] + (offset + element) * width);
  }

  const KernelCall::Operand& operand;
  const DType dtype;
  const int64_t width;
  Sizes sizes, strides;
  int64_t offset = 0;
};

}  // namespace stillgraph::internal
