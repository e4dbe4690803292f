// Runs the segments of a graph that has Ifs or loops, each when it is first needed.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/internal/loop_runner.h"

namespace stillgraph::internal {

class ControlFlow {
 public:
  explicit ControlFlow(const Compilation& compilation);

  absl::Status Run(ControlContext& run);

  // The control values. One that this run has not yet given is null.
  TensorList tensors() const { return tensors_; }
  // During a run: where a phase is to write the output that has this number in Phase::fetches.
  absl::StatusOr<const Tensor*> NextState(int number, const Layout& layout);

  // As for LoopRunner.
  void Uncount();
  void Release();
  int64_t bytes() const;

 private:
  static constexpr int kFinished = -1;

  // A segment that waits for another. They are not on the call stack, since a chain may be long.
  struct Frame {
    int segment;
    int64_t step = 0;
  };
  struct Loop {
    LoopRunner runner;
    std::vector<int> inside;  // The segments that each iteration runs anew.
  };

  // These do what the frame can, and return the segment that it needs next.
  absl::StatusOr<int> Advance(Frame& frame);
  absl::StatusOr<int> AdvanceIf(const Segment& segment, Frame& frame);
  absl::Status InIterations(const absl::Status& error) const;

  const Compilation& compilation_;
  std::vector<ControlValue> values_;
  std::vector<const Tensor*> tensors_;
  std::vector<std::unique_ptr<Loop>> loops_;  // By segment.
  std::vector<int> loop_of_state_;
  std::vector<uint8_t> finished_;
  std::vector<Frame> frames_;
  ControlContext* run_ = nullptr;
};

}  // namespace stillgraph::internal
