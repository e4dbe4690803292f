// One caller's state for one phase: its back end's instance, and the memory that it works in.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/runtime/internal/arenas.h"
#include "stillgraph/engine/runtime/internal/compilation.h"
#include "stillgraph/engine/runtime/internal/feeds.h"

namespace stillgraph::internal {

class PhaseRunner {
 public:
  PhaseRunner(const Compilation& compilation, const CompiledPhase& phase, Arena& arena);

  // Validates the sizes and finds the footprint. The guards are the caller's to check. Only the
  // layouts of `inputs`, and of the `outputs` that grow in place, matter.
  absl::Status Bind(Bindings& bindings);
  // After Bind: grows the arena if need be, and lays it out.
  absl::Status Place();
  // Whether it has been placed, and no size that a run measures has changed since, nor any stride
  // that the caller's check of the feeds does not cover.
  bool IsBound(const Bindings& bindings) const {
    return placed_ && (!can_go_stale_ || IsCurrent(bindings));
  }
  void Unbind() { placed_ = false; }
  absl::Status Reserve(int64_t bytes);
  void ReleaseArena();

  const CompiledPhase& phase() const { return phase_; }
  Instance& instance() { return *instance_; }
  Arena& arena() const { return arena_; }
  // Whether the arena is laid out for it, and so has what it last handed on.
  bool has_arena() const { return arena_.user == this; }
  const Footprint& footprint() const { return footprint_; }
  const Layout& layout(int output) const { return layouts_[output]; }
  // A tensor with the layout of an output. If that is not fetched, it is also the output itself.
  const Tensor& handed_on(int output) const { return handed_on_[output]; }

  std::vector<const Tensor*> inputs, outputs;
  std::vector<uint64_t> record;  // The host's copy of an accelerator's error record.

 private:
  absl::Status CheckSizes(const Primitive& primitive, const Bindings& bindings) const;
  bool IsCurrent(const Bindings& bindings) const;
  void NoteBinding(Bindings& bindings);

  struct GrownStride {
    int output, axis;
    std::string symbol;
    int64_t value = 0;
  };
  int64_t ValueOf(const GrownStride& stride) const;

  const Compilation& compilation_;
  const CompiledPhase& phase_;
  std::unique_ptr<Instance> instance_;
  Footprint footprint_;
  std::vector<Layout> layouts_;
  std::vector<Tensor> handed_on_;
  // The offsets in the arena of the outputs that are handed on to later phases.
  std::vector<int64_t> offsets_;
  Arena& arena_;

  // What it was last bound to.
  Sizes measured_;
  std::vector<Sizes> input_strides_;
  std::vector<GrownStride> grown_strides_;
  bool can_go_stale_ = false, placed_ = false;
};

}  // namespace stillgraph::internal
