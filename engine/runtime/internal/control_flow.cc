#include "stillgraph/engine/runtime/internal/control_flow.h"

#include <algorithm>

#include "stillgraph/engine/compiler/cut_segments.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/loop_ops.h"

namespace stillgraph::internal {

ControlFlow::ControlFlow(const Compilation& compilation)
    : compilation_(compilation),
      loops_(compilation.segments.size()),
      finished_(compilation.segments.size()) {
  const GraphData& graph = *compilation.graph;
  const std::vector<Segment>& segments = compilation.segments;
  for (const ValueId value : ControlValues(graph, segments)) values_.emplace_back(graph, value);
  tensors_.resize(values_.size());
  frames_.reserve(segments.size());
  absl::flat_hash_map<ValueId, Loop*> by_iteration;
  for (int i = 0; i < segments.size(); ++i) {
    if (segments[i].kind != Segment::kLoop) continue;
    const int first = segments[i].first_value;
    const Node& begin = graph.nodes[segments[i].nodes[0]];
    loops_[i] = std::make_unique<Loop>(
        Loop{LoopRunner(compilation, segments[i], &values_[first], &tensors_[first])});
    by_iteration[begin.outputs[0]] = loops_[i].get();
    loop_of_state_.resize(loop_of_state_.size() + CountAttr(begin, "states"), i);
  }
  for (int i = 0; i < segments.size(); ++i) {
    if (segments[i].loop != kOmitted) by_iteration.at(segments[i].loop)->inside.push_back(i);
  }
}

absl::Status ControlFlow::Run(ControlContext& run) {
  run_ = &run;
  std::ranges::fill(finished_, false);
  std::ranges::fill(tensors_, nullptr);
  frames_.assign(1, {0});
  while (!frames_.empty()) {
    const absl::StatusOr<int> next = Advance(frames_.back());
    if (!next.ok()) return InIterations(next.status());
    if (*next == kFinished) {
      finished_[frames_.back().segment] = true;
      frames_.pop_back();
    } else if (!finished_[*next]) {
      frames_.push_back({*next});
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int> ControlFlow::Advance(Frame& frame) {
  const Segment& segment = compilation_.segments[frame.segment];
  if (segment.kind == Segment::kCompute) {
    if (frame.step < std::ssize(segment.needs)) return segment.needs[frame.step++];
    SG_RETURN_IF_ERROR(run_->run_phases(segment));
    return kFinished;
  }
  if (frame.step == 0) return segment.needs[frame.step++];
  if (segment.kind == Segment::kIf) return AdvanceIf(segment, frame);
  auto& [loop, inside] = *loops_[frame.segment];
  SG_ASSIGN_OR_RETURN(const bool goes_on, frame.step == 1 ? loop.Begin(*run_) : loop.Next(*run_));
  if (!goes_on) return kFinished;
  frame.step = 2;
  for (const int each : inside) finished_[each] = false;
  return segment.needs[1];
}

// After the condition has been read, the step is 1 more than the number of the chosen input.
absl::StatusOr<int> ControlFlow::AdvanceIf(const Segment& segment, Frame& frame) {
  if (frame.step == 1) {
    SG_ASSIGN_OR_RETURN(const uint8_t truth, run_->Read<uint8_t>(segment.operands[0]));
    frame.step = truth != 0 ? 2 : 3;
    return segment.needs[frame.step - 1];
  }
  for (size_t i = 0, value = segment.first_value; i < segment.nodes.size(); ++i, ++value) {
    SG_ASSIGN_OR_RETURN(tensors_[value], run_->tensor_at(segment.operands[3 * i + frame.step - 1]));
    values_[value].Bind(*tensors_[value], run_->bindings);
  }
  return kFinished;
}

absl::Status ControlFlow::InIterations(const absl::Status& error) const {
  const GraphData& graph = *compilation_.graph;
  std::string words(error.message());
  std::string_view separator = "; in";
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    if (loops_[frame->segment] == nullptr || frame->step < 2) continue;
    const Node& end = graph.nodes[compilation_.segments[frame->segment].nodes[1]];
    absl::StrAppend(&words, std::exchange(separator, ", in"), " iteration ",
                    loops_[frame->segment]->runner.iteration(), " of the loop ",
                    Quoted(graph.values[end.outputs[0]].name));
  }
  return Reworded(error, words);
}

absl::StatusOr<const Tensor*> ControlFlow::NextState(int number, const Layout& layout) {
  const int segment = loop_of_state_[number - compilation_.fetches.size()];
  return loops_[segment]->runner.NextState(number - compilation_.segments[segment].first_state,
                                           layout, *run_);
}

void ControlFlow::Uncount() {
  for (const std::unique_ptr<Loop>& loop : loops_) {
    if (loop != nullptr) loop->runner.Uncount();
  }
}

void ControlFlow::Release() {
  for (const std::unique_ptr<Loop>& loop : loops_) {
    if (loop != nullptr) loop->runner.Release();
  }
}

int64_t ControlFlow::bytes() const {
  int64_t total = 0;
  for (const std::unique_ptr<Loop>& loop : loops_) total += loop ? loop->runner.bytes() : 0;
  return total;
}

}  // namespace stillgraph::internal
