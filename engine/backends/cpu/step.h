// One step of a plan, as one caller runs it on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "stillgraph/engine/backends/cpu/thread_pool.h"
#include "stillgraph/engine/compiler/plan.h"
#include "stillgraph/engine/runtime/backend.h"

namespace stillgraph::internal {

// Turns a plan's Dims into numbers.
class Sizer {
 public:
  explicit Sizer(const Bindings& bindings) : bindings_(bindings) {}

  // A failure gives 0 and is remembered, so that callers need not check each number.
  int64_t operator()(const Dim& dim) {
    const std::optional<int64_t> size = Evaluate(dim, bindings_);
    failed_ |= !size;
    return size.value_or(0);
  }
  Sizes operator()(const Shape& shape) {
    Sizes sizes;
    for (const Dim& dim : shape) sizes.push_back((*this)(dim));
    return sizes;
  }
  bool failed() const { return failed_; }

 private:
  const Bindings& bindings_;
  bool failed_ = false;
};

// Memory that a step uses only while it runs.
struct ScratchBytes {
  int64_t per_worker = 0;
  int64_t shared = 0;
};

struct RunState {
  std::byte* ScratchOf(int worker) const { return worker_scratch + worker * worker_stride; }

  ThreadPool& pool;
  absl::Span<std::byte*> buffers;
  std::byte* shared_scratch;
  std::byte* worker_scratch;
  int64_t worker_stride;
  absl::Span<Fault> faults;  // One for each worker.
};

class Step {
 public:
  virtual ~Step() = default;
  virtual ScratchBytes Bind(Sizer& size_of) = 0;
  virtual void Run(RunState& state) const = 0;
};

}  // namespace stillgraph::internal
