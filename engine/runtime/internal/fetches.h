// The fetches of one caller's runs: validates the outputs that are given, and makes the others.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/runtime/internal/phase_runner.h"

namespace stillgraph::internal {

class Fetches {
 public:
  Fetches(const Compilation& compilation, absl::Span<const PhaseRunner> phases);

  size_t size() const { return fetches_.size(); }

  // Records the largest sizes of a phase's outputs, after it was bound with every measured size at
  // its maximum. If that binding was not `valid`, they get no room.
  void NoteMaxSizes(const PhaseRunner& phase, bool valid);
  int64_t MaxBytes() const;

  // Begins a run, and returns whether it must allocate any output.
  bool Take(absl::Span<const Tensor> outputs) {
    bool allocates = false;
    for (size_t i = 0; i < fetches_.size(); ++i)
      allocates |= fetches_[i].allocated = i < outputs.size() && outputs[i].is_null();
    return allocates;
  }
  // Takes the strides of the outputs that grow in place. Returns whether any have changed, and so
  // have to be bound anew.
  bool TakeStrides(absl::Span<const Tensor> outputs);
  void BindStrides(Bindings& bindings) const;
  bool allocated(size_t index) const { return fetches_[index].allocated; }
  void AddAllocatedTo(Footprint& footprint) const;

  // The sizes of a later phase's output are left to Fit.
  absl::Status Check(size_t index, const Tensor& output) const;
  absl::Status CheckGrowth(TensorList feeds, absl::Span<const Tensor> outputs) const;
  // When the output's phase is bound: if an earlier run made it, and it has too little room for
  // this one, it is to be allocated anew. Gives whether it is.
  bool ReplaceIfOutgrown(size_t index, const Tensor& output);
  // How many more bytes the output needs than have been counted so far.
  int64_t Excess(size_t index) const;
  // Allocates the output if need be, and gives it its sizes.
  absl::Status Fit(size_t index, Tensor& output, const Bindings& bindings);

 private:
  struct Fetch {
    const Primitive* value;
    const Layout* layout;
    bool in_first_phase;
    bool depends_on_values;  // Whether its size depends on values.
    bool grows;              // Whether it grows in place.
    int64_t most_elements = 0;
    bool allocated = false;  // Whether the current run allocates it.

    int64_t BytesFor(int64_t elements) const;
  };

  struct Stride {
    size_t fetch, axis;
    std::string symbol;
    int64_t value = 0;
  };

  template <class... Words>
  absl::Status Refuse(size_t index, const Words&... words) const;

  const Compilation& compilation_;
  std::vector<Fetch> fetches_;
  std::vector<Stride> strides_;
};

}  // namespace stillgraph::internal
