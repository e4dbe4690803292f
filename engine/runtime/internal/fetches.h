// The fetches of one caller's runs: validates the outputs that are given, and makes the others.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/runtime/internal/phase_runner.h"

namespace stillgraph::internal {

class Fetches {
 public:
  Fetches(const Compilation& compilation, absl::Span<const PhaseRunner> phases);

  size_t size() const { return fetches_.size(); }

  void ForgetMaxSizes();
  // Records the largest sizes of a phase's outputs, after it was bound with every measured size at
  // its maximum.
  void NoteMaxSizes(const PhaseRunner& phase);
  int64_t MaxBytes() const;

  // Begins a run, and returns whether it must allocate any output.
  bool Take(absl::Span<const Tensor> outputs) {
    bool allocates = false;
    for (size_t i = 0; i < fetches_.size(); ++i)
      allocates |= fetches_[i].allocated = i < outputs.size() && outputs[i].is_null();
    return allocates;
  }
  bool allocated(size_t index) const { return fetches_[index].allocated; }
  // Whether the output is given, and Check leaves nothing for Fit to do.
  bool is_ready(size_t index) const {
    return fetches_[index].has_sizes && !fetches_[index].allocated;
  }
  void AddAllocatedTo(Footprint& footprint) const;

  // New sizes, and those of a later phase's output, are left to Fit.
  absl::Status Check(size_t index, const Tensor& output);
  absl::Status CheckGrowth(TensorList feeds, absl::Span<const Tensor> outputs) const;
  // When the output's phase is bound: if an earlier run made it, and it has too little room for
  // this one, it is to be allocated anew. Gives whether it is.
  bool ReplaceIfOutgrown(size_t index, const Layout& layout, const Tensor& output);
  // How many more bytes the output needs than have been counted so far.
  int64_t Excess(size_t index, const Layout& layout) const;
  // Allocates the output if need be, and gives it its sizes.
  absl::Status Fit(size_t index, const Layout& layout, Tensor& output, const Bindings& bindings);

 private:
  struct Fetch {
    const Primitive* value;
    bool depends_on_values;  // Whether its size depends on values.
    bool grows;              // Whether it grows in place.
    // Its layout, if that is bound before anything runs.
    const Layout* first = nullptr;
    int64_t most_elements = 0;
    bool allocated = false;  // Whether the current run allocates it.
    // Whether Check found the current run's output to have the sizes of `first`.
    bool has_sizes = false;

    bool MayResize(const Tensor& output) const;
    int64_t BytesFor(int64_t elements) const;
  };

  template <class... Words>
  absl::Status Refuse(size_t index, const Words&... words) const;

  const Compilation& compilation_;
  std::vector<Fetch> fetches_;
};

}  // namespace stillgraph::internal
