// One Context's states. One that grows in place is a view of a tensor with room to spare. Any other
// has two tensors, of which a run reads one and writes the other.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/internal/compilation.h"
#include "stillgraph/engine/runtime/internal/state_plan.h"

namespace stillgraph::internal {

class StateStore {
 public:
  using RunAll = absl::FunctionRef<absl::Status(absl::Span<const Tensor>, absl::Span<Tensor>)>;

  StateStore(std::shared_ptr<const StatePlan> plan, std::shared_ptr<const Compilation> compilation);

  // Adds the states to the caller's feeds and outputs, and moves them on if `run` succeeds.
  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs, RunAll run);

  // These are described in Context.
  absl::StatusOr<Tensor> Get(std::string_view feed) const;
  absl::Status Set(std::string_view feed, const Tensor& value);
  void Reset();
  absl::Status Truncate(int64_t length);
  absl::Status Reserve(const Bindings& sizes);

  int64_t bytes() const;

 private:
  struct Slot {
    Tensor value;  // Null before the first run.
    Tensor whole;  // The dense tensor that the value is a view of.
    Tensor spare;
    int64_t reserved = 0;  // The least length to make room for.
  };

  absl::StatusOr<size_t> Find(std::string_view feed) const;
  absl::Status BindSizes(absl::Span<const Tensor> feeds);
  // Sets the feed and the output of a state for the coming run.
  absl::Status Prepare(size_t i);
  absl::Status Begin(size_t i);
  absl::Status MakeRoom(size_t i, int64_t length);
  absl::Status ReserveRoom(size_t i, const Bindings& sizes);
  // Copies a value into `room`, which becomes the memory of a state that grows. Whatever the value
  // leaves of it is for the length to grow into.
  absl::Status PutInRoom(size_t i, Tensor value, Tensor room);
  absl::StatusOr<Tensor> Allocate(size_t i, const Sizes& sizes, const Tensor& replaced) const;

  const std::shared_ptr<const StatePlan> plan_;
  const std::shared_ptr<const Compilation> compilation_;
  std::vector<Slot> slots_;
  std::vector<Tensor> feeds_, outputs_;
  Bindings bindings_;
};

}  // namespace stillgraph::internal
