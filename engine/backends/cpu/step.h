// One step of a plan, as one caller runs it on the CPU.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/types/span.h"
#include "stillgraph/engine/backends/cpu/thread_pool.h"
#include "stillgraph/engine/compiler/plan.h"
#include "stillgraph/engine/core/memory.h"
#include "stillgraph/engine/runtime/backend.h"
#include "stillgraph/engine/runtime/plan_memory.h"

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

// What a step asks for. Its scratch is memory that it uses only while it runs, and for larger sizes
// it never asks for less: an arena that served the largest then serves them all.
struct Demands {
  int64_t per_worker = 0;
  int64_t shared = 0;
  // It takes about as long as moving so many bytes.
  int64_t work = 0;

  // For steps that run one after another.
  void Add(const Demands& next) {
    per_worker = std::max(per_worker, next.per_worker);
    shared = std::max(shared, next.shared);
    work = std::min(work + next.work, kMostBytes);
  }
};

struct RunState {
  std::byte* ScratchOf(int worker) const { return worker_scratch + worker * worker_stride; }

  // Calls `run(begin, end, worker)` on ranges that make up `pieces`, on as many threads as the work
  // repays. After an interruption it leaves the remaining ranges out.
  template <class Run>
  void Share(int64_t work, int64_t pieces, const Run& run) const {
    if (work < 2 * ThreadPool::kLeastTaskBytes) return run(0, pieces, 0);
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
  int64_t first_row = 0;  // Of the block, in a row loop.
  StepLog* log = nullptr;
};

// Within one long piece of work, a step looks for an interruption after so many elements.
inline constexpr int64_t kElementsBetweenPolls = 1 << 18;

class Step {
 public:
  virtual ~Step() = default;
  virtual Demands Bind(Sizer& size_of) = 0;
  virtual void Run(const RunState& state) const = 0;
};

// Holds what the steps of all callers share.
using StepMaker = std::function<std::unique_ptr<Step>()>;

// An operand of a Call, as numbers.
struct BoundOperand {
  explicit BoundOperand(const Call::Operand& operand)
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

  const Call::Operand& operand;
  const DType dtype;
  const int64_t width;
  Sizes sizes, strides;
  int64_t offset = 0;
};

}  // namespace stillgraph::internal
