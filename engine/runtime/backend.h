// What a device implements: compile once, bind when sizes change, run.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/compiler/program.h"
#include "stillgraph/engine/core/dim_algebra.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

// A failed prim::Check. Of several, the lowest is reported, so the error does not depend on the
// order of the work. A failure does not stop a run; every kernel stays in bounds regardless.
struct Fault {
  explicit operator bool() const { return check != Fault().check; }
  friend auto operator<=>(const Fault&, const Fault&) = default;

  PrimitiveId check = std::numeric_limits<PrimitiveId>::max();
  int64_t element = 0;
};

// The memory and state of one caller. The runtime has validated all that it passes in.
class Instance {
 public:
  virtual ~Instance() = default;

  // Called before the first run, and whenever the sizes or strides of the inputs have changed.
  // Every size in the program is valid under `bindings`.
  virtual absl::Status Bind(const Bindings& bindings, absl::Span<const Tensor* const> inputs) = 0;

  // Outputs are dense, and overlap nothing.
  virtual absl::StatusOr<Fault> Run(absl::Span<const Tensor* const> inputs,
                                    absl::Span<const Tensor> outputs) = 0;
};

// A compiled program. It never changes, is shared between threads, and outlives its instances.
class Module {
 public:
  virtual ~Module() = default;
  virtual std::unique_ptr<Instance> NewInstance() const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // The back end and the program outlive the module. A back end that cannot run some primitive
  // says which and why, with Unimplemented.
  virtual absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& program) const = 0;
};

}  // namespace stillgraph::internal
