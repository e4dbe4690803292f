// One caller's state for one loop: what it carries, slices and stacks.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/internal/check_log.h"
#include "stillgraph/engine/runtime/internal/feeds.h"
#include "stillgraph/engine/runtime/internal/transfers.h"

namespace stillgraph::internal {

// What Ifs and loops need of the run that they are in.
struct ControlContext {
  // Reads a condition or a count, which is trusted only once the checks before it have passed.
  template <class T>
  absl::StatusOr<T> Read(Phase::Source source) const {
    SG_ASSIGN_OR_RETURN(const Tensor* const tensor, tensor_at(source));
    if (work != nullptr) SG_RETURN_IF_ERROR(check_log.Settle(work));
    return ReadElement<T>(*tensor, work);
  }

  Bindings& bindings;
  Interruption& interruption;
  WorkQueue* work;
  CheckLog& check_log;
  // Fails if it is a feed that is missing.
  absl::FunctionRef<absl::StatusOr<const Tensor*>(Phase::Source)> tensor_at;
  // Counts more bytes against the memory limit, and blames the node if they pass it.
  absl::FunctionRef<absl::Status(int64_t bytes, int node)> charge;
  absl::FunctionRef<absl::Status(const Segment&)> run_phases;
};

// A value that an If or a loop gives. Its node binds the symbols of some of its axes.
class ControlValue {
 public:
  ControlValue(const GraphData& graph, ValueId value);

  const TensorType& type() const { return *type_; }
  bool binds(int axis) const { return Contains(own_axes_, axis); }
  void Bind(const Tensor& tensor, Bindings& bindings) const;

 private:
  const TensorType* type_;
  AxisSet own_axes_ = 0;
};

class LoopRunner {
 public:
  // `values` and `tensors` begin with the loop's first.
  LoopRunner(const Compilation& compilation, const Segment& segment, const ControlValue* values,
             const Tensor** tensors);

  // These return whether an iteration is now to run. If not, the results are there.
  absl::StatusOr<bool> Begin(ControlContext& run);
  absl::StatusOr<bool> Next(ControlContext& run);

  int64_t iteration() const { return iteration_; }
  // Where the body is to write the next value of a state.
  absl::StatusOr<const Tensor*> NextState(int state, const Layout& layout, ControlContext& run);

  // The next run counts its memory anew.
  void Uncount();
  void Release();
  int64_t bytes() const;

 private:
  struct Buffer {
    Tensor tensor;
    int64_t counted = 0;  // In elements.
  };

  // Gives the buffer these sizes. If it has too little room it gets `spare` elements more than it
  // needs, and keeps the first `kept`.
  absl::Status Fit(Buffer& buffer, DType dtype, const Sizes& sizes, int64_t spare, int64_t kept,
                   ControlContext& run) const;
  absl::Status Append(int result, const Tensor& piece, ControlContext& run);
  absl::StatusOr<bool> Advance(Phase::Source condition, ControlContext& run);
  absl::Status CountOnDevice(ControlContext& run);
  absl::Status Finish(ControlContext& run);
  absl::Status Refuse(std::string_view words, const Bindings& bindings) const;

  const Compilation& compilation_;
  const Segment& segment_;
  const int states_, slices_, results_, joined_;
  const absl::Span<const Phase::Source> first_operands_, body_operands_;
  // What the beginning gives, and then what the end gives.
  const ControlValue* const values_;
  const Tensor** const tensors_;

  // The iteration, two for each state that take turns, the wholes, and on an accelerator the
  // numbers of the coming iterations.
  std::vector<Buffer> buffers_;
  std::vector<Tensor> rows_;
  std::vector<int64_t> row_bytes_;
  int64_t iteration_ = 0, limit_ = 0;
};

}  // namespace stillgraph::internal
