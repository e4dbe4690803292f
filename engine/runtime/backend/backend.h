// What a device implements: compile once, bind when sizes change, run.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/core/internal/accelerator.h"
#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/ir/program.h"
#include "stillgraph/engine/runtime/backend/interruption.h"
#include "stillgraph/engine/runtime/backend/step_log.h"

namespace stillgraph::internal {

class Weights;

// A failed prim::Check. Of several, the lowest is reported, so the error does not depend on the
// order of the work. A failure does not stop a run; every kernel stays in bounds regardless.
struct Fault {
  explicit operator bool() const { return check != Fault().check; }
  friend auto operator<=>(const Fault&, const Fault&) = default;

  PrimitiveId check = std::numeric_limits<PrimitiveId>::max();
  int64_t element = 0;
};

// The working memory that a program needs. Larger sizes should never need less.
struct Footprint {
  int64_t bytes = 0;
  // The largest part, and the node to name if there is no room for it.
  int64_t largest_bytes = 0;
  int largest_node = -1;

  void NotePart(int64_t part_bytes, int node) {
    if (part_bytes <= largest_bytes || node < 0) return;
    largest_bytes = part_bytes;
    largest_node = node;
  }
};

using TensorList = absl::Span<const Tensor* const>;

// The state of one caller. The runtime has validated all that it passes in. After the first Bind,
// no call should allocate.
class Instance {
 public:
  virtual ~Instance() = default;

  // Called before the first run, and whenever the sizes or strides of the inputs have changed.
  // Every size in the program is valid under `bindings`, which last until the next Bind, and to
  // which it may add symbols of its own. It must not read the inputs' elements.
  virtual absl::StatusOr<Footprint> Bind(Bindings& bindings, TensorList inputs) = 0;

  // Between a Bind and a Run: hands over the memory that was asked for.
  virtual void Place(std::byte* arena) = 0;

  // Does now whatever else a later run might first have to do, such as starting threads.
  virtual void Warm() {}

  // Outputs are contiguous and overlap nothing, unless they grow in place. Once interrupted, it may
  // leave the rest undone. An accelerator is given a queue, puts the work there, and returns no
  // Fault.
  virtual absl::StatusOr<Fault> Run(TensorList inputs, TensorList outputs,
                                    Interruption& interruption, WorkQueue* work) = 0;

  // Where an accelerator's queued work leaves its error record, as work_queue.h describes it, with
  // the checks in the program's order.
  virtual const void* error_record() const { return nullptr; }

  // Describes the steps that a StepLog's numbers refer to, at the sizes that are bound.
  virtual StepList steps() const = 0;
  // While this is set, runs note their steps in it, and an accelerator waits for each. They may
  // then allocate.
  StepLog* log = nullptr;
};

// A compiled program. It never changes, is shared between threads, and outlives its instances.
class Module {
 public:
  virtual ~Module() = default;
  virtual std::unique_ptr<Instance> NewInstance() const = 0;
};

using Blame = std::function<absl::Status(int node, const absl::Status& error)>;

class Backend {
 public:
  virtual ~Backend() = default;

  // The back end, the program and `weights` outlive the module. Whatever it makes from constants
  // goes through `weights`, and it reads a mapped constant only as core/internal/mapped_file.h
  // says. A back end that cannot run some primitive says which and why, with Unimplemented. `blame`
  // puts an error in the words of a node, and may be kept.
  virtual absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& program, Weights& weights,
                                                          const Blame& blame) const = 0;

  // Back ends that give the same address can use each other's weights.
  virtual const void* weights_home() const { return this; }

  // Decides what the compiler does to a program before Compile sees it.
  virtual TargetDescription target() const { return {}; }

  // For arenas and outputs, on the device. Aligned to a cache line; fails with ResourceExhausted.
  virtual absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) const = 0;
  // Whether its pages take up memory only once they are used.
  virtual bool allocates_lazily() const { return false; }
  // As Allocate, for what lives as long as a compilation.
  virtual absl::StatusOr<std::shared_ptr<std::byte>> AllocateWeights(int64_t bytes) const {
    return Allocate(bytes);
  }
  // The alignment and padding with which tensors may share one such block.
  virtual Offsets NewLayout() const { return Offsets(); }
};

}  // namespace stillgraph::internal
